"""NSGA-II (Deb and others, 2002) over rows of integers, a generation at a time."""

from collections.abc import Callable

import moocore
import numpy as np

from worthsense.lab.optimiser.objectives import non_dominated
from worthsense.progress import Progress
from worthsense.samples import Floats, Ints

_POPULATION, _CHILDREN = 100, 400
# Mates come from this many places to either side along the front: far ones have little in common.
_MATING_REACH = 10
# The search ends when this many generations have added less than this share of hypervolume.
_PATIENCE, _LEAST_GAIN = 5, 5e-5


def evolve(
    seeds: Ints,
    costs_of: Callable[[Ints], Floats],
    mutate: Callable[[Ints, np.random.Generator], Ints],
    most_evaluations: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Ints:
    """The non-dominated rows among all that were tried, least energy first."""
    is_new = _Novelty(seeds.shape[1], rng)
    population = is_new.filter(seeds)
    costs = costs_of(population)
    best, best_costs = population, costs
    reference = costs.max(axis=0) + 0.1 * np.ptp(costs, axis=0) + 1e-9
    volumes: list[float] = []
    generations = max(1, most_evaluations // _CHILDREN)
    for _ in progress(range(generations), "searching", generations):
        fittest = _by_fitness(costs)[:_POPULATION]
        population, costs = population[fittest], costs[fittest]
        children = is_new.filter(mutate(_crossed(population, costs, rng), rng))
        if len(children):
            own = costs_of(children)
            population, costs = np.vstack([population, children]), np.vstack([costs, own])
            best, best_costs = np.vstack([best, children]), np.vstack([best_costs, own])
        kept = non_dominated(best_costs)
        best, best_costs = best[kept], best_costs[kept]
        volumes.append(moocore.hypervolume(best_costs, ref=reference))
        if len(volumes) > _PATIENCE and volumes[-_PATIENCE - 1] > volumes[-1] * (1 - _LEAST_GAIN):
            break
    return best


class _Novelty:
    """Remembers rows by a 64-bit hash, so that none is evaluated twice."""

    def __init__(self, width: int, rng: np.random.Generator) -> None:
        self._weights = rng.integers(2**63, size=width)
        self._seen: set[int] = set()

    def filter(self, rows: Ints) -> Ints:
        places = {key: place for place, key in enumerate((rows @ self._weights).tolist())}
        new = [place for key, place in places.items() if key not in self._seen]
        self._seen.update(places)
        return rows[new]


def _by_fitness(costs: Floats) -> Ints:
    """Rows by their rank and, within a rank, the least crowded first."""
    ranks = moocore.pareto_rank(costs)
    order = np.lexsort((costs[:, 0], ranks))
    along, ranks = costs[order] / (np.ptp(costs, axis=0) + 1e-12), ranks[order]
    room = np.full(len(costs), np.inf)
    inner = ranks[2:] == ranks[:-2]
    room[1:-1][inner] = np.abs(along[2:] - along[:-2]).sum(axis=1)[inner]
    fittest: Ints = order[np.lexsort((-room, ranks))]
    return fittest


def _crossed(population: Ints, costs: Floats, rng: np.random.Generator) -> Ints:
    """Uniform crossover. The population is in order of fitness, so the lower index wins."""
    size = len(population)
    mothers = rng.integers(size, size=(2, _CHILDREN)).min(axis=0)
    by_energy = costs[:, 1].argsort(kind="stable")
    places = by_energy.argsort()[mothers] + rng.integers(
        -_MATING_REACH, _MATING_REACH + 1, _CHILDREN
    )
    fathers = by_energy[places.clip(0, size - 1)]
    from_mother = rng.random((_CHILDREN, population.shape[1])) < 0.5
    children: Ints = np.where(from_mother, population[mothers], population[fathers])
    return children
