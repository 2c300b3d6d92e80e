"""The front: the policies that no other beats on both quality and energy."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from worthsense.errors import InputError, listing
from worthsense.formats.outcomes import OutcomeTable
from worthsense.lab.optimiser.auto import is_clearly_better
from worthsense.lab.optimiser.belief.family import belief_family
from worthsense.lab.optimiser.family import Candidates, Family, ForecastName, Search
from worthsense.lab.optimiser.forecast import (
    Forecasts,
    Trial,
    forecast_by_replay,
    true_contexts,
    try_on_folds,
)
from worthsense.lab.optimiser.guarding import agreements, guarded
from worthsense.lab.optimiser.markov import MAX_CONTEXTS, MAX_CYCLE_STEPS
from worthsense.lab.optimiser.objectives import (
    ACCURACY,
    ACCURACY_SHARE,
    BUSIEST,
    CURRENT,
    DELAY,
    Objectives,
    non_dominated,
)
from worthsense.lab.optimiser.tables import duty_family, static_family, table_family
from worthsense.policies.stored import Forecast, PolicyFile
from worthsense.samples import Floats

Method = Literal["auto", "static", "table", "duty", "belief"]

FAMILIES: dict[str, Family] = {
    "static": static_family,
    "table": table_family,
    "duty": duty_family,
    "belief": belief_family,
}


class Figures(NamedTuple):
    quality: float
    energy: float
    accuracy: float
    current_ma: float


@dataclass(frozen=True)
class Point:
    """A policy and its forecast. `low` and `high` bound a 90% interval, which models lack."""

    policy: PolicyFile
    quality: float
    energy: float
    accuracy: float
    current_ma: float
    low: Figures | None = None
    high: Figures | None = None


@dataclass(frozen=True)
class Front:
    points: tuple[Point, ...]  # least energy first
    objectives: Objectives
    forecast: ForecastName
    sleep_ma: float
    simulated: bool
    optimism: float  # the share of accuracy that was taken off the replayed figures


def optimize(table: OutcomeTable, method: str = "auto", search: Search | None = None) -> Front:
    search = search or Search()
    _check(table, method, search)
    if search.forecast != "replay":
        candidates = FAMILIES["duty" if method == "auto" else method](table, search)
        assert candidates.modelled is not None
        forecasts = Forecasts(search.objectives.figures(candidates.modelled))
        return _front(candidates, forecasts, table, search)
    if method != "auto":
        return _replayed_front(FAMILIES[method], table, search)
    chosen = _best_family_front(table, search)
    # Where a fixed setting does as well, it is the simpler thing to run.
    points = (*_replayed_front(static_family, table, search).points, *chosen.points)
    costs = search.objectives.costs(np.array([(point.quality, point.energy) for point in points]))
    return replace(chosen, points=tuple(points[each] for each in non_dominated(costs).tolist()))


def _best_family_front(table: OutcomeTable, search: Search) -> Front:
    if len(table.contexts) > MAX_CONTEXTS:
        return _replayed_front(belief_family, table, search)
    duty, belief = (try_on_folds(guarded(f), table, search) for f in (duty_family, belief_family))
    if is_clearly_better(duty, belief, search.objectives):
        return _replayed_front(duty_family, table, search, duty)
    return _replayed_front(belief_family, table, search, belief)


def _replayed_front(
    family: Family, table: OutcomeTable, search: Search, trials: list[Trial] | None = None
) -> Front:
    family = guarded(family)
    candidates = family(table, search)
    trials = try_on_folds(family, table, search) if trials is None else trials
    return _front(candidates, forecast_by_replay(candidates, trials, table, search), table, search)


def _front(
    candidates: Candidates, forecasts: Forecasts, table: OutcomeTable, search: Search
) -> Front:
    figures, low, high = _bounded(forecasts, search.objectives, table.sleep_ma)
    agreement = agreements(candidates.policy, table) if search.forecast == "replay" else None
    points = []
    for member in non_dominated(search.objectives.costs(figures)).tolist():
        own = Figures(*figures[member].tolist())
        stored = Forecast(
            accuracy=round(own.accuracy, 6),
            current_ma=round(own.current_ma, 6),
            agreement=None if agreement is None else round(agreement[member], 3),
        )
        policy = candidates.file(member).model_copy(update={"forecast": stored})
        ends = () if forecasts.margins is None else (low, high)
        points.append(Point(policy, *own, *(Figures(*end[member].tolist()) for end in ends)))
    optimism = 0.0 if forecasts.optimism is None else float(forecasts.optimism[ACCURACY_SHARE])
    return Front(
        tuple(points), search.objectives, search.forecast, table.sleep_ma, table.simulated, optimism
    )


def _check(table: OutcomeTable, method: str, search: Search) -> None:
    for what, given, allowed in (
        ("method", method, get_args(Method)),
        ("forecast", search.forecast, get_args(ForecastName)),
    ):
        if given not in allowed:
            raise InputError(f"'{given}' is no {what}; allowed: {listing(allowed)}")
    if search.seed < 0 or search.longest_sleep_steps < 0 or not 0 < search.effort < np.inf:
        raise InputError("the seed and the longest sleep must be 0 or more, and the effort above 0")
    if (steps := search.longest_sleep_steps) >= MAX_CYCLE_STEPS:
        raise InputError(
            f"a sleep and a reading take {steps + 1} steps; the limit is {MAX_CYCLE_STEPS}"
        )
    if len(labelled := true_contexts(table)) < 2:
        found = f"only '{labelled[0]}'" if labelled else "none"
        raise InputError(f"optimising needs two or more true contexts, and the table has {found}")
    if search.objectives.energy is BUSIEST and not table.modes:
        raise InputError("the busiest sensor is unknown: settings.csv has no column for a sensor")


def _bounded(forecasts: Forecasts, objectives: Objectives, sleep_ma: float) -> Floats:
    """The figures and the ends of their intervals, each within what is possible."""
    columns = (objectives.quality, objectives.energy, ACCURACY, CURRENT)
    least = [
        sleep_ma if each is CURRENT else 0 if each.is_share or each is DELAY else -np.inf
        for each in columns
    ]
    most = [1 if each.is_share else np.inf for each in columns]
    margins = 0 if forecasts.margins is None else forecasts.margins
    # As many digits as front.csv has, so that no row of it looks beaten by another.
    ends: Floats = np.clip([forecasts.figures + side * margins for side in (0, -1, 1)], least, most)
    return ends.round(10)
