"""CSV as people save it: any usual separator, title lines, empty rows and stray spaces."""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np

from worthsense.errors import InputError
from worthsense.samples import Bools, Floats

MAX_TITLE_LINES = 50
MAX_LINE_CHARS = 2**20
# Sensor readings pack to between a third and a twentieth. Small files may pack as they like.
MAX_PACKING_RATIO, SMALL_BYTES = 100, 4 * 2**20
_BLOCK_CELLS = 200_000
# The comma is tried last, as it may be a decimal comma.
_SEPARATORS = "\t;|,"
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "null", "none", "-"})
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]+$)")


@contextmanager
def open_text(path: Path) -> Iterator[Iterator[str]]:
    """The lines of a UTF-8 file, which may be gzipped."""

    def lines(stream: TextIO) -> Iterator[str]:
        for line in iter(partial(stream.readline, MAX_LINE_CHARS), ""):
            if len(line) == MAX_LINE_CHARS:
                raise InputError(f"{path}: a line is over the limit of {MAX_LINE_CHARS} characters")
            yield line

    def bounded(unpacked: Iterator[str], packed: BinaryIO) -> Iterator[str]:
        chars, allowed = 0, SMALL_BYTES
        for line in unpacked:
            chars += len(line)
            if chars > allowed and chars > (allowed := MAX_PACKING_RATIO * packed.tell()):
                raise InputError(
                    f"{path}: unpacks to over the limit of {MAX_PACKING_RATIO} times its size; "
                    "if you trust it, unpack it first"
                )
            yield line

    is_packed = path.suffix.lower() == ".gz"
    try:
        with (
            path.open("rb") as raw,
            io.TextIOWrapper(
                gzip.GzipFile(fileobj=raw) if is_packed else raw, "utf-8-sig", newline=""
            ) as stream,
        ):
            yield bounded(lines(stream), raw) if is_packed else lines(stream)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path}: the gzip file is cut off or damaged") from error
    except csv.Error as error:
        raise InputError(f"{path}: not readable as CSV: {error}") from error


def plain_name(header: str) -> str:
    """A column's name without its case and punctuation: `Current (mA)` is `current_ma`."""
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


