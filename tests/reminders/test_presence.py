import pytest

from worthsense.reminders.presence import SAMPLE_NS, SENSOR_FEATURES, Presence, vocabulary


def features(history, jitter_ns=0, later_ns=0):
    """The last character is the newest bit, and a dot is a gap. None stands for not known."""
    presence = Presence()
    for period, bit in enumerate(history):
        if bit != ".":
            presence.add("key", period * SAMPLE_NS + jitter_ns * (-1) ** period, bit == "1")
    now_ns = (len(history) - 1) * SAMPLE_NS + jitter_ns + later_ns
    situation = presence.situation(now_ns, 13.0, "ann", {})
    return tuple(situation.get(f"key_{name}") for name in SENSOR_FEATURES)


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ("1" * 30, (20, 1, 1, 1, 1, 1)),
        ("1" + "0" * 20, (0, 0, 0, 0, 0, 0)),
        ("1" * 7 + "0" * 13, (7, 0, 1, 0, 0, 0)),
        ("0" * 16 + "1111", (4, 0, 1, 1, 1, 1)),
        ("0" * 16 + "1000", (1, 0, 1, 0, 1, 0)),
        ("1" * 10 + "..." + "1" * 7, (20, 1, 1, 1, 1, 1)),
        ("1" * 15 + ".....", (20, 1, 1, None, None, None)),
        ("0", (None, 0, None, 0, None, 0)),
        ("1", (None, None, 1, None, 1, 1)),
        ("1" * 20 + "." * 21, (None,) * 6),
    ],
)
def test_the_six_features(history, expected):
    assert features(history) == expected


def test_jitter_and_a_late_reading_open_no_gap():
    history = "10110011100011110101"
    assert features(history, jitter_ns=10**9, later_ns=SAMPLE_NS) == features(history)


def test_a_situation_holds_time_user_and_known_contexts():
    situation = Presence().situation(0, 13.5, "ann", {"activity": "still", "place": "unknown"})
    assert situation == {"hour": 13.5, "user": "ann", "activity": "still"}


def test_nine_sensors_give_the_papers_56_features():
    assert len(vocabulary("abcdefghi", {}, "ann")) == 56
