"""Pictures of a threshold policy, and of how the figures follow each parameter."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from worthsense.lab.cmdp.methods import optimum_figures, uniform_baseline
from worthsense.lab.cmdp.problem import Problem
from worthsense.lab.cmdp.report import Report
from worthsense.policies.budget.model import Figures
from worthsense.policies.budget.solver import solve
from worthsense.progress import Progress

THRESHOLDS_FILE, SWEEP_FILE = "thresholds.png", "sweep.png"
_POINTS = 10
_DPI = 90


def draw_thresholds(report: Report, path: Path) -> None:
    names, capacity = report.problem.names, report.problem.battery_capacity
    policy = report.thresholds.mixture.policy(capacity)
    figure = Figure(figsize=(9, 1.4 + 0.3 * len(names)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for charging, (panel, title) in enumerate(zip(panels, ("unplugged", "charging"), strict=True)):
        image = panel.imshow(
            policy[:, charging::2].T,
            vmin=0,
            vmax=1,
            cmap="Blues",
            aspect="auto",
            interpolation="none",
        )
        panel.set(title=title, xlabel="battery level")
        panel.xaxis.get_major_locator().set_params(integer=True)
    panels[0].set_yticks(range(len(names)), [name[:30] for name in names], parse_math=False)
    figure.colorbar(image, ax=panels, label="chance of being active")
    figure.savefig(path, dpi=_DPI)


def draw_sweep(problem: Problem, path: Path, progress: Progress) -> None:
    """A row for each parameter and a column for each figure, optimum against uniform."""
    sweeps = list(_sweeps(problem))
    figure = Figure(figsize=(13, 7), layout="constrained")
    rows = figure.subplots(len(sweeps), len(Figures._fields))
    for row, (key, values) in zip(rows, progress(sweeps, "sweeping", len(sweeps)), strict=True):
        models = [problem.changed(**{key: value}).model() for value in values]
        best = np.array([optimum_figures(model, solve(model)) for model in models])
        uniform = np.array([uniform_baseline(model)[1] for model in models])
        for column, (panel, name) in enumerate(zip(row, Figures._fields, strict=True)):
            panel.plot(values, best[:, column].round(6), "o-", markersize=3, label="optimum")
            panel.plot(values, uniform[:, column].round(6), "--", label="uniform")
            panel.set(xlabel=key.replace("_", " "), ylabel=name.replace("_", " "))
    rows[0][0].legend()
    figure.savefig(path, dpi=_DPI)


def _sweeps(problem: Problem) -> Iterator[tuple[str, list[float]]]:
    shares = np.linspace(0.05, 0.95, _POINTS).tolist()
    yield "data_limit", shares
    yield "charge_probability", shares
    capacities = np.geomspace(1, max(problem.battery_capacity, 20), _POINTS).round()
    yield "battery_capacity", np.unique(capacities).tolist()
