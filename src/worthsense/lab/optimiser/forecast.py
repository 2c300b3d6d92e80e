"""Forecasts by replay, less what picking the best on the same steps has flattered them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.lab.optimiser.family import Candidates, Family, Search
from worthsense.lab.optimiser.objectives import (
    ACCURACY_SHARE,
    ENERGY,
    QUALITY,
    Objectives,
    non_dominated,
)
from worthsense.lab.optimiser.scoring import MOST_STEPS, Tally, blocks_of, replay
from worthsense.progress import quietly
from worthsense.samples import Floats, Ints

_FOLDS = 3
_PASSES = 4
_FOLD_EFFORT = 0.15
# Prices of the whole range of energy, in whole ranges of quality.
_PRICES = np.geomspace(0.01, 3, 12)
# Student's t for 90% at 11 degrees of freedom. The steps to come vary as much as these did,
# which doubles the variance.
_ERRORS_IN_MARGIN = 1.8 * 2**0.5


class Forecasts(NamedTuple):
    """Arrays are [candidates, figures], with the columns of `Objectives.figures`."""

    figures: Floats
    margins: Floats | None = None  # half the width of a 90% interval
    optimism: Floats | None = None  # [figures]: what was taken off the replayed figures


def forecast_by_replay(
    family: Family, candidates: Candidates, table: OutcomeTable, search: Search
) -> Forecasts:
    tally = replay(candidates.policy, table, MOST_STEPS, _PASSES, search.progress)
    figures = search.objectives.figures(tally.performance())
    optimism = _optimism(family, table, search)
    # The correction is itself uncertain, by about its own size.
    margins = np.hypot(_ERRORS_IN_MARGIN * _standard_errors(tally, search.objectives), optimism)
    return Forecasts(figures - optimism, margins, optimism)


def _standard_errors(tally: Tally, objectives: Objectives) -> Floats:
    """A jackknife over long blocks of time, since neighbouring steps are far from independent."""
    blocks = len(tally.steps)
    each = np.array([objectives.figures(tally.performance(block)) for block in range(blocks)])
    errors: Floats = each.std(axis=0) * (blocks - 1) ** 0.5
    return errors


def _optimism(family: Family, table: OutcomeTable, search: Search) -> Floats:
    """Repeats search and pick on parts of the table, and sees what the picks lose on the rest."""
    objectives, folds = search.objectives, blocks_of(table) % _FOLDS
    lesser = replace(search, effort=search.effort * _FOLD_EFFORT, progress=quietly)
    gaps = []
    for fold in search.progress(range(_FOLDS), "cross-validating", _FOLDS):
        seen = table.take_steps(folds != fold)
        if len(true_contexts(seen)) < 2 or not (folds == fold).any():
            continue
        policy = family(seen, lesser).policy
        own, held_out = (
            objectives.figures(replay(policy, part, MOST_STEPS // _FOLDS).performance())
            for part in (seen, table.take_steps(folds == fold))
        )
        gaps.append((own - held_out)[_picks(objectives.costs(own))].mean(axis=0))
    optimism = np.zeros(4)
    if gaps:
        gap, sign = np.mean(gaps, axis=0), objectives.quality.sign
        # A lucky fold is no reason to promise more than the replay gave.
        optimism[QUALITY] = sign * min(0, sign * gap[QUALITY])
        optimism[ACCURACY_SHARE] = max(0, gap[ACCURACY_SHARE])
    return optimism


def _picks(costs: Floats) -> Ints:
    """The best row at each price of energy."""
    front = non_dominated(costs)
    scaled = costs[front] / (np.ptp(costs[front], axis=0) + 1e-12)
    picks: Ints = front[(scaled[:, QUALITY] + _PRICES[:, None] * scaled[:, ENERGY]).argmin(axis=1)]
    return picks


def true_contexts(table: OutcomeTable) -> list[str]:
    return [table.contexts[code] for code in np.unique(table.truth) if code != BLANK]
