"""The Bayesian average of all decision trees over a shortlist of bits.

A node of any such tree is a cube: each shortlisted bit is 0, 1 or either. There are only 3^k
cubes, so one pass up through them sums the evidence of every tree, and one pass down gives each
cube's chance of being a leaf. No split is chosen greedily, and none that chance explains counts.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from worthsense.reminders.encoding import Condition, rows_on
from worthsense.samples import Bools, Floats, Ints

MAX_SHORTLIST = 9
_EITHER = 2
_LOG_HALF = np.log(0.5)
# The Dirichlet prior of a leaf, in rows: small, as people mostly answer alike in like situations.
_PRIOR_ROWS = 1.0
# Many bits are near copies, so a choice among n of them is charged as one among n to this power.
_DISTINCT_BITS_POWER = 0.6
_MOST_PAIRED_BITS = 160


class _Level(NamedTuple):
    cubes: Ints
    free: Ints  # for each cube, the places in the shortlist that it leaves open
    children: Ints  # by side, cube and free place


@cache
def _levels(size: int) -> list[_Level]:
    """The cubes with one open place, then those with two, and so on."""
    is_free = np.indices((3,) * size).reshape(size, 3**size).T == _EITHER
    strides = 3 ** np.arange(size)[::-1]
    levels = []
    for count in range(1, size + 1):
        cubes = np.flatnonzero(is_free.sum(axis=1) == count)
        free = is_free[cubes].nonzero()[1].reshape(-1, count)
        children = cubes[:, None] - np.array([2, 1])[:, None, None] * strides[free]
        levels.append(_Level(cubes, free, children))
    return levels


class _Evidence:
    """The log probability of a leaf's labels, from their counts along the first axis."""

    def __init__(self, rows: int, classes: int) -> None:
        self._each, self._total = (
            np.concatenate([[0], np.log(prior + np.arange(rows)).cumsum()])
            for prior in (_PRIOR_ROWS / classes, _PRIOR_ROWS)
        )

    def __call__(self, counts: Ints) -> Floats:
        evidence: Floats = self._each[counts].sum(axis=0) - self._total[counts.sum(axis=0)]
        return evidence


