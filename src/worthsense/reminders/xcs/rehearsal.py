"""What XCS can take from having the whole table at hand, rather than one row at a time.

A table's rows come round again, so trial by trial a rule that matches two rows looks as well proven
as one that matches two hundred. Counting the rows that it matches tells them apart at once.
"""

import numpy as np

from worthsense.reminders.xcs.parameters import REWARD
from worthsense.reminders.xcs.population import Classifier, as_integer, set_bits
from worthsense.samples import Bools, Floats, Ints

# A rule's rows are diluted with this many average ones, and this many more for each bit it tests.
_DOUBT_ROWS = 1.0
_DOUBT_ROWS_PER_BIT = 0.5


def _relevance(bits: Bools, labels: Ints, actions: int) -> Floats:
    """1 for a bit that says nothing of the label; more if it does, alone or with one other bit."""
    scaled = ((bits - bits.mean(axis=0)) / np.maximum(bits.std(axis=0), 0.2)).astype(np.float32)
    groups = [rows for action in range(actions) if len(rows := scaled[labels == action])]
    together = scaled.T @ scaled / len(bits)
    # Chi-squared, less what the best of so many would reach by chance.
    alone = sum(len(rows) * rows.mean(axis=0) ** 2 for rows in groups)
    paired = sum(len(rows) * (rows.T @ rows / len(rows) - together) ** 2 for rows in groups)
    chance = len(groups) - 1 + 2 * np.log(bits.shape[1])
    beyond = np.maximum(alone - chance / 2, np.max(paired, axis=0) - 2 * chance)
    relevance: Floats = 1 + np.maximum(beyond, 0)
    return relevance


class Rehearsal:
    """Sets of rows are integers with a bit for each row."""

    def __init__(self, bits: Bools, labels: Ints, actions: int) -> None:
        self._bits = bits
        self._all = (1 << len(bits)) - 1
        self._rows_with = [(self._all ^ ones, ones) for ones in map(as_integer, bits.T)]
        self._rows_of = [as_integer(labels == action) for action in range(actions)]
        rows_of = np.bincount(labels, minlength=actions)
        self._usual = ((rows_of + 0.5) / (len(labels) + 1)).tolist()
        self._share_set = bits.mean(axis=0)
        self._relevance = _relevance(bits, labels, actions)

    def estimate(self, classifier: Classifier) -> tuple[float, float]:
        """The prediction and the error."""
        rows = self._all
        for bit in set_bits(classifier.mask):
            rows &= self._rows_with[bit][classifier.value >> bit & 1]
        usual = self._usual[classifier.action]
        matched, right = rows.bit_count(), (rows & self._rows_of[classifier.action]).bit_count()
        doubt = _DOUBT_ROWS + _DOUBT_ROWS_PER_BIT * classifier.mask.bit_count()
        # Right and wrong rows weigh the same in all, or "never" would be an accurate rule for any
        # rare action, and each step towards its real rule would be a step down.
        pro, contra = right / usual + doubt, (matched - right) / (1 - usual) + doubt
        return REWARD * right / matched, REWARD * 2 * pro * contra / (pro + contra) ** 2

    def worth_testing(self, row: int) -> Floats:
        """A weight for each bit, with a mean of 1: its relevance, times the rows it rules out."""
        weights: Floats = np.abs(self._bits[row] - self._share_set) * self._relevance
        return weights * (len(weights) / (weights.sum() or 1))
