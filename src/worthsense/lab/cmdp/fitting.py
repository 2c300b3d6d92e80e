"""A problem fitted to recorded steps."""

import logging
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from worthsense.errors import InputError, listing
from worthsense.formats.documents import validated
from worthsense.lab.cmdp.problem import MAX_ACTIVITIES, Problem
from worthsense.labels import UNKNOWN
from worthsense.policies.budget.habits import UNSEEN, Habits, Step
from worthsense.samples import Floats

_EM_ROUNDS = 20
_DIGITS = 6

logger = logging.getLogger(__name__)


class Recorded(NamedTuple):
    """One step. A figure that is not known is None or NaN."""

    follows: bool  # whether it comes straight after the step before
    activity: str | None
    active: bool
    error: float | None
    charging: float | None = None
    level_share: float | None = None
    connected: float | None = None


def fit_problem(
    steps: Iterable[Recorded],
    data_limit: float,
    capacity: int,
    charge_probability: float | None = None,
) -> Problem:
    """`charge_probability` replaces the recorded charging, and gives the paper's battery."""
    names, stretches = _coded(steps)
    habits = _counted(len(names), stretches, None)
    if any((stretch[:, 0] == UNSEEN).any() for stretch in stretches):
        for _ in range(_EM_ROUNDS):
            habits = _counted(len(names), stretches, habits.transitions)
    if unscored := [n for n, seen in zip(names, habits.errors.weights, strict=True) if not seen]:
        logger.warning("never sensed, so given an error of 1: %s", listing(unscored))
    figures = np.column_stack([habits.errors.means(1.0), habits.connections.means(1.0)])
    keys = {
        "activities": [
            {"name": name, "error": error, "connectivity": connectivity}
            for name, (error, connectivity) in zip(names, _rounded(figures), strict=True)
        ],
        "transitions": _rounded(habits.transitions),
        "battery_capacity": capacity,
        "data_limit": data_limit,
    }
    return validated(Problem, keys | _battery(habits, capacity, charge_probability), "")


def _coded(steps: Iterable[Recorded]) -> tuple[list[str], list[Floats]]:
    """The activities in order of name, and for each unbroken stretch a table of `Step` rows."""
    codes: dict[str, tuple[int, str]] = {}

    def code(name: str | None) -> int:
        if not name or name.casefold() == UNKNOWN:
            return UNSEEN
        return codes.setdefault(name.casefold(), (len(codes), name))[0]

    rows = ((step.follows, code(step.activity), *step[2:]) for step in steps)
    table = np.fromiter(rows, np.dtype((float, 1 + len(Step._fields))))
    if not codes:
        raise InputError("no step has a label or an answer, so there is nothing to fit")
    if len(codes) > MAX_ACTIVITIES:
        raise InputError(f"over the limit of {MAX_ACTIVITIES} activities")
    order, names = zip(*(codes[folded] for folded in sorted(codes)), strict=True)
    table[:, 1] = np.append(np.argsort(order), UNSEEN)[table[:, 1].astype(int)]
    return list(names), np.split(table[:, 1:], np.flatnonzero(table[1:, 0] == 0) + 1)


def _counted(activities: int, stretches: list[Floats], guess: Floats | None) -> Habits:
    habits = Habits(activities)
    for stretch in stretches:
        habits.interrupt()
        habits.add(stretch, guess)
    return habits


def _battery(habits: Habits, capacity: int, charge_probability: float | None) -> dict[str, Any]:
    if charge_probability is not None:
        return {"charge_probability": charge_probability}
    if not habits.plugs.any():
        logger.warning(
            "no charging state is recorded, so mains power is assumed; see --charge-probability"
        )
        return {"charge_probability": 1.0}
    if not habits.plugs[:, 1].any():
        logger.warning("the device never charged in these steps, so the forecast will be bleak")
    (_, start), (stop, _) = _rounded(habits.charging)
    keys = {"charge_spells": {"start": start, "stop": stop}}
    if habits.level_changes.weights.any():
        rates = _rounded(np.array(habits.levels_per_step(capacity)))
        keys["levels_per_step"] = dict(zip(("asleep", "active", "charging"), rates, strict=True))
    return keys


def _rounded(numbers: Floats) -> Any:
    """To significant digits, so that a rare move does not become impossible."""
    return np.vectorize(lambda number: float(f"{number:.{_DIGITS}g}"))(numbers).tolist()
