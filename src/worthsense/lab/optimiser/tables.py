"""The families that are assignment tables: fixed settings, the paper's, and those with sleeps."""

from functools import partial

import numpy as np

from worthsense.errors import InputError
from worthsense.formats.outcomes import OutcomeTable
from worthsense.lab.optimiser.family import Candidates, Search
from worthsense.lab.optimiser.genes import Genes
from worthsense.lab.optimiser.markov import EXACT, MarkovModel
from worthsense.lab.optimiser.nsga import evolve
from worthsense.lab.optimiser.objectives import DELAY, Performance, non_dominated
from worthsense.policies.base import PolicyFile
from worthsense.policies.static import StaticFile
from worthsense.policies.table import Assignment, TableFile, TablePolicy
from worthsense.samples import Floats, Ints

_MOST_EXHAUSTIVE = 20_000
_MOST_EVALUATIONS = 60_000
# Where evaluations are dear, a search gets this many multiplications: about 20 s.
_MOST_WORK = 10**10
_ROUGH = 1e-6
# Each candidate is one more chance for luck in the replay, so only a spread of them goes there.
_MOST_REPLAYED = 150


def static_family(table: OutcomeTable, search: Search) -> Candidates:
    settings = np.repeat(np.arange(len(table.settings))[:, None], len(table.contexts) + 1, axis=1)
    model = None if search.forecast == "replay" else MarkovModel(table)
    return _candidates(table, search, model, settings, np.zeros_like(settings))


def table_family(table: OutcomeTable, search: Search) -> Candidates:
    return _searched(table, search, 0)


def duty_family(table: OutcomeTable, search: Search) -> Candidates:
    if search.forecast == "naive":
        raise InputError("the naive model knows nothing of sleep; use it with --method table")
    return _searched(table, search, search.longest_sleep_steps)


def _searched(table: OutcomeTable, search: Search, longest_sleep_steps: int) -> Candidates:
    by_replay = search.forecast == "replay"
    model = MarkovModel(table, doubt=by_replay)
    genes = Genes(table, model, longest_sleep_steps)

    def costs_of(rows: Ints) -> Floats:
        performance = _modelled(model, search, *genes.tables(rows), _ROUGH)
        return search.objectives.costs(search.objectives.figures(performance))

    fixed = genes.fixed(np.arange(len(table.settings)))
    # The settings that are best alone, and the runners-up, are tried with even sleeps.
    leaders = fixed[_leading(costs_of(fixed))]
    plain = np.vstack([fixed, genes.with_even_sleeps(leaders)])
    evaluations = int(min(_MOST_EVALUATIONS, _MOST_WORK / model.work) * search.effort)
    if genes.count <= min(_MOST_EXHAUSTIVE * search.effort, evaluations):
        every = genes.every()
        found = every[non_dominated(costs_of(every))]
    else:
        seeds = np.vstack([plain, genes.with_even_sleeps(genes.greedy())])
        rng = np.random.default_rng(search.seed)
        found = evolve(seeds, costs_of, genes.mutate, evaluations, rng, search.progress)
    if by_replay:
        found = found[np.unique(np.linspace(0, len(found) - 1, _MOST_REPLAYED).astype(int))]
    rows = np.vstack([plain, found])
    rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
    return _candidates(table, search, None if by_replay else model, *genes.tables(rows))


def _leading(costs: Floats) -> Ints:
    first = non_dominated(costs)
    rest = np.setdiff1d(np.arange(len(costs)), first)
    return np.append(first, rest[non_dominated(costs[rest])]) if len(rest) else first


def _modelled(
    model: MarkovModel, search: Search, settings: Ints, sleep_steps: Ints, tolerance: float
) -> Performance:
    if search.forecast != "naive":
        delays = search.objectives.may_need_delay
        return model.evaluate(settings, sleep_steps, delays=delays, tolerance=tolerance)
    if search.objectives.quality is DELAY:
        raise InputError("the naive model knows nothing of delays; use --forecast markov")
    return model.evaluate_naively(settings)


def _candidates(
    table: OutcomeTable,
    search: Search,
    model: MarkovModel | None,
    settings: Ints,
    sleep_steps: Ints,
) -> Candidates:
    return Candidates(
        TablePolicy(settings, sleep_steps),
        partial(_file, table, settings, sleep_steps),
        _modelled(model, search, settings, sleep_steps, EXACT) if model else None,
    )


def _file(table: OutcomeTable, settings: Ints, sleep_steps: Ints, member: int) -> PolicyFile:
    *names, start = (table.settings[index] for index in settings[member].tolist())
    *sleeps, start_sleep_steps = sleep_steps[member].tolist()
    if set(names) == {start} and not any(sleeps) and not start_sleep_steps:
        return StaticFile(contexts=table.contexts, step_s=table.step_s, setting=start)
    return TableFile(
        contexts=table.contexts,
        step_s=table.step_s,
        start=start,
        unknown_sleep_steps=start_sleep_steps or None,
        table={
            context: Assignment(setting=name, sleep_steps=steps)
            for context, name, steps in zip(table.contexts, names, sleeps, strict=True)
        },
    )
