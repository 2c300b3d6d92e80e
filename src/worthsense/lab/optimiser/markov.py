"""The Markov-chain model of an assignment table (Janko and Luštrek, section 3.1.2)."""

import numpy as np

from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.samples import Floats, Ints

# A trace of every transition and every answer gives each chain one stationary distribution.
_TRACE = 1e-6


class MarkovModel:
    def __init__(self, table: OutcomeTable) -> None:
        count = len(table.contexts)
        before, after = table.truth[:-1], table.truth[1:]
        counted = (before != BLANK) & (after != BLANK) & ~table.starts[1:]
        seen = np.bincount(table.truth[table.truth != BLANK], minlength=count)
        # One imagined step from each context, so that none is a dead end.
        self._transitions = _rows(
            _pairs(before[counted], after[counted], count) + seen / seen.sum()
        )
        confusions = []
        for answers in table.answers.T:
            answered = (table.truth != BLANK) & (answers != BLANK)
            confusions.append(_rows(_pairs(table.truth[answered], answers[answered], count)))
        self._confusions = np.array(confusions)
        self._current_ma = table.current_ma

    def evaluate(self, tables: Ints) -> tuple[Floats, Floats]:
        """Accuracy and mean current of each row of [tables, contexts]."""
        size, count = tables.shape
        # Equation 1: (true c, believed p) moves to (true d, believed q).
        moves = np.einsum("cd,bpdq->bdqcp", self._transitions, self._confusions[tables])
        balance = moves.reshape(size, count**2, count**2) - np.eye(count**2)
        balance[:, -1] = 1
        shares = np.linalg.solve(balance, np.eye(count**2)[-1]).reshape(size, count, count)
        current_ma = (shares.sum(axis=1) * self._current_ma[tables]).sum(axis=1)
        return np.einsum("bcc->b", shares), current_ma


def _pairs(rows: Ints, columns: Ints, count: int) -> Floats:
    pairs = np.bincount(rows.astype(np.int64) * count + columns, minlength=count**2)
    return pairs.reshape(count, count).astype(float)


def _rows(counts: Floats) -> Floats:
    shares: Floats = (counts + _TRACE) / (counts + _TRACE).sum(axis=1, keepdims=True)
    return shares