class Trees:
    def __init__(self, bits: Bools, labels: Ints, classes: int) -> None:
        self._bits, self._labels, self._classes = bits, labels, classes
        self._evidence = _Evidence(len(bits), classes)
        # A node splits half the time, on any of all the bits: that pays for the shortlisting.
        self._log_split = _LOG_HALF - _DISTINCT_BITS_POWER * np.log(bits.shape[1])
        self.shortlist: list[int] = []
        self._sum_up()
        gains: dict[Condition, tuple[Floats, Floats]] = {}
        balance = np.abs(bits.mean(axis=0) - 0.5)
        self._paired = np.argsort(balance, kind="stable")[:_MOST_PAIRED_BITS]
        while len(self.shortlist) < min(MAX_SHORTLIST, bits.shape[1]):
            nodes = dict.fromkeys([(), *self._likeliest_leaves()])
            gains |= {
                condition: self._gains(condition) for condition in nodes if condition not in gains
            }
            self.shortlist += self._most_promising([gains[condition] for condition in nodes])
            self._sum_up()
        self._leaf_chance = self._pass_down()

    def probabilities(self, bits: Bools) -> Floats:
        shares = (self._counts + _PRIOR_ROWS / self._classes) / (self._rows + _PRIOR_ROWS)
        return self._over_leaves(shares)[:, self._cells(bits)].T

    def held_out(self) -> Floats:
        """The probability of each training row's label, had that row been left out."""
        others = np.maximum(self._counts - 1, 0) + _PRIOR_ROWS / self._classes
        surprise = self._over_leaves((np.maximum(self._rows - 1, 0) + _PRIOR_ROWS) / others)
        return 1 / surprise[self._labels, self._cells(self._bits)]

    def _likeliest_leaves(self) -> Iterator[Condition]:
        """The leaves of the tree that takes the likeliest step at each node."""
        size = len(self.shortlist)
        nodes: list[tuple[int, Condition]] = [(3**size - 1, ())]
        while nodes:
            cube, condition = nodes.pop()
            best, split = self._as_leaf[cube], None
            for place, bit in enumerate(self.shortlist):
                stride = 3 ** (size - 1 - place)
                if cube // stride % 3 == _EITHER:
                    sides = [cube - 2 * stride, cube - stride]
                    evidence = self._log_split + self._summed[sides].sum()
                    if evidence > best and self._rows[sides].all():
                        best = evidence
                        split = [(sides[side], (*condition, (bit, bool(side)))) for side in (0, 1)]
            if split:
                nodes += split
            else:
                yield condition

    def conditions(self) -> Iterator[tuple[Condition, int]]:
        for condition in self._likeliest_leaves():
            yield condition, int(np.bincount(self._labels[rows_on(condition, self._bits)]).argmax())

    def _cells(self, bits: Bools) -> Ints:
        return bits[:, self.shortlist] @ 2 ** np.arange(len(self.shortlist))[::-1]

    def _sum_up(self) -> None:
        size = len(self.shortlist)
        cells = self._labels * 2**size + self._cells(self._bits)
        counts = np.bincount(cells, minlength=self._classes * 2**size)
        for place in reversed(range(size)):
            counts = counts.reshape(-1, 2, 3 ** (size - 1 - place))
            counts = np.concatenate([counts, counts[:, :1] + counts[:, 1:]], axis=1)
        self._counts = counts.reshape(self._classes, -1)
        self._rows = self._counts.sum(axis=0)
        self._as_leaf = _LOG_HALF + self._evidence(self._counts)
        self._summed = self._as_leaf.copy()
        for cubes, _, children in _levels(size):
            splits = self._log_split + self._summed[children].sum(axis=0)
            options = np.vstack([splits.T, self._as_leaf[cubes]])
            top = options.max(axis=0)
            self._summed[cubes] = top + np.log(np.exp(options - top).sum(axis=0))

    def _pass_down(self) -> Floats:
        reached = np.zeros(len(self._summed))
        reached[-1] = 1
        for cubes, _, children in reversed(_levels(len(self.shortlist))):
            splits = self._log_split + self._summed[children].sum(axis=0)
            chance = reached[cubes, None] * np.exp(splits - self._summed[cubes, None])
            for side in children:
                reached += np.bincount(side.ravel(), chance.ravel(), len(reached))
        leaf_chance: Floats = reached * np.exp(self._as_leaf - self._summed)
        return leaf_chance

    def _over_leaves(self, by_cube: Floats) -> Floats:
        """For each class and cell, the mean of a value over the leaves that may hold the cell."""
        summed = by_cube * self._leaf_chance
        for place in reversed(range(len(self.shortlist))):
            summed = summed.reshape(-1, 3, 2 ** (len(self.shortlist) - 1 - place))
            summed = summed[:, :_EITHER] + summed[:, _EITHER:]
        return summed.reshape(self._classes, -1)

    def _gains(self, condition: Condition) -> tuple[Floats, Floats]:
        """The log odds for splitting a node on each bit, and on whether two bits differ."""
        inside = rows_on(condition, self._bits)
        groups = [self._bits[inside & (self._labels == each)] for each in range(self._classes)]
        totals = np.array([len(group) for group in groups])

        def gain(side: Ints) -> Floats:
            split = self._evidence(side) + self._evidence(totals[:, None] - side)
            odds: Floats = split - self._evidence(totals) + self._log_split
            return odds

        signs = (1 - 2 * group[:, self._paired].astype(np.float32) for group in groups)
        differing = np.array([(len(each) - each.T @ each).ravel() / 2 for each in signs], np.intp)
        singles = gain(np.array([group.sum(axis=0) for group in groups]))
        return singles, gain(differing) + self._log_split

    def _most_promising(self, gains: list[tuple[Floats, Floats]]) -> list[int]:
        """One new bit, or two that say something only together."""
        is_new = ~np.isin(self._paired, self.shortlist)
        new_bits = (is_new[:, None].astype(int) + is_new).ravel()
        # A split counts for what it gains over the best that the shortlist offers at its node.
        # Otherwise near copies of one strong bit would fill the list.
        bars = [
            max(single[self.shortlist].max(initial=0), pair[new_bits == 0].max(initial=0))
            for single, pair in gains
        ]
        singles, pairs = (
            np.max(np.array(each) - np.array(bars)[:, None], axis=0)
            for each in zip(*gains, strict=True)
        )
        singles[self.shortlist] = -np.inf
        pairs[(new_bits == 0) | (new_bits > MAX_SHORTLIST - len(self.shortlist))] = -np.inf
        if pairs.max() <= max(singles.max(), 0):
            return [int(singles.argmax())]
        pair = divmod(int(pairs.argmax()), len(is_new))
        return [int(self._paired[each]) for each in pair if is_new[each]]
