"""An accelerometer behind a microcontroller that prints one line of numbers for each sample."""

import asyncio
import math
import re
from statistics import median
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from worthsense.drivers.base import OffEffect
from worthsense.drivers.decoder import Decoder, finite
from worthsense.drivers.device import Row
from worthsense.drivers.serial_device import SerialDriver, SerialOptions
from worthsense.modes import MAX_RATE_HZ, Mode
from worthsense.samples import GRAVITY_MPS2, NS_PER_S, Kind

_MPS2_PER_UNIT = {"mps2": 1.0, "g": GRAVITY_MPS2, "mg": GRAVITY_MPS2 / 1000}
# Spaces separate only where nothing else does, so that an empty field keeps its place.
_SEPARATOR = re.compile(rb" *[,;\t] *| +")
_ROWS_TO_JUDGE = 20


class CsvOptions(SerialOptions):
    columns: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt] = (0, 1, 2)
    unit: Literal["mps2", "g", "mg"] = "mps2"
    rate_hz: Annotated[float, Field(gt=0, le=MAX_RATE_HZ)] = 50.0
    rate_command: str = ""
    sleep_command: str = ""
    wake_command: str = ""
    # Many boards restart when their port is opened, and miss commands meanwhile.
    boot_s: Annotated[float, Field(ge=0, le=4)] = 2.0


def _likely_unit(rows: list[Row]) -> str:
    """The unit in which these numbers come nearest to gravity."""
    size = max(median(math.hypot(*row) for row in rows), 1e-9)
    return min(_MPS2_PER_UNIT, key=lambda u: abs(math.log(size * _MPS2_PER_UNIT[u] / GRAVITY_MPS2)))


class CsvDecoder(Decoder):
    # A line counts only if its beginning was seen.
    frame = re.compile(rb"[\r\n][^\r\n]{1,200}(?=[\r\n])")
    longest_bytes = 202

    def __init__(self, options: CsvOptions) -> None:
        super().__init__()
        self._options = options
        self._first_rows: list[Row] = []

    def decode(self, frame: bytes) -> list[Row]:
        fields = _SEPARATOR.split(frame[1:].strip(b" "))
        if len(fields) <= max(self._options.columns):
            raise ValueError("too few columns")
        # The Arduino plotter's form has a label in front of each number.
        row = tuple(finite(fields[column].rpartition(b":")[2]) for column in self._options.columns)
        if max(map(abs, row)) > 1e6:
            raise ValueError("not an acceleration")
        if len(self._first_rows) < _ROWS_TO_JUDGE:
            self._first_rows.append(row)
            unit = _likely_unit(self._first_rows)
            wrong = unit != self._options.unit
            self.notice = f"the numbers look like `unit: {unit}`; check it" if wrong else None
        return [tuple(value * _MPS2_PER_UNIT[self._options.unit] for value in row)]


class CsvLines(SerialDriver[CsvOptions]):
    kinds = frozenset({Kind.ACCELEROMETER})
    options_model = CsvOptions
    bauds = (115200, 9600)
    row_period_s = 0.2

    @classmethod
    def new_decoder(cls, options: CsvOptions) -> CsvDecoder:
        return CsvDecoder(options)

    @classmethod
    def options_for(cls, rows: list[Row]) -> dict[str, object]:
        return {"unit": _likely_unit(rows)}

    async def _open(self) -> None:
        await super()._open()
        self._opened_ns = self._now_ns()

    async def _start(self, mode: Mode) -> Mode:
        await self._wake()
        rates_hz = [self.options.rate_hz]
        if self.options.rate_command:
            rates_hz += range(1, math.ceil(self.options.rate_hz))
        rate_hz = self._nearest_rate_hz(mode, rates_hz)
        await self._command(self.options.rate_command.replace("{hz}", f"{rate_hz:g}"))
        return Mode.at(rate_hz)

    async def _power_up(self) -> None:
        await self._command(self.options.wake_command)

    async def _power_down(self) -> OffEffect:
        await self._command(self.options.sleep_command)
        return OffEffect.POWERED_DOWN if self.options.sleep_command else OffEffect.STOPPED_READING

    async def _command(self, line: str) -> None:
        if line:
            await asyncio.sleep(self.options.boot_s - (self._now_ns() - self._opened_ns) / NS_PER_S)
            self._link.send(f"{line}\n".encode())
