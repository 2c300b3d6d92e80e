"""Runs eecr 0.0.1, the library of the Markov-chain paper's first author, on an outcome table.

Only the benchmarks use it. It knows neither segments nor empty cells, so steps with an empty
cell are left out, and what remains counts as one stretch.
"""

import random
import time
from typing import NamedTuple

import numpy as np
from eecr import EnergyOptimizer, eeoptimizer
from sklearn.metrics import confusion_matrix

from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.policies.table import Assignment, TableFile

LONGEST_CYCLE_STEPS = 30

# eecr passes the labels by position, which scikit-learn no longer takes.
eeoptimizer.confusion_matrix = lambda truth, said, labels: confusion_matrix(
    truth, said, labels=labels
)


class Found(NamedTuple):
    """A policy of eecr's, with eecr's own forecast."""

    accuracy: float
    current_ma: float
    policy: TableFile


class Search(NamedTuple):
    front: list[Found]
    cpu_s: float


class Peer:
    def __init__(self, table: OutcomeTable, *, bit_genes: bool = False) -> None:
        """With `bit_genes`, eecr mutates single sensors, if the table has each on-off mix."""
        self._table = table
        bits = list(zip(*(np.array(m) != "off" for m in table.modes.values()), strict=True))
        self._bit_genes = bit_genes and len(set(bits)) == len(bits) == 2 ** len(table.modes)
        self._keys = [tuple(map(int, each)) for each in bits] if self._bit_genes else table.settings
        whole = (table.truth != BLANK) & (table.answers != BLANK).all(axis=1)
        # A context that is never true would make eecr's chain singular.
        self._contexts = np.unique(table.truth[whole]).tolist()
        self.optimizer = EnergyOptimizer(
            table.truth[whole].tolist(),
            self._contexts,
            dict(zip(self._keys, table.current_ma.tolist(), strict=False)),
            dict(zip(self._keys, table.answers[whole].T.tolist(), strict=True)),
            sensors_off=table.sleep_ma,
        )

    def evaluate(self, tables: np.ndarray) -> np.ndarray:
        """Accuracy and current by eecr's model, for each row of [tables, contexts]."""
        named = [[self._keys[setting] for setting in row] for row in tables]
        return np.real(self.optimizer.sca_model(named))

    def search_tables(self, seed: int = 0) -> Search:
        """The paper's method, with eecr's defaults."""
        return self._timed(seed, lambda: self.optimizer.find_sca_tradeoffs(self._bit_genes))

    def search_duty_cycles(self, seed: int = 0) -> Search:
        """First settings, then sleeps. eecr never returns if the first front has under 6 points."""
        return self._timed(
            seed,
            lambda: self.optimizer.find_sca_dca_tradeoffs(
                binary_representation=self._bit_genes, max_cycle=LONGEST_CYCLE_STEPS
            ),
        )

    def _timed(self, seed, search) -> Search:
        random.seed(seed)
        started_s = time.process_time()
        solutions, figures = search()
        cpu_s = time.process_time() - started_s
        front = [
            Found(*np.real(figure).tolist(), self._policy(solution))
            for solution, figure in zip(solutions, figures, strict=True)
            if np.isfinite(figure).all()
        ]
        return Search(front, cpu_s)

    def _policy(self, solution) -> TableFile:
        keys, cycles = solution if isinstance(solution, tuple) else (solution, [1] * len(solution))
        table = self._table
        settings = [self._keys.index(key) for key in keys]
        rows = {
            table.contexts[context]: Assignment(
                setting=table.settings[setting], sleep_steps=cycle - 1
            )
            for context, setting, cycle in zip(self._contexts, settings, cycles, strict=True)
        }
        # eecr's own replay starts from the true context, which a device does not know.
        start = table.settings[min(settings, key=table.by_merit().index)]
        return TableFile(contexts=tuple(rows), step_s=table.step_s, start=start, table=rows)
