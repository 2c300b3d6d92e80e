"""A CSV table of examples: columns of numbers or words, and one column to predict."""

import logging
import re
import unicodedata
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from worthsense.errors import InputError, listing
from worthsense.formats.sheets import Block, Sheet, open_sheet, plain_name
from worthsense.reminders.encoding import Column, Table
from worthsense.reminders.rules import clock_hours
from worthsense.samples import Floats, Ints

MAX_ROWS = 50_000
MAX_COLUMNS = 1000
MAX_CELLS = 5_000_000
MAX_CLASSES = 32
_GAPS = ("", "?")
# With so many different numbers, a column's few words are slips rather than categories.
_MANY_NUMBERS = 12
_NUMBER = re.compile(r"[-+]?\d+([.,\s]\d{3})*([.,]\d+)?")
_WHOLE = re.compile(r"^([-+]?\d+)[.,]0+$")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examples:
    table: Table
    labels: Ints
    classes: tuple[str, ...]
    unlabelled_rows: int = 0

    def one_against_rest(self, name: str) -> "Examples":
        if _label(name) not in self.classes:
            raise InputError(f"no row has the class '{name}'; there are: {listing(self.classes)}")
        rest = self.labels != self.classes.index(_label(name))
        return replace(self, labels=rest.astype(int), classes=(_label(name), "any other"))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _label(text: str) -> str:
    return _WHOLE.sub(r"\1", _plain(text))


def read_examples(path: Path, target: str) -> Examples:
    def is_header(names: list[str]) -> bool:
        return plain_name(target) in names and sum(map(bool, names)) > 1

    with open_sheet(path, is_header, f"a column '{target}' and at least one other") as sheet:
        target_column = _find_target(sheet, target)
        block = _whole(sheet)
    answers = [_label(text) for text in block.texts(target_column)]
    labelled = np.array([answer not in _GAPS for answer in answers])
    classes = tuple(sorted(set(answers).difference(_GAPS)))
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{path}: column '{target}' has {len(classes)} different values, and the limit is "
            f"{MAX_CLASSES} classes; group them"
        )
    labels = np.array([classes.index(answer) for answer in answers if answer not in _GAPS], int)
    table = {
        name: _column(block, index).take(labelled)
        for index, name in enumerate(block.header)
        # A column without a name is a row number that a program has added.
        if name and index != target_column
    }
    return Examples(table, labels, classes, len(answers) - len(labels))


def _find_target(sheet: Sheet, target: str) -> int:
    if len(sheet.header) > MAX_COLUMNS:
        raise InputError(f"{sheet.path}: more than the limit of {MAX_COLUMNS} columns")
    for name in filter(None, sheet.header):
        if sheet.header.count(name) > 1:
            raise InputError(f"{sheet.path}: two columns are named '{name}'")
    if target in sheet.header:
        return sheet.header.index(target)
    if sheet.names.count(plain_name(target)) != 1:
        raise InputError(f"{sheet.path}: '{target}' is not exactly one of: {listing(sheet.header)}")
    return sheet.names.index(plain_name(target))


def _whole(sheet: Sheet) -> Block:
    most_rows = min(MAX_ROWS, MAX_CELLS // len(sheet.header))
    blocks: list[Block] = []
    for block in sheet.blocks():
        blocks.append(block)
        if sum(len(each.lines) for each in blocks) > most_rows:
            raise InputError(f"{sheet.path}: more than the limit of {most_rows} rows; use a sample")
    columns = [
        [*chain.from_iterable(block.columns[index] for block in blocks)]
        for index in range(len(sheet.header))
    ]
    lines = [*chain.from_iterable(block.lines for block in blocks)]
    return replace(blocks[0], lines=lines, columns=columns)


def _column(block: Block, index: int) -> Column:
    cells = ["" if text in _GAPS else _plain(text) for text in block.texts(index)]
    distinct = set(cells) - {""}
    if all(clock_hours(cell) is not None for cell in distinct):
        return Column.of([clock_hours(cell) for cell in cells])
    try:
        return Column(_numbers(block, index, cells))
    except InputError:
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in distinct)
        if numbers > max(_MANY_NUMBERS, 0.8 * len(distinct)):
            raise
        if numbers:
            name = block.header[index]
            _log.warning("the column %r has numbers and words, so it is read as categories", name)
    return Column.of([cell or None for cell in cells])


def _numbers(block: Block, index: int, cells: list[str]) -> Floats:
    return replace(block, header=[block.header[index]], columns=[cells]).numbers(0)
