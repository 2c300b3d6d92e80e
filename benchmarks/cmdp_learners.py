"""How fast each learner closes the gap between the uniform baseline and the optimum. Simulated.

Usage: python benchmarks/cmdp_learners.py PROBLEM.yaml (--tune | --plot FILE.png)

Each learner runs in the gate that a device uses, so exploration and the data limit count. The
error is the mean over all seeds in a window that starts at the step named and is half as long,
or 500 steps at least. A learner "needs" the steps after which no window falls below 90%.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line sets it

import numpy as np
from matplotlib.figure import Figure

from worthsense.lab.cmdp.methods import uniform_baseline
from worthsense.lab.cmdp.problem import read_problem
from worthsense.lab.cmdp.simulation import Days, draw_days, run_gate
from worthsense.policies.budget.gate import Gate
from worthsense.policies.budget.rules import LEARNERS, QLearning, StructuredQLearning
from worthsense.policies.budget.solver import solve

SEEDS, TUNING_SEEDS = range(20), range(100, 103)
STEPS, STEPS_AFTER_CHANGE, TUNING_STEPS = 100_000, 30_000, 40_000
CHOICES = {
    "start_cost": (0.0, 0.6, 0.75, 0.85, 0.95, 1.05),
    "rate_power": (0.2, 0.35, 0.5, 0.65, 0.8, 1.0),
    "exploring_visits": (0.0, 1.0, 3.0, 10.0, 30.0),
    "multiplier_gain": (0.03, 0.1, 0.5, 2.0),
}


def with_new_habits(model):
    """The person stays four times as long in the hardest half of the activities, and the errors of
    the easiest and the hardest activity change places."""
    order = model.error.argsort()
    leaving = np.where(model.error > np.median(model.error), 0.25, 1)[:, None]
    stay = np.eye(len(order))
    error = model.error.copy()
    error[order[[0, -1]]] = error[order[[-1, 0]]]
    return replace(model, transitions=stay + leaving * (model.transitions - stay), error=error)


def gaps_closed(make_rule, periods, seeds, sees_asleep=True):
    """For each (model, steps): the share of the gap closed in each step. Then the peak usage."""
    model = periods[0][0]
    errors, peak_usage = 0, 0
    for seed in seeds:
        rng = np.random.default_rng(seed)
        drawn = [draw_days(each, steps, rng) for each, steps in periods]
        days = Days(*map(np.concatenate, zip(*drawn, strict=True)))
        names = list(map(str, range(len(model.error))))
        gate = Gate(
            make_rule(len(names), model.capacity), names, model.data_limit, seed=seed + 1000
        )
        run = run_gate(gate, model, days, rng, sees_asleep=sees_asleep)
        errors += run.error / len(seeds)
        # The first step is free, as its cost is not known yet.
        usage = (run.active.cumsum() - 1) / np.arange(1, len(run.active) + 1)
        peak_usage = max(peak_usage, usage.max())
    closed = []
    for each, steps in periods:
        uniform, best = uniform_baseline(each)[1].error, solve(each).error
        closed.append((uniform - errors[:steps]) / (uniform - best))
        errors = errors[steps:]
    return closed, peak_usage


def windows(closed):
    starts = [0]
    while (end := starts[-1] + max(500, starts[-1] // 2)) <= len(closed):
        starts.append(end)
    starts[-1] = len(closed)
    return np.array(starts[:-1]), np.add.reduceat(closed, starts[:-1]) / np.diff(starts)


def summary(closed):
    starts, means = windows(closed)
    settled = np.logical_and.accumulate(means[::-1] >= 0.9)[::-1]
    needed = f"{starts[settled][0]:,}" if settled.any() else f"over {len(closed):,}"
    return f"90% after {needed} steps, {means[-1]:.0%} at the end"


def tune(learner, model):
    """Coordinate search, on seeds of its own, for the most gap closed over all steps."""
    scores = {}

    def score(tuning):
        if tuning not in scores:
            periods = [(model, TUNING_STEPS)]
            closed, _ = gaps_closed(lambda *size: learner(*size, tuning), periods, TUNING_SEEDS)
            scores[tuning] = closed[0].mean()
        return scores[tuning]

    best, before = learner.TUNING, None
    while best != before:
        before = best
        for name, values in CHOICES.items():
            best = max((best._replace(**{name: value}) for value in values), key=score)
            print(learner.name, best, f"{score(best):.3f}, {len(scores)} tried", flush=True)


def compare(model, plot):
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    axes = figure.subplots(1, 2, sharey=True)
    periods = [(model, STEPS), (with_new_habits(model), STEPS_AFTER_CHANGE)]
    for name, learner in LEARNERS.items():
        closed, usage = gaps_closed(learner, periods, SEEDS)
        (blind,), _ = gaps_closed(learner, [(model, 20_000)], SEEDS[:5], sees_asleep=False)
        print(f"{name}: {summary(closed[0])}; highest usage since the start {usage:.4f}")
        print(f"  after the change: {summary(closed[1])}")
        print(
            f"  blind while asleep: {blind[10_000:].mean():.0%} in steps 10,000-20,000", flush=True
        )
        for panel, each in zip(axes, closed, strict=True):
            starts, means = windows(each)
            panel.semilogx(starts.clip(100), 100 * means, label=name)
    for panel, since in zip(axes, ("the start", "the habits changed"), strict=True):
        panel.axhline(90, color="grey", linestyle=":")
        panel.set_xlabel(f"steps since {since}")
    axes[0].set(ylabel="gap from uniform to optimum closed (%)", ylim=(-25, 110))
    axes[0].legend(loc="lower right")
    figure.savefig(plot, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", type=Path)
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--tune", action="store_true")
    job.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    problem_model = read_problem(arguments.problem).model()
    if arguments.tune:
        for each_learner in StructuredQLearning, QLearning:
            tune(each_learner, problem_model)
    else:
        compare(problem_model, arguments.plot)
