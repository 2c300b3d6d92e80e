"""The engine in a plain loop, and the same decisions from the daemon and the outcome table."""

from dataclasses import replace

import numpy as np
import pytest

from worthsense.engine import Engine
from worthsense.errors import InputError
from worthsense.formats.trace import Trace
from worthsense.lab.optimiser.family import Search
from worthsense.lab.optimiser.front import optimize
from worthsense.modes import OFF
from worthsense.policies.rollout import roll_out
from worthsense.policies.static import StaticFile
from worthsense.policies.stored import Forecast, Safety
from worthsense.policies.table import TableFile
from worthsense.samples import to_ns
from worthsense.sim.person import Person
from worthsense.sim.playback import Playback
from worthsense.sim.replay import replay_daemon
from worthsense.sim.sweep import fixed_answers


def plain_loop(engine, recording, broken=lambda step, sensor: False):
    """Each step's running modes and decision."""
    sensors, step_ns = engine.recogniser.sensors, to_ns(engine.step_s)
    playbacks = {name: Playback(recording, name, each.warmup_s) for name, each in sensors.items()}
    steps = []
    for step in range(recording.step_count(engine.step_s)):
        modes, samples = engine.plan(), {}
        for name, playback in playbacks.items():
            playback.apply(modes.get(name, OFF), step * step_ns)
            delivered = playback.read((step + 1) * step_ns)
            if delivered is not None and not broken(step, name):
                samples[name] = delivered
        steps.append((modes, engine.decide(samples)))
    return steps


def fixed(recogniser, setting):
    return Engine(recogniser, StaticFile(contexts=recogniser.contexts, setting=setting))


def table_policy(recogniser, start, **rows):
    table = {name: {"setting": s, "sleep_steps": n} for name, (s, n) in rows.items()}
    return TableFile(contexts=recogniser.contexts, start=start, table=table)


@pytest.fixture
def recogniser(training):
    return training.recogniser


@pytest.fixture
def trace(sim_traces):
    return Trace(sim_traces / "sim1.trace")


def without_memory(recogniser):
    rows = {"still": ("slow", 3), "walking": ("fast", 0), "vehicle": ("flag", 1)}
    return table_policy(recogniser, "fast", **rows)


def with_memory(recogniser):
    rows = {"still": ("located", 2), "walking": ("pulse", 1), "vehicle": ("glance", 0)}
    return table_policy(recogniser, "slow", **rows)


@pytest.mark.parametrize("policy", [without_memory, with_memory])
async def test_the_daemon_decides_as_a_plain_loop_does(recogniser, trace, policy):
    records = []

    async def keep(step):
        records.append((step.setting, step.context, step.confidence))

    daemon = replay_daemon(trace, Engine(recogniser, policy(recogniser)), recogniser.profile)
    await daemon.run([keep], trace.duration_ns)
    steps = plain_loop(Engine(recogniser, policy(recogniser)), trace)
    assert records == [(made.setting, made.context, made.confidence) for _, made in steps]
    assert len({setting for setting, _, _ in records}) >= 4


