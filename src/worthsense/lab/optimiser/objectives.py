"""What is known about a batch of policies, and the two figures that a search trades off."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import moocore
import numpy as np

from worthsense.errors import InputError, listing
from worthsense.formats.outcomes import OutcomeTable
from worthsense.modes import Mode
from worthsense.samples import Floats, Ints


class Performance(NamedTuple):
    """How each policy of a batch does, by a model or by replay."""

    # [policies, true, reported]: shares of the labelled steps. The last column is "unknown".
    confusion: Floats
    current_ma: Floats
    # [policies, sensors]: the share of steps for which each sensor is on.
    sensor_shares: Floats
    # Mean steps from a change of context until it is reported, or is over.
    delay_steps: Floats

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


Measure = Callable[[Performance], Floats]


def accuracy(performance: Performance) -> Floats:
    return _right(performance).sum(axis=1)  # type: ignore[no-any-return]


def balanced_accuracy(performance: Performance) -> Floats:
    true = performance.confusion.sum(axis=2)
    return _mean_ratio(_right(performance), true, true)


def macro_f1(performance: Performance) -> Floats:
    true, reported = performance.confusion.sum(axis=2), performance.confusion.sum(axis=1)[:, :-1]
    return _mean_ratio(2 * _right(performance), true + reported, true)


def _right(performance: Performance) -> Floats:
    return performance.confusion.diagonal(axis1=1, axis2=2)


def _mean_ratio(part: Floats, whole: Floats, true: Floats) -> Floats:
    """The mean over the contexts that occur: one that never does earns no score."""
    ratios = np.divide(part, whole, out=np.zeros(part.shape), where=true > 0)
    mean: Floats = ratios.sum(axis=1) / np.maximum((true > 0).sum(axis=1), 1)
    return mean


class Objective(NamedTuple):
    name: str  # its column in front.csv
    label: str
    measure: Measure
    sign: int  # 1 if less is better, -1 if more is
    is_share: bool = False


QualityName = Literal["accuracy", "balanced-accuracy", "macro-f1", "delay"]
EnergyName = Literal["mean", "max"]

ACCURACY = Objective("accuracy", "accuracy", accuracy, -1, True)
DELAY = Objective("delay_steps", "delay (steps)", lambda each: each.delay_steps, 1)
CURRENT = Objective("current_ma", "current (mA)", lambda each: each.current_ma, 1)
BUSIEST = Objective(
    "busiest_share", "busiest sensor", lambda each: each.sensor_shares.max(axis=1), 1, True
)
_QUALITIES = {
    "accuracy": ACCURACY,
    "balanced-accuracy": Objective(
        "balanced_accuracy", "balanced accuracy", balanced_accuracy, -1, True
    ),
    "macro-f1": Objective("macro_f1", "macro-F1", macro_f1, -1, True),
    "delay": DELAY,
}
_ENERGIES = {"mean": CURRENT, "max": BUSIEST}


@dataclass(frozen=True)
class Objectives:
    quality: Objective = ACCURACY
    energy: Objective = CURRENT

    @classmethod
    def of(cls, quality: str | Measure, energy: str | Measure) -> Self:
        """From names, or from functions: more quality is better, and less energy."""
        return cls(
            _objective("quality", quality, _QUALITIES, -1),
            _objective("energy", energy, _ENERGIES, 1),
        )

    @property
    def may_need_delay(self) -> bool:
        """The model works out delays only on demand, as that doubles its cost."""
        known = (*_QUALITIES.values(), *_ENERGIES.values())
        return any(each is DELAY or each not in known for each in (self.quality, self.energy))

    def figures(self, performance: Performance) -> Floats:
        """[policies, 4]: quality, energy, accuracy and current."""
        columns = []
        for objective in (self.quality, self.energy, ACCURACY, CURRENT):
            column = np.asarray(objective.measure(performance), float)
            if column.shape != performance.current_ma.shape or not np.isfinite(column).all():
                raise InputError(f"{objective.name}: must give a finite number for each policy")
            columns.append(column)
        return np.column_stack(columns)

    def costs(self, figures: Floats) -> Floats:
        """[policies, 2], where less is better. Rounded, so that float noise wins no place."""
        return (figures[:, :2] * (self.quality.sign, self.energy.sign)).round(11)


QUALITY, ENERGY, ACCURACY_SHARE, CURRENT_MA = range(4)


def _objective(
    what: str, given: str | Measure, known: dict[str, Objective], sign: int
) -> Objective:
    if callable(given):
        return Objective(what, what, given, sign)
    if given not in known:
        raise InputError(f"'{given}' is no measure of {what}; allowed: {listing(known)}")
    return known[given]


def non_dominated(costs: Floats) -> Ints:
    """The rows that no other beats on both costs, least energy first. Of equals, the first."""
    rows = np.lexsort(costs.T)
    weakly = rows[moocore.is_nondominated(costs[rows], keep_weakly=True)]
    kept: Ints = weakly[np.diff(costs[weakly, ENERGY], prepend=-np.inf) > 0]
    return kept


def on_shares(table: OutcomeTable) -> Floats:
    """[settings + 1, sensors]: the share of steps for which a setting has a sensor on."""
    shares = np.zeros((len(table.settings) + 1, len(table.modes)))
    for sensor, modes in enumerate(table.modes.values()):
        of_mode = {mode: _on_share(mode) for mode in set(modes)}
        shares[:-1, sensor] = [of_mode[mode] for mode in modes]
    return shares


def _on_share(mode: str) -> float:
    try:
        return (mode != "off") / Mode.parse(mode).every_steps
    except InputError:
        # A table written by hand may call its modes anything.
        return float(mode not in ("0", "no", "false"))
