"""The solver against an independent linear program, and its forecast against long simulation.

Usage: python benchmarks/cmdp_accuracy.py PROBLEM.yaml...
"""

import os
import sys
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line sets it

import numpy as np
from cmdp_lp import least_error, random_problem

from worthsense.lab.cmdp.problem import Problem, read_problem
from worthsense.lab.cmdp.report import analyse
from worthsense.lab.cmdp.simulation import draw_days, run_gate
from worthsense.policies.budget.gate import Gate
from worthsense.policies.budget.rules import FixedThresholds

PROBLEMS, STEPS = 500, 1_000_000

rng = np.random.default_rng(1)
reports = [analyse(Problem(**random_problem(rng))) for _ in range(PROBLEMS)]
worst = max(abs(each.optimum.error - least_error(each.problem)[0]) for each in reports)
losses = np.array([each.threshold_loss for each in reports])
print(
    f"{PROBLEMS} random problems: errors differ by at most {worst:.0e}; "
    f"thresholds lose over 1e-6 on {(losses > 1e-6).sum()}, and at most {losses.max():.0e}",
    flush=True,
)

for path in map(Path, sys.argv[1:]):
    problem = read_problem(path)
    model, found = problem.model(), analyse(problem).thresholds
    gate = Gate(FixedThresholds(found.mixture, model.capacity), problem.names, model.data_limit)
    run = run_gate(gate, model, draw_days(model, STEPS, rng), rng, sees_asleep=True)
    error, usage, level, *_ = found.figures
    print(
        f"{path.name}: simulated (forecast) error {run.error.mean():.4f} ({error:.4f}), usage "
        f"{run.active.mean():.4f} ({usage:.4f}), level {run.level.mean():.2f} ({level:.2f})"
    )
