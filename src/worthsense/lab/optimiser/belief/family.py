"""Belief policies for a range of prices of energy."""

from functools import partial

import numpy as np

from worthsense.errors import InputError
from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.lab.optimiser.belief.actions import actions_for
from worthsense.lab.optimiser.belief.fitting import fit_model
from worthsense.lab.optimiser.belief.planning import plan
from worthsense.lab.optimiser.family import Candidates, Search
from worthsense.lab.optimiser.markov import MAX_CYCLE_STEPS
from worthsense.lab.optimiser.objectives import ACCURACY
from worthsense.policies.belief import BeliefPolicy
from worthsense.policies.belief_file import MAX_CONTEXTS, BeliefFile
from worthsense.samples import Floats, Ints

_MOST_SETTINGS = 5
_PRICES, _FEWEST_PRICES = 32, 14
# In right steps for one step of the dearest setting that is used.
_HIGHEST_PRICE, _LOW_PRICE = 10, 0.01


def belief_family(table: OutcomeTable, search: Search) -> Candidates:
    _check(table, search)
    worth = _worth(table, search)
    used = _shortlist(table, worth)
    table = table.take_settings(used.tolist())
    actions = actions_for(table, search.longest_sleep_steps)
    model = fit_model(table, actions.gaps_steps, worth)
    # A reading pays even at every step once its price is well below the chance of a change.
    lowest = min(_LOW_PRICE, float(1 - model.prior @ model.transitions.diagonal()) / 4)
    count = max(_FEWEST_PRICES, round(_PRICES * min(search.effort, 4)))
    prices = np.geomspace(_HIGHEST_PRICE, lowest, count) / (np.ptp(table.current_ma) or 1)
    plans = plan(model, actions, search.progress(prices.tolist(), "planning", count))
    contexts = np.arange(len(table.contexts))
    return Candidates(
        BeliefPolicy(model, plans, contexts, used, len(contexts)),
        partial(
            BeliefFile.of,
            model,
            plans,
            contexts=table.contexts,
            settings=table.settings,
            step_s=table.step_s,
        ),
        on_one_curve=True,
    )


def _check(table: OutcomeTable, search: Search) -> None:
    if search.forecast != "replay":
        raise InputError(
            f"the {search.forecast} model has no forecast for belief policies; use --method table"
        )
    if (count := len(table.contexts)) > MAX_CONTEXTS:
        raise InputError(
            f"belief policies take up to {MAX_CONTEXTS} contexts, not {count}; use --method static"
        )
    if (steps := search.longest_sleep_steps + table.warmup_steps.max() + 1) > MAX_CYCLE_STEPS:
        raise InputError(
            f"a sleep and a warm-up take {steps} steps; the limit is {MAX_CYCLE_STEPS}"
        )


def _worth(table: OutcomeTable, search: Search) -> Floats:
    """Where each context counts alike, a step of a rare one is worth more."""
    quality, count = search.objectives.quality, len(table.contexts)
    if quality is ACCURACY or not quality.is_share:
        return np.ones(count)
    steps = np.bincount(table.truth[table.truth != BLANK], minlength=count)
    worth = 1 / (steps + steps.mean() / 10)
    scaled: Floats = worth / np.average(worth, weights=steps)
    return scaled


def _shortlist(table: OutcomeTable, worth: Floats) -> Ints:
    """The most accurate of the settings that are best alone at some price.

    Each further setting is one more chance to trust luck. One that costs nothing is left out,
    since a plan would lean on it for any small thing that the model gets wrong.
    """
    labelled = table.truth != BLANK
    merit = np.zeros(len(table.settings))
    for context in np.unique(table.truth[labelled]).tolist():
        merit += worth[context] * (table.answers[table.truth == context] == context).sum(axis=0)
    merit /= labelled.sum()
    running_ma = table.current_ma[:-1] - table.sleep_ma
    waking_ma = running_ma * (table.warmup_steps[:-1] + 1) + table.switch_ma[-1, :-1]
    prices = np.geomspace(0.003, 300, 100)[:, None]
    best = np.unique(
        [(merit - prices * ma / (ma.max() or 1)).argmax(axis=1) for ma in (running_ma, waking_ma)]
    )
    if waking_ma[best].any():
        best = best[waking_ma[best] > 0]
    shortlist: Ints = best[np.argsort(-merit[best], kind="stable")[:_MOST_SETTINGS]]
    return shortlist
