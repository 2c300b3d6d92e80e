"""Running a gate through days of activity and charging, real or drawn from a model."""

from bisect import bisect
from typing import NamedTuple

import numpy as np

from worthsense.policies.budget.gate import Gate
from worthsense.policies.budget.habits import UNSEEN
from worthsense.policies.budget.model import Model
from worthsense.samples import Bools, Floats, Ints


class Days(NamedTuple):
    """One entry for each step."""

    activity: Ints
    charging: Bools
    error: Floats  # if the step is active


class Run(NamedTuple):
    """One entry for each step."""

    active: Bools
    error: Floats
    level: Ints


def draw_days(model: Model, steps: int, rng: np.random.Generator) -> Days:
    activity = _walk(model.transitions, steps, rng)
    return Days(activity, _walk(model.charging, steps, rng) == 1, model.error[activity])


def run_gate(
    gate: Gate, model: Model, days: Days, rng: np.random.Generator, *, sees_asleep: bool
) -> Run:
    """The battery is the model's, and starts half full. An active step sends one unit of data.

    With `sees_asleep` the gate is told each step's activity beforehand, as in the paper.
    """
    steps = len(days.activity)
    drained_asleep, drained_active = rng.random(steps) < model.drain[:, days.activity]
    charged = days.charging & (rng.random(steps) < model.charge)
    columns = (*days, drained_asleep, drained_active, charged)
    level, actions, levels = model.capacity // 2, [], []
    for activity, charging, error, if_asleep, if_active, gain in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        active = gate.decide(level / model.capacity, charging, activity if sees_asleep else UNSEEN)
        gate.record(activity, error, sent=active)
        actions.append(active)
        levels.append(level)
        level = min(max(level - (if_active if active else if_asleep), 0) + gain, model.capacity)
    return Run(np.array(actions), np.where(actions, days.error, 1.0), np.array(levels))


def _walk(transitions: Floats, steps: int, rng: np.random.Generator) -> Ints:
    bounds = transitions.cumsum(axis=1)[:, :-1].tolist()
    state = int(rng.integers(len(bounds)))
    return np.array([state := bisect(bounds[state], draw) for draw in rng.random(steps).tolist()])