@lru_cache(maxsize=4096)
def cell_text(cell: str) -> str:
    """A cell's text, without stray spaces or the quote that `sheet_writer` guards it with."""
    text = unicodedata.normalize("NFC", cell.strip())
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a sheet, by column."""

    path: Path
    header: Sequence[str]
    separator: str
    lines: Sequence[int]
    columns: Sequence[Sequence[str]]

    def error(self, row: int, column: int, cause: str) -> InputError:
        cell = self.columns[column][row].strip()[:40]
        return InputError(
            f"{self.path}: line {self.lines[row]}, column '{self.header[column]}': '{cell}' {cause}"
        )

    def refuse(self, bad: Bools, column: int, cause: str) -> None:
        """Raises the error for the first bad row, if there is one."""
        if bad.any():
            raise self.error(int(bad.argmax()), column, cause)

    def texts(self, column: int) -> list[str]:
        return list(map(cell_text, self.columns[column]))

    def is_text(self, column: int) -> bool:
        """Whether a column has words, and not one number."""
        cells = {cell.strip().lower() for cell in self.columns[column]} - _NO_VALUE - {"nan"}
        return bool(cells) and not any(map(_NUMBER.fullmatch, cells))

    def numbers(self, column: int) -> Floats:
        """A column of numbers with decimal points or commas; NaN where a cell is empty."""
        try:
            numbers = np.array(self.columns[column], dtype=np.float64)
        except ValueError:
            numbers = np.array([self._number(row, column) for row in range(len(self.lines))])
        self.refuse(np.isinf(numbers), column, "is not a finite number")
        return numbers

    def _number(self, row: int, column: int) -> float:
        text = self.columns[column][row].strip()
        if text.lower() in _NO_VALUE:
            return np.nan
        if self.separator == "," and _MAYBE_THOUSANDS.fullmatch(text):
            raise self.error(row, column, "may hold a decimal or a thousands comma; use a point")
        try:
            return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            raise self.error(row, column, "is not a number") from None


def _splits(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Each line's number, with each separator and the cells that it gives."""
    for number, line in enumerate(lines, start=1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            yield number, separator, [cell_text(cell) for cell in cells]


class Sheet:
    """The rows under the first line that `is_header` accepts, given its plain names.

    With `header_optional`, that line is the first row instead if it holds a number, and the
    columns are then named 1, 2, 3 and so on.
    """

    def __init__(
        self,
        path: Path,
        lines: Iterator[str],
        is_header: Callable[[list[str]], bool],
        wanted: str,
        header_optional: bool,
    ) -> None:
        self.path = path
        top = list(islice(lines, MAX_TITLE_LINES + 1))
        if not "".join(top).strip():
            raise InputError(f"{path}: the file is empty")
        found = next(
            (each for each in _splits(top) if is_header([*map(plain_name, each[2])])), None
        )
        if found is None:
            raise InputError(f"{path}: found no header with {wanted}")
        self._header_line, self._separator, self.header = found
        if header_optional and any(map(_NUMBER.fullmatch, self.header)):
            self.header = [str(column + 1) for column in range(len(self.header))]
            self._header_line -= 1
        while not self.header[-1]:
            self.header.pop()
        self.names = [plain_name(cell) for cell in self.header]
        self._rest = chain(top[self._header_line :], lines)

    def blocks(self) -> Iterator[Block]:
        """The rows a block at a time, so that memory does not grow with the file."""
        size, done = _BLOCK_CELLS // len(self.header) + 1, self._header_line
        while plain := self._plain_columns(texts := list(islice(self._rest, size))):
            numbers = range(done + 1, done + 1 + len(texts))
            yield Block(self.path, self.header, self._separator, numbers, plain)
            done += len(texts)
        rows = self._rows(chain(texts, self._rest), done)
        while block := list(islice(rows, size)):
            lines, cells = zip(*block, strict=True)
            columns = list(zip(*cells, strict=False))
            yield Block(self.path, self.header, self._separator, lines, columns)

    def _plain_columns(self, lines: list[str]) -> list[list[str]] | None:
        """Most files have no quotes and no odd rows, and splitting them in bulk is far quicker."""
        width, separator = len(self.header), self._separator
        text = "".join(lines).replace("\r\n", "\n").removesuffix("\n")
        if (
            '"' in text
            or "\r" in text
            or {*map(str.count, lines, repeat(separator))} != {width - 1}
        ):
            return None
        cells = text.replace("\n", separator).split(separator)
        columns = [cells[column::width] for column in range(width)]
        return columns if all(map(str.strip, columns[0])) else None

    def _rows(self, lines: Iterator[str], done: int) -> Iterator[tuple[int, list[str]]]:
        width, found = len(self.header), done > self._header_line
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        for cells in reader:
            if not "".join(cells).strip():
                continue
            line = done + reader.line_num
            if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                hint = "is the file cut off?" if len(cells) < width else "is a comma unquoted?"
                raise InputError(
                    f"{self.path}: line {line} has {len(cells)} cells, not {width}; {hint}"
                )
            found = True
            yield line, cells
        if not found:
            raise InputError(f"{self.path}: there are no rows under the header")


@contextmanager
def open_sheet(
    path: Path,
    is_header: Callable[[list[str]], bool],
    wanted: str,
    *,
    header_optional: bool = False,
) -> Iterator[Sheet]:
    with open_text(path) as lines:
        yield Sheet(path, lines, is_header, wanted, header_optional)


@lru_cache(maxsize=4096, typed=True)
def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


@contextmanager
def sheet_writer(path: Path, header: Iterable[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """A function that writes a row. Text that a spreadsheet would run as a formula stays text."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")

        def write(row: Iterable[object]) -> None:
            writer.writerow(map(_guarded, row))

        write(header)
        yield write
