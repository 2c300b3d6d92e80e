"""Comparisons as a picture: accuracy against current, one panel for each table."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from worthsense.lab.comparison.contenders import FIXED, FIXED_DUTY, IDLE_RULE
from worthsense.lab.comparison.held_out import Comparison

_BASELINES = {FIXED: ("black", "s"), FIXED_DUTY: ("0.55", "^"), IDLE_RULE: ("#a98b52", "v")}
_COLOURS = ("#1f5fa8", "#c8401e", "#2a8c5a", "#8553a8")
_SHOWN_BELOW = 0.15
_PANEL_INCHES = (5.2, 3.8)


def draw_comparisons(comparisons: Mapping[str, Comparison], path: Path) -> None:
    columns = min(2, len(comparisons))
    rows = -(-len(comparisons) // columns)
    # Users' names stay text, and equal results give equal files.
    with rc_context({"text.parse_math": False, "svg.hashsalt": "0", "svg.fonttype": "none"}):
        figure = Figure(
            (_PANEL_INCHES[0] * columns + 1, _PANEL_INCHES[1] * rows + 0.6), layout="constrained"
        )
        for place, (title, comparison) in enumerate(comparisons.items(), start=1):
            axes = figure.add_subplot(rows, columns, place)
            _panel(axes, comparison, f"{title}{' (simulated)' * comparison.simulated}")
        lines = {line.get_label(): line for axes in figure.axes for line in axes.lines[:-1]}
        figure.legend(
            handles=[*lines.values()], loc="outside lower center", ncols=3 * columns, frameon=False
        )
        figure.savefig(path, dpi=110, metadata={"Date": None})


def _panel(axes: Axes, comparison: Comparison, title: str) -> None:
    best, colours = comparison.best_fixed_accuracy, iter(_COLOURS)
    least_ma = (comparison.dearest_ma or 1) / 200
    for name, curve in comparison.curves.items():
        colour, marker = _BASELINES.get(name) or (next(colours), "o")
        order = np.argsort(curve.sensing_ma)
        axes.plot(
            curve.sensing_ma[order].clip(min=least_ma),
            curve.accuracy[order],
            color=colour,
            marker=marker,
            markersize=3.5,
            linewidth=1 if name in _BASELINES else 2,
            label=name,
        )
    axes.axhline(best, color="black", linewidth=0.6, linestyle=":")
    top = max(curve.accuracy.max() for curve in comparison.curves.values())
    axes.set(xscale="log", xlim=(least_ma, 240 * least_ma), ylim=(best - _SHOWN_BELOW, top + 0.015))
    axes.set(xlabel="modelled sensing current (mA)\nand, in brackets, the total")
    axes.set(ylabel="accuracy on unseen steps")
    axes.set_title(title, loc="left", fontweight="bold")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda ma, _: f"{ma:g}\n({ma + comparison.sleep_ma:.4g})")
    )
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
