"""Tables as rows of genes: a setting for each answer, then a sleep length for each."""

import numpy as np

from worthsense.formats.outcomes import OutcomeTable
from worthsense.lab.optimiser.markov import MarkovModel
from worthsense.samples import Ints

_PRICES = np.geomspace(1e-3, 30, 24)
_SLEEP_RUNGS = 10
_NEIGHBOURS = 12


class Genes:
    def __init__(self, table: OutcomeTable, model: MarkovModel, longest_sleep_steps: int) -> None:
        self._table, self.model, self._longest = table, model, longest_sleep_steps
        self._width, self._settings = model.answer_count * (1 + model.rechecks), len(table.settings)
        self._merit = np.argsort(table.by_merit())
        self._neighbours = _neighbours(table)
        self._cycles = np.unique(np.geomspace(1, self._longest + 1, _SLEEP_RUNGS).round())

    @property
    def count(self) -> int:
        """How many tables there are."""
        return int((self._settings * (self._longest + 1)) ** self._width)

    def every(self) -> Ints:
        sizes = [self._settings, self._longest + 1]
        choices = np.arange(self.count)[:, None] // np.prod(sizes) ** np.arange(self._width)
        return np.hstack(np.divmod(choices % np.prod(sizes), sizes[1]))

    def tables(self, genes: Ints) -> tuple[Ints, Ints]:
        """Settings and sleeps as `TablePolicy` takes them."""
        contexts, count = len(self._table.contexts), self.model.answer_count
        entries = np.zeros((len(genes), 2, 2, contexts + 1), np.int64)
        entries[..., :count] = genes.reshape(len(genes), 2, -1, count)
        if count == contexts:
            # No answer is ever missing, so the last column only starts: with the best own setting.
            best = self._merit[genes[:, : self._width]].argmin(axis=1)
            entries[:, 0, 0, -1] = genes[np.arange(len(genes)), best]
        entries[:, :, 1, -1] = entries[:, :, 0, -1]
        return entries[:, 0], entries[:, 1]

    def from_plain(self, genes: Ints, new_sleep_share: float = 1) -> Ints:
        """Rows with rechecks from rows without: a new answer gets this share of the sleep."""
        settings, sleep_steps = np.hsplit(genes, 2)
        shorter = (sleep_steps * new_sleep_share).astype(np.int64)
        return np.hstack([settings, settings, sleep_steps, shorter])

    def fixed(self, settings: Ints) -> Ints:
        """Each of these settings throughout, without sleep."""
        return np.repeat(np.column_stack([settings, 0 * settings]), self._width, axis=1)

    def with_even_sleeps(self, genes: Ints) -> Ints:
        """Each row with each of a ladder of sleep lengths, the same after every answer."""
        rows = np.tile(genes, (len(self._cycles), 1))
        rows[:, self._width :] = np.repeat(self._cycles - 1, len(genes))[:, None]
        return rows

    def greedy(self) -> Ints:
        """For some prices of energy, the tables that do best one step ahead if all is right."""
        model, contexts = self.model, self.model.true_contexts
        recall = model.confusions[:, np.arange(len(contexts)), contexts]
        right = np.tile(recall @ model.shares, (self._width, 1))
        right[contexts] = model.transitions @ recall.T
        current_ma = self._table.current_ma[:-1]
        cost = current_ma / (np.ptp(current_ma) or 1)
        settings = (right - _PRICES[:, None, None] * cost).argmax(axis=2)
        return np.hstack([settings, np.zeros_like(settings)])

    def mutate(self, genes: Ints, rng: np.random.Generator) -> Ints:
        settings, sleep_steps = genes[:, : self._width], genes[:, self._width :]
        rows, columns = np.nonzero(rng.random(settings.shape) < 1 / self._width)
        old = settings[rows, columns]
        near = self._neighbours[old, rng.integers(self._neighbours.shape[1], size=len(old))]
        borrowed = settings[rng.permutation(rows), rng.integers(self._width, size=len(old))]
        anew = rng.integers(self._settings, size=len(old))
        settings[rows, columns] = np.choose(
            rng.integers(4, size=len(old)), [near, near, borrowed, anew]
        )
        if self._longest:
            # Cycles change by a factor: now one of a table's, now all of them together.
            alone = rng.normal(0, 0.7, settings.shape) * (
                rng.random(settings.shape) < 1 / self._width
            )
            together = rng.normal(0, 0.3, (len(genes), 1)) * (rng.random((len(genes), 1)) < 0.3)
            cycles = (sleep_steps + 1) * np.exp(alone + together)
            sleep_steps[:] = (cycles.round() - 1).clip(0, self._longest)
        return genes


def _neighbours(table: OutcomeTable) -> Ints:
    """For each setting, those that differ in the fewest sensors or, of equals, in current."""
    current_ma = table.current_ma[:-1]
    distance = np.abs(current_ma[:, None] - current_ma) / (2 * np.ptp(current_ma) or 1)
    one_change = 0
    for modes in table.modes.values():
        names, codes = np.unique(modes, return_inverse=True)
        distance += codes[:, None] != codes
        one_change += len(names) - 1
    np.fill_diagonal(distance, np.inf)
    count = min(one_change or _NEIGHBOURS, 4 * _NEIGHBOURS, max(1, len(current_ma) - 1))
    return distance.argsort(axis=1, kind="stable")[:, :count]
