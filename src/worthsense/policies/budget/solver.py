"""The least mean error within the data limit.

The optimum mixes two deterministic policies. Every policy met so far is a point (data, error); the
slope of their lower hull at the limit is the multiplier, and one round of policy iteration at that
multiplier gives the next point. When a policy cannot be improved at the hull's own slope, duality
proves that the hull is optimal there. A round never makes a policy worse, so one that comes back
differs from the last by rounding alone, and ends the search too.
"""

from typing import NamedTuple

import numpy as np

from worthsense.errors import WorthsenseError
from worthsense.policies.budget.model import LONG_RUN, Model, Worth
from worthsense.samples import Bools, Floats

# Advantages and excesses of data that are smaller than this are rounding.
TOLERANCE = 1e-9
_MOST_ROUNDS = 1000


class Solved(NamedTuple):
    policy: Bools
    advantage: Floats


class Optimum(NamedTuple):
    """In the long run, `eager` runs for the share `mix` of the time, and `thrifty` for the rest."""

    error: float
    data_usage: float
    multiplier: float
    thrifty: Bools
    eager: Bools
    mix: float
    advantage: Floats


def solve(model: Model, start: Bools | None = None) -> Optimum:
    """`start` is a guess, such as the answer to a similar problem."""
    policy = np.ones(model.shape, bool) if start is None else start
    policies, points = [np.zeros(model.shape, bool)], [(0.0, 1.0)]
    tried = set()
    for _ in range(_MOST_ROUNDS):
        worth = model.worth(policy)
        policies.append(policy)
        points.append((worth.data_usage, worth.error))
        usage, error = np.array(points).T
        thrifty, eager, mix, multiplier = _hull_at(usage, error, model.data_limit)
        tried.add((policy.tobytes(), multiplier))
        policy, advantage = _improved(model, policy, worth, multiplier)
        if (policy.tobytes(), multiplier) in tried:
            return Optimum(
                float(error[thrifty] + mix * (error[eager] - error[thrifty])),
                float(usage[thrifty] + mix * (usage[eager] - usage[thrifty])),
                multiplier,
                policies[thrifty],
                policies[eager],
                mix,
                advantage,
            )
    raise _unsettled()


def iterate_policies(
    model: Model, multiplier: float, start: Bools, discount: float = LONG_RUN
) -> Solved:
    """The best policy for the cost `error + multiplier * data`, with no limit."""
    tried = set()
    for _ in range(_MOST_ROUNDS):
        tried.add(start.tobytes())
        solved = _improved(model, start, model.worth(start, discount), multiplier)
        if solved.policy.tobytes() in tried:
            return solved
        start = solved.policy
    raise _unsettled()


def _improved(model: Model, policy: Bools, worth: Worth, multiplier: float) -> Solved:
    ahead = worth.ahead @ [1, multiplier]
    advantage = model.advantage(ahead, multiplier)
    clear = np.abs(advantage) > TOLERANCE + 1e-13 * np.abs(ahead)
    return Solved(np.where(clear, advantage > 0, policy), advantage)


def _hull_at(usage: Floats, error: Floats, limit: float) -> tuple[int, int, float, float]:
    """The best two points to mix, the share of the second, and the slope between them."""
    fits = usage <= limit + TOLERANCE / 100
    within, beyond = np.flatnonzero(fits), np.flatnonzero(~fits)
    best = int(within[error[within].argmin()])
    if not len(beyond) or error[beyond].min() > error[best] - TOLERANCE / 100:
        return best, best, 0.0, 0.0
    # The steepest line from each point within the limit, and of those the lowest at the limit.
    slopes = (error[within, None] - error[beyond]) / (usage[beyond] - usage[within, None])
    steepest = slopes.max(axis=1)
    row = (error[within] - steepest * (limit - usage[within])).argmin()
    thrifty, eager = int(within[row]), int(beyond[slopes[row].argmax()])
    mix = max(0.0, (limit - usage[thrifty]) / (usage[eager] - usage[thrifty]))
    return thrifty, eager, float(mix), float(steepest[row])


def _unsettled() -> WorthsenseError:
    return WorthsenseError(f"the solver did not settle in {_MOST_ROUNDS} rounds; use fewer levels")
