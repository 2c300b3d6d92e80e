"""The problem as a linear program over state-action frequencies, for SciPy's HiGHS.

It is built from the problem file's own terms and shares no code with the solver.
"""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def linear_program(problem):
    """The arguments of `linprog`."""
    count, top, rates = len(problem.activities), problem.battery_capacity, problem.levels_per_step
    spells = problem.charge_spells
    on_next = [spells.start, 1 - spells.stop] if spells else [problem.charge_probability] * 2
    states = {state: row for row, state in enumerate(product(range(count), (0, 1), range(top + 1)))}
    errors, data, entries = [], [], []
    for column, ((u, e, b), action) in enumerate(product(states, (0, 1))):
        activity, active = problem.activities[u], action and b > 0
        errors.append(activity.error if active else 1)
        data.append(float(active))
        draws = activity.connectivity if problem.drain == "when_connected" else 1
        drain = rates.asleep + active * draws * (rates.active - rates.asleep)
        entries += [(states[u, e, b], column, 1), (len(states), column, 1)]
        for next_u, next_e, drained, gained in product(range(count), (0, 1), (0, 1), (0, 1)):
            chance = problem.transitions[u][next_u]
            for happens, odds in (
                (next_e, on_next[e]),
                (drained, drain),
                (gained, e * rates.charging),
            ):
                chance *= odds if happens else 1 - odds
            if chance:
                next_b = min(max(b - drained, 0) + gained, top)
                entries.append((states[next_u, next_e, next_b], column, -chance))
    rows, columns, values = zip(*entries, strict=True)
    return {
        "c": errors,
        "A_ub": sparse.csr_array([data]),
        "b_ub": [problem.data_limit],
        # One balance follows from the others, and is left out.
        "A_eq": sparse.csr_array((values, (rows, columns)))[1:],
        "b_eq": np.append(np.zeros(len(states) - 1), 1),
    }


def least_error(problem):
    """The error and the multiplier. Either of HiGHS's methods fails on some problems."""
    program = linear_program(problem)
    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    results = (linprog(**program, method=name, options=tight) for name in ("highs-ds", "highs-ipm"))
    result = next(result for result in results if result.success)
    return result.fun, -result.ineqlin.marginals[0]


def random_problem(rng, most_levels=30):
    """The keys of a problem file, with the edge values that trouble a solver."""

    def shares(size=None):
        return np.where(rng.random(size) < 0.15, rng.integers(2, size=size), rng.random(size))

    count = rng.integers(1, 8)
    moves = rng.random((count, count)) * (rng.random((count, count)) < 0.6)
    moves += np.roll(np.eye(count), 1, axis=1) * 0.1 + np.eye(count) * rng.choice([0, 1, 50])
    keys = {
        "activities": [
            {"name": f"a{index}", "error": error, "connectivity": max(connectivity, 0.05)}
            for index, (error, connectivity) in enumerate(shares((count, 2)).tolist())
        ],
        "transitions": (moves / moves.sum(axis=1, keepdims=True)).tolist(),
        "battery_capacity": int(rng.integers(1, most_levels + 1)),
        "data_limit": float(shares() * rng.choice([0.3, 1])),
        "drain": str(rng.choice(["always", "when_connected"])),
    }
    if rng.random() < 0.5:
        keys["charge_probability"] = float(shares())
    else:
        start, stop = 10 ** rng.uniform(-2.5, 0, 2)
        keys["charge_spells"] = {"start": start, "stop": stop}
    if rng.random() < 0.3:
        active, charging = 10 ** rng.uniform(-2, 0, 2)
        asleep = active * rng.random() / 2
        keys["levels_per_step"] = {"asleep": asleep, "active": active, "charging": charging}
    return keys
