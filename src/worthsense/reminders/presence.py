"""Shankar and Louis's features, from one bit for each sensor every 15 s."""

from collections.abc import Iterable, Mapping, Sequence

from worthsense.labels import UNKNOWN
from worthsense.reminders.encoding import Situation, Value
from worthsense.samples import NS_PER_S

SAMPLE_NS = 15 * NS_PER_S
SENSOR_FEATURES = ("count", "all5", "any5", "all1", "any1", "immed")
HOUR, USER = "hour", "user"
# For each feature, the words that it may be; none if it is a number.
Vocabulary = Mapping[str, Sequence[str]]

_IN_5_MINUTES, _IN_1_MINUTE = 20, 4
# The newest bit may be this late before it counts as missing.
_GRACE_NS = SAMPLE_NS // 2


def vocabulary(
    sensors: Iterable[str], contexts: Mapping[str, Sequence[str]], user: str
) -> Vocabulary:
    """The features that these sensors give, with each task's contexts."""
    numbers = [f"{sensor}_{feature}" for sensor in sensors for feature in SENSOR_FEATURES]
    return {**dict.fromkeys([*numbers, HOUR], ()), USER: (user,), **contexts}


class Presence:
    """The last five minutes of each sensor. Times come from a clock that counts suspend."""

    def __init__(self) -> None:
        self._samples: dict[str, dict[int, bool]] = {}

    def add(self, sensor: str, t_ns: int, active: bool) -> None:
        """Notes the bit for the 15 s up to `t_ns`. For a failed reading, note nothing."""
        samples = self._samples.get(sensor, {})
        oldest_ns = t_ns - (_IN_5_MINUTES + 1) * SAMPLE_NS
        self._samples[sensor] = {t: bit for t, bit in samples.items() if t > oldest_ns}
        self._samples[sensor][t_ns] = active

    def situation(
        self, now_ns: int, hour: float, user: str, contexts: Mapping[str, str]
    ) -> Situation:
        """`hour` is the local time of day, and `contexts` gives what each task has recognised."""
        situation: dict[str, Value] = {HOUR: round(hour, 2), USER: user}
        situation |= {task: context for task, context in contexts.items() if context != UNKNOWN}
        for sensor, samples in self._samples.items():
            for feature, value in _features(_by_age(samples, now_ns)).items():
                situation[f"{sensor}_{feature}"] = float(value)
        return situation


def _by_age(samples: Mapping[int, bool], now_ns: int) -> dict[int, bool]:
    """The bits by their age in periods, counted from the newest so that jitter opens no gap."""
    past = {t_ns: active for t_ns, active in samples.items() if t_ns <= now_ns}
    newest_ns = max(past, default=now_ns)
    missed = max(now_ns - newest_ns - _GRACE_NS, 0) // SAMPLE_NS
    bits: dict[int, bool] = {}
    for t_ns, active in past.items():
        age = missed + round((newest_ns - t_ns) / SAMPLE_NS)
        if age < _IN_5_MINUTES:
            bits[age] = bits.get(age, False) or active
    return bits


def _features(bits: Mapping[int, bool]) -> dict[str, int]:
    """A window that is mostly gaps gives only what its bits prove."""
    features = {"immed": int(bits[0])} if 0 in bits else {}
    for minutes, periods in ((1, _IN_1_MINUTE), (5, _IN_5_MINUTES)):
        seen = [active for age, active in bits.items() if age < periods]
        enough = 2 * len(seen) > periods
        if enough or any(seen):
            features[f"any{minutes}"] = any(seen)
        if enough or not all(seen):
            features[f"all{minutes}"] = all(seen)
        if enough and periods == _IN_5_MINUTES:
            features["count"] = round(periods * sum(seen) / len(seen))
    return features
