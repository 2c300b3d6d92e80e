"""A CSV file's times, as numbers in any unit or as dates."""

import re
import time
from datetime import datetime

import numpy as np

from worthsense.errors import InputError
from worthsense.formats.sheets import Block
from worthsense.samples import NS_PER_S, Floats, Ints

NS_PER_UNIT = {"s": NS_PER_S, "ms": 10**6, "us": 10**3, "ns": 1}
_EPOCH_RANGE_S = (946_684_800, 4_102_444_800)  # the years 2000 to 2100
_MAX_NS = 2**62
_LOOKS_LIKE_DATE = re.compile(r".*(:|\d[-/]\d|\d\.\d+\.\d)")
_YEAR_FIRST = re.compile(r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)")
_DOTTED = re.compile(r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})")


class Timestamps:
    """Learns from the first block how the times are written, and then reads every block."""

    def __init__(
        self,
        first: Block,
        column: int,
        date_column: int | None,
        *,
        unit: str | None,
        pattern: str | None,
        has_acceleration: bool,
    ) -> None:
        self._column, self._date_column, self._pattern = column, date_column, pattern
        self._unit = None
        self.utc_offset_s: int | None = None  # stays None unless the times are wall times
        if pattern or _LOOKS_LIKE_DATE.match(first.columns[column][0]):
            start = self._moment(first, 0)
            offset = (start if start.tzinfo else start.astimezone()).utcoffset()
            self.utc_offset_s = round(offset.total_seconds()) if offset else 0
            return
        numbers = self._numbers(first)
        self._unit = unit or _guess_unit(numbers, has_acceleration, first)
        if _is_epoch(numbers[0], self._unit):
            start_s = numbers[0] * NS_PER_UNIT[self._unit] / NS_PER_S
            self.utc_offset_s = time.localtime(start_s).tm_gmtoff

    def read_ns(self, block: Block) -> Ints:
        if self._unit is None:
            seconds = np.array(
                [self._moment(block, r).timestamp() for r in range(len(block.lines))]
            )
            numbers, ns_per_unit = seconds, NS_PER_S
        else:
            numbers, ns_per_unit = self._numbers(block), NS_PER_UNIT[self._unit]
        block.refuse(
            np.abs(numbers) > _MAX_NS / ns_per_unit, self._column, "is out of range for a time"
        )
        # A double holds a date to about a microsecond; finer digits would be noise.
        whole = np.floor(numbers)
        fraction_ns = np.round((numbers - whole) * ns_per_unit, -3)
        t_ns: Ints = whole.astype(np.int64) * ns_per_unit + fraction_ns.astype(np.int64)
        return (t_ns + 500) // 1000 * 1000

    def _numbers(self, block: Block) -> Floats:
        numbers = block.numbers(self._column)
        block.refuse(np.isnan(numbers), self._column, "is no time")
        return numbers

    def _moment(self, block: Block, row: int) -> datetime:
        text = block.columns[self._column][row].strip()
        if self._date_column is not None:
            text = f"{block.columns[self._date_column][row].strip()} {text}"
        try:
            if self._pattern:
                return datetime.strptime(text, self._pattern)
            if date := _YEAR_FIRST.match(text) or _DOTTED.match(text):
                clock = re.sub(r"^[ T]+(\d:)", r" 0\1", text[date.end() :].upper())
                text = f"{date['year']}-{date['month']:0>2}-{date['day']:0>2}{clock}"
            return datetime.fromisoformat(
                text.removesuffix("UTC").strip() + "Z" * text.endswith("UTC")
            )
        except ValueError:
            cause = (
                "does not fit --time-format"
                if self._pattern
                else "is no ISO date and time; say how it is written, "
                "as in --time-format '%d/%m/%Y %H:%M:%S.%f'"
            )
            raise block.error(row, self._column, cause) from None


def _is_epoch(number: float, unit: str) -> bool:
    return _EPOCH_RANGE_S[0] < number * NS_PER_UNIT[unit] / NS_PER_S < _EPOCH_RANGE_S[1]


def _guess_unit(numbers: Floats, has_acceleration: bool, block: Block) -> str:
    """Units lie a factor of 1000 apart, so only one gives a likely date or a likely rate."""
    # Over several rows, since clocks can be coarse and rows can come in bursts.
    stride = max(min(200, len(numbers) // 10), len(numbers) // len(np.unique(numbers)))
    rises = numbers[stride:] - numbers[:-stride]
    interval = float(np.median(rises)) / stride if len(rises) else 0.0
    seconds = {unit: interval * ns / NS_PER_S for unit, ns in NS_PER_UNIT.items()}
    for unit in NS_PER_UNIT:
        if _is_epoch(numbers[0], unit) and (seconds[unit] < 10 or not has_acceleration):
            return unit
    likely = [unit for unit in NS_PER_UNIT if 1 / 900 < seconds[unit] < 0.9]
    if has_acceleration and likely:
        return likely[0]
    if interval <= 0 or (not has_acceleration and interval < 100):
        return "s"
    raise InputError(
        f"{block.path}: the times rise by about {interval:.3g} a row, in an unclear unit; "
        "give --time-unit, or --rate-hz if they only count rows"
    )
