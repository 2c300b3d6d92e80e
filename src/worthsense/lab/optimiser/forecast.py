"""Forecasts by replay, less what picking the best on the same steps has flattered them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.lab.optimiser.family import Candidates, Family, Search
from worthsense.lab.optimiser.objectives import (
    ACCURACY_SHARE,
    CURRENT_MA,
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
# Neighbours on a curve have sensing currents within about this factor.
_NEIGHBOURLY = 2.0


class Forecasts(NamedTuple):
    """Arrays are [candidates, figures], with the columns of `Objectives.figures`."""

    figures: Floats
    margins: Floats | None = None  # half the width of a 90% interval
    optimism: Floats | None = None  # [figures]: what was taken off the replayed figures


class Trial(NamedTuple):
    """A search on part of a table. Figures are [candidates, figures]."""

    own: Floats  # on that part
    held_out: Floats  # on the rest
    held_out_without: Floats  # [blocks, ...]: on the rest, less one block of it


def forecast_by_replay(
    candidates: Candidates, trials: list[Trial], table: OutcomeTable, search: Search
) -> Forecasts:
    tally = replay(candidates.policy, table, MOST_STEPS, _PASSES, search.progress)
    figures = _figures(candidates, tally, table, search.objectives)
    optimism = _optimism(trials, search.objectives)
    errors = standard_error(_without_each_block(tally, search.objectives))
    # The correction is itself uncertain, by about its own size.
    margins = np.hypot(_ERRORS_IN_MARGIN * errors, optimism)
    # The rule of three: what none of n bouts has shown may still fill 3 in n of those to come.
    bouts = 1 + np.count_nonzero(np.diff(table.truth[table.truth != BLANK]))
    shares = [QUALITY, ACCURACY_SHARE] if search.objectives.quality.is_share else [ACCURACY_SHARE]
    margins[:, shares] = np.hypot(margins[:, shares], 3 / bouts)
    return Forecasts(figures - optimism, margins, optimism)


def try_on_folds(family: Family, table: OutcomeTable, search: Search) -> list[Trial]:
    objectives, folds = search.objectives, blocks_of(table) % _FOLDS
    lesser = replace(search, effort=search.effort * _FOLD_EFFORT, progress=quietly)
    trials = []
    for fold in search.progress(range(_FOLDS), "cross-validating", _FOLDS):
        seen = table.take_steps(folds != fold)
        if len(true_contexts(seen)) < 2 or not (folds == fold).any():
            continue
        candidates = family(seen, lesser)
        own, held_out = (
            replay(candidates.policy, part, MOST_STEPS // _FOLDS)
            for part in (seen, table.take_steps(folds == fold))
        )
        trials.append(
            Trial(
                _figures(candidates, own, seen, objectives),
                objectives.figures(held_out.performance()),
                _without_each_block(held_out, objectives),
            )
        )
    return trials


def standard_error(without_each_block: Floats) -> Floats:
    """A jackknife over long blocks of time, since neighbouring steps are far from independent."""
    errors: Floats = without_each_block.std(axis=0) * (len(without_each_block) - 1) ** 0.5
    return errors


def _without_each_block(tally: Tally, objectives: Objectives) -> Floats:
    blocks = range(len(tally.steps))
    return np.array([objectives.figures(tally.performance(block)) for block in blocks])


def _figures(
    candidates: Candidates, tally: Tally, table: OutcomeTable, objectives: Objectives
) -> Floats:
    figures = objectives.figures(tally.performance())
    if candidates.on_one_curve:
        # What one gains over its neighbours is mostly where its readings happened to fall.
        sensing_ma = (figures[:, CURRENT_MA] - table.sleep_ma).clip(min=1e-9)
        places = np.log(sensing_ma) / np.log(_NEIGHBOURLY)
        offsets = places - places[:, None]
        weights = np.exp(-(offsets**2))
        # A local line, not a local mean, which would flatter the cheap end.
        first, second = ((weights * offsets**power).sum(axis=1, keepdims=True) for power in (1, 2))
        weights *= second + 0.01 - first * offsets
        columns = [QUALITY, ACCURACY_SHARE]
        figures[:, columns] = weights @ figures[:, columns] / weights.sum(axis=1, keepdims=True)
    return figures


def _optimism(trials: list[Trial], objectives: Objectives) -> Floats:
    """What the picks of the searches on parts lost on the rest."""
    optimism = np.zeros(4)
    if trials:
        gaps = [(t.own - t.held_out)[_picks(objectives.costs(t.own))].mean(axis=0) for t in trials]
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
