"""An accelerometer behind a microcontroller that prints one line of numbers for each sample."""

import asyncio
import math
import re
from collections import deque
from statistics import median
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat

from worthsense.drivers.base import OffEffect
from worthsense.drivers.decoder import Decoder, finite
from worthsense.drivers.device import Row
from worthsense.drivers.serial_device import SerialDriver, SerialOptions
from worthsense.modes import MAX_RATE_HZ, Mode
from worthsense.samples import GRAVITY_MPS2, NS_PER_S, Kind

_MPS2_PER_UNIT = {"mps2": 1.0, "g": GRAVITY_MPS2, "mg": GRAVITY_MPS2 / 1000}
# Spaces separate only where nothing else does, so that an empty field keeps its place.
_SEPARATOR = re.compile(rb"\s*[,;]\s*| *\t *| +")
_LABEL = re.compile(rb"[A-Za-z_]\w* ?[:=] *")
_DECIMAL_COMMA = re.compile(rb"(?<=\d),(?=\d)")
_ROWS_TO_JUDGE = 20
# Whatever a person does, most samples lie within this factor of gravity.
_GRAVITY_FACTOR = 3.0


class CsvOptions(SerialOptions):
    columns: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt] | None = None
    # Without it, the unit is the one in which the first samples come near to gravity.
    unit: Literal["mps2", "g", "mg"] | None = None
    # For a sketch that prints the chip's raw counts.
    counts_per_g: PositiveFloat | None = None
    rate_hz: Annotated[float, Field(gt=0, le=MAX_RATE_HZ)] = 50.0
    rate_command: str = ""
    sleep_command: str = ""
    wake_command: str = ""
    # Many boards restart when their port is opened, and miss commands meanwhile.
    boot_s: Annotated[float, Field(ge=0, le=4)] = 2.0


class CsvDecoder(Decoder):
    # A line counts only if its beginning was seen.
    frame = re.compile(rb"[\r\n][^\r\n]{1,200}(?=[\r\n])")
    longest_bytes = 202

    def __init__(self, options: CsvOptions) -> None:
        super().__init__()
        self._columns = options.columns
        self._scales = (
            [_MPS2_PER_UNIT[options.unit]] if options.unit else [*_MPS2_PER_UNIT.values()]
        )
        if options.counts_per_g:
            self._scales = [GRAVITY_MPS2 / options.counts_per_g]
        self._scale = 0.0
        self._sizes: deque[float] = deque(maxlen=_ROWS_TO_JUDGE)

    def decode(self, frame: bytes) -> list[Row]:
        # The Arduino plotter's form has a label in front of each number.
        line = _LABEL.sub(b"", frame[1:].strip(b" ").rstrip(b",;\t"))
        if b";" in line or b"\t" in line:
            line = _DECIMAL_COMMA.sub(b".", line)
        fields = _SEPARATOR.split(line)
        columns = self._columns or (0, 1, 2)
        if len(fields) <= max(columns):
            raise ValueError("too few columns")
        x, y, z = (finite(fields[column]) for column in columns)
        if max(abs(x), abs(y), abs(z)) > 1e9:
            raise ValueError("not an acceleration")
        if len(fields) > 3 and not self._columns:
            self.notice = "its lines hold more than x, y and z; set `columns`, such as [1, 2, 3]"
            return []
        if len(self._sizes) < _ROWS_TO_JUDGE or not self._scale:
            self._judge(math.hypot(x, y, z))
        return [(x * self._scale, y * self._scale, z * self._scale)] if self._scale else []

    def _judge(self, size: float) -> None:
        self._sizes.append(size)
        size_g = median(self._sizes) / GRAVITY_MPS2
        fitting = (s for s in self._scales if 1 / _GRAVITY_FACTOR < size_g * s < _GRAVITY_FACTOR)
        self._scale = next(fitting, 0.0)
        advice = "check `unit`, `counts_per_g` and `columns`"
        self.notice = None if self._scale else f"its numbers do not add up to gravity; {advice}"


class CsvLines(SerialDriver[CsvOptions]):
    kinds = frozenset({Kind.ACCELEROMETER})
    options_model = CsvOptions
    bauds = (115200, 9600)
    row_period_s = 0.2

    @classmethod
    def new_decoder(cls, options: CsvOptions) -> CsvDecoder:
        return CsvDecoder(options)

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
