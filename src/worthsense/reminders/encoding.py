"""Named columns of numbers or words, turned into the bits that the learners read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from worthsense.samples import Bools, Floats

Value = float | str
# What is known of one moment. A feature that is not known is left out.
Situation = Mapping[str, Value]
Relation = Literal["is", "is not", ">=", "<", ">", "<="]
# Which bits a rule tests, and what each must be.
Condition = tuple[tuple[int, bool], ...]

MAX_BITS = 1024
_MOST_THRESHOLDS = 12
# Up to this many different numbers may be codes for categories, however few rows each has.
_FEW_NUMBERS = 6
_ROWS_FOR_A_CODE = 20


class Test(NamedTuple):
    """A statement about one feature. It never holds where the feature is not known."""

    feature: str
    relation: Relation
    value: Value


@dataclass(frozen=True)
class Column:
    values: Floats  # NaN where not known
    words: tuple[str, ...] = ()  # if there are any, the values are indexes into them

    @classmethod
    def of(cls, cells: Sequence[Value | None]) -> Self:
        if not any(isinstance(cell, str) for cell in cells):
            return cls(np.array(cells, dtype=np.float64))
        words = tuple(sorted({str(cell) for cell in cells if cell is not None}))
        codes = {word: code for code, word in enumerate(words)}
        return cls(np.array([np.nan if c is None else codes[str(c)] for c in cells], float), words)

    def take(self, rows: Bools) -> "Column":
        return Column(self.values[rows], self.words)

    def distinct(self) -> list[Value]:
        values = np.unique(self.values[~np.isnan(self.values)]).tolist()
        return [self.words[int(value)] if self.words else value for value in values]

    def holds(self, test: Test) -> Bools:
        value = test.value
        if isinstance(value, str) != bool(self.words):
            return np.zeros(len(self.values), bool)
        if isinstance(value, str):
            value = self.words.index(value) if value in self.words else -1
        holds: Bools = _COMPARE[test.relation](self.values, value) & ~np.isnan(self.values)
        return holds


_COMPARE: dict[Relation, np.ufunc] = {
    "is": np.equal,
    "is not": np.not_equal,
    ">=": np.greater_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
}

Table = Mapping[str, Column]


def as_table(situations: Sequence[Situation]) -> Table:
    names = dict.fromkeys(name for situation in situations for name in situation)
    return {name: Column.of([each.get(name) for each in situations]) for name in names}


def _candidates(name: str, column: Column) -> Iterator[Test]:
    known = column.values[~np.isnan(column.values)]
    values, counts = np.unique(known, return_counts=True)
    if column.words:
        # A word that occurs once, such as a row's name, says nothing about any other row.
        for code in values[counts > 1][::-1]:
            yield Test(name, "is", column.words[int(code)])
        return
    if len(values) <= 2:
        yield from (Test(name, "is", value) for value in values[::-1].tolist())
        return
    cuts = values[1:]
    if len(cuts) > _MOST_THRESHOLDS:
        shares = np.linspace(0, 1, _MOST_THRESHOLDS + 1)
        cuts = np.unique(np.quantile(known[known > values[0]], shares[:-1], method="lower"))
    for cut in cuts.tolist():
        yield Test(name, ">=", cut)
        if len(known) < len(column.values):
            yield Test(name, "<", cut)
    codes = values if len(values) <= _FEW_NUMBERS else values[counts >= _ROWS_FOR_A_CODE]
    yield from (Test(name, "is", code) for code in codes.tolist())


def choose_tests(table: Table) -> list[Test]:
    """One test for each way in which a column splits the rows. Labels play no part."""
    smaller_side: dict[Test, int] = {}
    for name, column in table.items():
        splits = set()
        for test in _candidates(name, column):
            holds = column.holds(test)
            split = np.packbits(holds ^ holds[0]).tobytes()
            if split not in splits and 0 < (rows := int(holds.sum())) < len(holds):
                splits.add(split)
                smaller_side[test] = min(rows, len(holds) - rows)
    kept = set(sorted(smaller_side, key=smaller_side.__getitem__, reverse=True)[:MAX_BITS])
    return [test for test in smaller_side if test in kept]


def encode(table: Table, tests: Sequence[Test]) -> Bools:
    """A row of bits for each of the table's rows."""
    return np.column_stack([table[test.feature].holds(test) for test in tests])


def rows_on(condition: Condition, bits: Bools) -> Bools:
    inside = np.ones(len(bits), bool)
    for bit, side in condition:
        inside &= bits[:, bit] == side
    return inside
