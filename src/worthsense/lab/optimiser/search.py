"""Searching assignment tables for the best trade-offs: all of them if few, else by evolution."""

from collections.abc import Callable
from itertools import product

import moocore
import numpy as np

from worthsense.progress import Progress
from worthsense.samples import Floats, Ints

_POPULATION, _GENERATIONS = 200, 60


def search_tables(
    evaluate: Callable[[Ints], tuple[Floats, Floats]],
    contexts: int,
    settings: int,
    progress: Progress,
) -> Ints:
    """Tables that the model puts on or near the front, as [tables, contexts]."""
    rng = np.random.default_rng(0)

    def costs(tables: Ints) -> Floats:
        batches = np.array_split(tables, -(-len(tables) * contexts**4 // 2**22))
        scores = np.hstack([evaluate(batch) for batch in batches if len(batch)])
        return np.column_stack([-scores[0], scores[1]])

    def fittest(tables: Ints, scores: Floats) -> tuple[Ints, Floats]:
        tables, distinct = np.unique(tables, axis=0, return_index=True)
        ranks = moocore.pareto_rank(scores[distinct])
        kept = np.lexsort((rng.random(len(tables)), ranks))[:_POPULATION]
        return tables[kept], scores[distinct[kept]]

    if settings**contexts <= _POPULATION * _GENERATIONS:
        tables = np.array(list(product(range(settings), repeat=contexts)))
        return fittest(tables, costs(tables))[0]
    tables = np.repeat(np.arange(settings)[:, None], contexts, axis=1)
    scores = costs(tables)
    for _ in progress(range(_GENERATIONS), "searching", _GENERATIONS):
        mothers, fathers = (rng.choice(tables, _POPULATION) for _ in range(2))
        children: Ints = np.where(rng.random(mothers.shape) < 0.5, mothers, fathers)
        mutated = rng.random(children.shape) < 1 / contexts
        children[mutated] = rng.integers(settings, size=mutated.sum())
        tables, scores = fittest(
            np.vstack([tables, children]), np.vstack([scores, costs(children)])
        )
    return tables
