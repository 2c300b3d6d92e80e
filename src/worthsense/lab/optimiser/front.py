"""The front: the policies that no other beats on both accuracy and current."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import moocore
import numpy as np

from worthsense.errors import InputError
from worthsense.formats.documents import write_json
from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.formats.sheets import sheet_writer
from worthsense.lab.optimiser.markov import MarkovModel
from worthsense.lab.optimiser.search import search_tables
from worthsense.policies.base import Forecast, PolicyFile
from worthsense.policies.rollout import replay_figures
from worthsense.policies.static import StaticFile
from worthsense.policies.table import Assignment, TableFile, TablePolicy
from worthsense.progress import Progress, quietly
from worthsense.samples import Ints

FRONT_FILE = "front.csv"

Method = Literal["auto", "static", "table"]


class Point(NamedTuple):
    accuracy: float
    current_ma: float
    policy: PolicyFile

    @property
    def file_name(self) -> str:
        """Named by content, so that optimising again never changes a policy that is in use."""
        digest = hashlib.sha256(self.policy.model_dump_json().encode()).hexdigest()
        return f"{self.policy.family}-{self.current_ma:.1f}ma-{digest[:6]}.json"


def optimize(
    table: OutcomeTable, method: Method = "auto", progress: Progress = quietly
) -> list[Point]:
    """The front, cheapest first. The model finds candidates, and replay gives their figures."""
    labelled = [table.contexts[code] for code in np.unique(table.truth) if code != BLANK]
    if len(labelled) < 2:
        found = f"only '{labelled[0]}'" if labelled else "none"
        raise InputError(f"optimising needs two or more true contexts, and the table has {found}")
    contexts, settings = len(table.contexts), len(table.settings)
    candidates = np.repeat(np.arange(settings)[:, None], contexts + 1, axis=1)
    if method != "static":
        tables = search_tables(MarkovModel(table).evaluate, contexts, settings, progress)
        # A table starts in the most accurate of its own settings.
        merit = np.argsort(table.by_merit())
        starts = tables[np.arange(len(tables)), merit[tables].argmin(axis=1)]
        candidates = np.vstack([candidates, np.column_stack([tables, starts])])
    accuracy, current_ma = replay_figures(TablePolicy(candidates, np.zeros_like(candidates)), table)
    best = np.flatnonzero(
        moocore.is_nondominated(np.column_stack([-accuracy, current_ma.round(9)]))
    )
    return [
        _point(table, candidates[index], float(accuracy[index]), float(current_ma[index]))
        for index in best[current_ma[best].argsort()]
    ]


def _point(table: OutcomeTable, assigned: Ints, accuracy: float, current_ma: float) -> Point:
    *names, start = (table.settings[index] for index in assigned)
    forecast = Forecast(accuracy=round(accuracy, 6), current_ma=round(current_ma, 6))
    policy: PolicyFile
    if set(names) == {start}:
        policy = StaticFile(
            contexts=table.contexts, step_s=table.step_s, forecast=forecast, setting=start
        )
    else:
        rows = {c: Assignment(setting=name) for c, name in zip(table.contexts, names, strict=True)}
        policy = TableFile(
            contexts=table.contexts, step_s=table.step_s, forecast=forecast, start=start, table=rows
        )
    return Point(forecast.accuracy, forecast.current_ma, policy)


def cheapest_within(front: Sequence[Point], points_given_up: float) -> Point:
    best = max(point.accuracy for point in front)
    return next(point for point in front if point.accuracy >= best - points_given_up / 100)


def write_front(front: Sequence[Point], folder: Path) -> None:
    with sheet_writer(folder / FRONT_FILE, ("policy", "accuracy", "current_ma")) as write:
        for point in front:
            write_json(folder / point.file_name, point.policy)
            write((point.file_name, point.accuracy, point.current_ma))
