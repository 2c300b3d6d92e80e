"""The constrained solve beside SciPy's HiGHS, in CPU time.

Usage: python benchmarks/cmdp_speed.py PROBLEM.yaml...
HiGHS is handed its matrices ready-made, and the faster of its two methods counts.
"""

import os
import sys
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line sets it

from cmdp_lp import linear_program
from scipy.optimize import linprog

from worthsense.lab.cmdp.problem import read_problem
from worthsense.lab.cmdp.report import analyse
from worthsense.policies.budget.solver import solve


def timed(job, *arguments, **options):
    """The least of three times, and the result."""
    times_s = []
    for _ in range(3):
        start = time.process_time()
        result = job(*arguments, **options)
        times_s.append(time.process_time() - start)
    return min(times_s), result


for path in map(Path, sys.argv[1:]):
    small, large = (read_problem(path).changed(battery_capacity=size) for size in (200, 2000))
    ours_s, optimum = timed(lambda problem: solve(problem.model()), small)
    program = linear_program(small)
    peers = {name: timed(linprog, **program, method=name) for name in ("highs-ds", "highs-ipm")}
    peer_s, name = min((took_s, name) for name, (took_s, found) in peers.items() if found.success)
    print(
        f"{path.name}: 200 levels {ours_s * 1e3:.1f} ms, {name} {peer_s * 1e3:.0f} ms, "
        f"{peer_s / ours_s:.1f} times; "
        f"errors differ by {abs(optimum.error - peers[name][1].fun):.0e}"
    )
    print(
        f"{path.name}: 2,000 levels {timed(solve, large.model())[0]:.2f} s; "
        f"with thresholds and baseline {timed(analyse, large)[0]:.2f} s"
    )
