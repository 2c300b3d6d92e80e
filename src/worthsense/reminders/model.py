"""A learner together with its encoding: named features in, scores and rules in words out."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np

from worthsense.reminders.encoding import Condition, Table, choose_tests, encode, rows_on
from worthsense.reminders.rules import Learned, Rule, in_words
from worthsense.reminders.xcs.parameters import Parameters
from worthsense.reminders.xcs.system import Xcs
from worthsense.samples import Bools, Floats, Ints


class Learner(Protocol):
    def scores(self, bits: Bools) -> Floats:
        """For each row and class, a number from 0 to 1. The highest is the choice."""

    def conditions(self) -> Iterable[tuple[Condition, int]]:
        """Each rule's tested bits, and its class."""


# From bits, labels and the number of classes.
Fit = Callable[[Bools, Ints, int], Learner]


def condensed_xcs(bits: Bools, labels: Ints, classes: int) -> Xcs:
    xcs = Xcs(bits.shape[1], classes, Parameters.for_table(bits.shape[1]))
    xcs.fit(bits, labels)
    xcs.condense(bits, labels)
    return xcs


class Model:
    def __init__(self, table: Table, labels: Ints, classes: Sequence[str], fit: Fit) -> None:
        self._table, self._labels, self._classes = table, labels, classes
        self._counts = np.bincount(labels, minlength=len(classes))
        self._tests = choose_tests(table) if self._counts.max() < len(labels) else []
        self._learner = (
            fit(encode(table, self._tests), labels, len(classes)) if self._tests else None
        )

    def scores(self, table: Table) -> Floats:
        """A row of scores for each row; or one row for all, where no feature tells them apart."""
        if self._learner is None:
            return self._counts[None] / len(self._labels)
        return self._learner.scores(encode(table, self._tests))

    def rules(self) -> list[Learned]:
        """The rules that explain the most first, without those that explain nothing more."""
        if self._learner is None:
            always = Rule((), self._classes[int(self._counts.argmax())])
            return [Learned(always, len(self._labels), int(self._counts.max()))]
        bits, found = encode(self._table, self._tests), []
        for condition, action in self._learner.conditions():
            matched = rows_on(condition, bits)
            found.append((condition, action, matched, matched & (self._labels == action)))
        found.sort(key=lambda each: (each[2].sum() - 2 * each[3].sum(), len(each[0])))
        rules, explained = [], np.zeros(len(bits), bool)
        for condition, action, matched, right in found:
            if (right & ~explained).any():
                explained |= matched
                rule = in_words(condition, self._tests, self._table, self._classes[action])
                rules.append(Learned(rule, int(matched.sum()), int(right.sum())))
        return rules