@pytest.mark.parametrize("family", ["table", "belief"])
def test_the_outcome_table_decides_so_too_where_no_mode_has_memory(
    training, recogniser, trace, family
):
    columns = [list(recogniser.settings).index(name) for name in training.table.settings]
    answers, confidences = (each[:, columns] for each in fixed_answers(trace, recogniser))
    starts = np.arange(len(answers)) == 0
    table = replace(training.table, answers=answers, confidences=confidences, starts=starts)
    file = without_memory(recogniser)
    if family == "belief":
        simple = [table.settings.index(name) for name in ("flag", "slow", "fast")]
        points = optimize(training.table.take_settings(simple), family, Search(effort=0.1)).points
        file = points[len(points) // 2].policy
    settings = (*table.settings, "sleep")
    from_table = [
        (settings[moves.settings[0]], table.contexts[moves.contexts[0]])
        for moves in roll_out(file.build(table.contexts, table.settings, table.step_s), table)
    ]
    steps = plain_loop(Engine(recogniser, file), trace)
    assert from_table == [(made.setting, made.context) for _, made in steps]
    assert len({setting for setting, _ in from_table}) >= 3


@pytest.mark.parametrize("setting", ["glance", "located", "pulse"])
def test_training_sees_what_the_engine_sees_also_with_memory(recogniser, trace, setting):
    answers = fixed_answers(trace, recogniser).contexts[:, list(recogniser.settings).index(setting)]
    names = (*recogniser.contexts, "unknown")
    steps = plain_loop(fixed(recogniser, setting), trace)
    assert [made.context for _, made in steps] == [names[answer] for answer in answers]


def test_a_sleep_turns_all_off_and_holds_the_context(recogniser):
    steps = plain_loop(Engine(recogniser, without_memory(recogniser)), Person(1, 45))
    assert [made.setting for _, made in steps] == ["fast", *(["sleep"] * 3 + ["slow"]) * 2]
    assert [bool(modes) for modes, _ in steps] == [True, *[False, False, False, True] * 2]
    assert {made.context for _, made in steps} == {"still"}


def test_a_periodic_sensor_wakes_early_enough_to_warm_up(recogniser):
    steps = plain_loop(fixed(recogniser, "glance"), Person(1, 70))
    running = {
        sensor: "".join("x" if sensor in modes else "." for modes, _ in steps)
        for sensor in ("wifi", "gps")
    }
    assert running == {"wifi": "x.....x.....x.", "gps": "xx....xx....xx"}
    assert [made.context for _, made in steps] == ["unknown"] + ["still"] * 13


def test_a_failed_sensor_gives_way_to_the_best_setting_left_and_comes_back(recogniser):
    def broken(step, sensor):
        return sensor == "accelerometer" and 3 <= step < 9

    steps = plain_loop(fixed(recogniser, "fast"), Person(1, 60), broken)
    left = next(n for n, each in recogniser.settings.items() if "accelerometer" not in each.modes)
    assert [made.context for _, made in steps[2:6]] == ["still", "unknown", "unknown", "still"]
    assert [made.setting for _, made in steps[5:]] == [left] * 4 + ["fast"] * 3
    assert list(steps[-1][0]) == ["accelerometer"]


def test_without_any_sensor_the_context_is_unknown(recogniser):
    steps = plain_loop(fixed(recogniser, "located"), Person(1, 60), lambda step, _: step >= 4)
    assert steps[3][1].context == "still"
    assert {(made.context, made.confidence) for _, made in steps[4:]} == {("unknown", 0)}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"setting": "turbo"}, "other settings: it needs turbo"),
        ({"contexts": ("still", "flying")}, "other contexts: it has still, flying"),
        ({"step_s": 60}, "steps of 60 s, and these take 5 s"),
    ],
)
def test_a_policy_made_for_something_else_is_refused(recogniser, changes, cause):
    policy = StaticFile(**{"contexts": recogniser.contexts, "setting": "slow"} | changes)
    with pytest.raises(InputError, match=cause):
        Engine(recogniser, policy)


def test_audits_that_disagree_raise_a_warning_for_each_fall(recogniser, caplog):
    policy = table_policy(
        recogniser, "fast", still=("fast", 900), walking=("fast", 900), vehicle=("fast", 900)
    )
    safety = Safety(longest_sleep_steps=900, audit_setting="located", audit_every_steps=4)
    forecast = Forecast(accuracy=0.9, current_ma=30, agreement=0.9)
    engine = Engine(recogniser, policy.model_copy(update={"safety": safety, "forecast": forecast}))
    audits = [made for _, made in plain_loop(engine, Person(1, 4000)) if made.agreed is not None]
    assert {made.reason for made in audits} == {"an audit with all sensors on"}
    assert audits[0].agreed
    # The policy holds `still` through the morning's walks and the way to work.
    assert sum(not made.agreed for made in audits) > 10 * caplog.text.count("activity: only") > 0
    assert "the recogniser no longer fits" in caplog.text
