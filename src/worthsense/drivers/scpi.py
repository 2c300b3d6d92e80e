"""Bench meters that speak SCPI, such as the 34401A and the Owon XDM1041."""

import math
import re
from typing import Annotated

from pydantic import Field, PositiveFloat

from worthsense.drivers.base import DeviceUnavailable, OffEffect
from worthsense.drivers.decoder import MeterDecoder, finite
from worthsense.drivers.device import Row
from worthsense.drivers.serial_device import SerialDriver, SerialOptions
from worthsense.modes import Mode
from worthsense.samples import Kind

# An overload reads 9.9e37 on the 34401A, and 1e9 on the Owon.
_OVERLOAD_A = 1e6
_ANSWER_S, _READING_S = 0.8, 3.0
_IDENTITY = re.compile(r"[A-Za-z][ -~]*,[ -~]*,[ -~]*")
_FUNCTION = re.compile(r"CURR|VOLT|RES|FREQ|PER|CAP|CONT|DIOD|TEMP")


class ScpiDecoder(MeterDecoder):
    """Tells replies apart by their look, so that one which comes late is not mistaken."""

    frame = re.compile(rb"[^\r\n]{1,120}[\r\n]")
    longest_bytes = 121

    def __init__(self) -> None:
        super().__init__()
        self.identity: str | None = None
        self.function: str | None = None

    def decode(self, frame: bytes) -> list[Row]:
        reply = frame.decode("ascii", "replace").strip().upper()
        if _IDENTITY.fullmatch(reply):
            self.identity = reply
            return []
        if _FUNCTION.match(reply.strip('"')):
            self.function = reply
            return []
        if not self.identity:
            raise ValueError("not a meter")
        try:
            current_a = finite(reply)
        except ValueError:
            current_a = math.inf  # some meters spell an overload out
        function = self.function or "CURR"
        return self.reading(
            round(current_a * 1000, 9),
            amperes="CURR" in function,
            live=True,
            in_range=abs(current_a) < _OVERLOAD_A,
            ac="AC" in function,
        )


class ScpiOptions(SerialOptions):
    # Only with this is the meter switched to current: on voltage leads that is a short circuit.
    range_ma: PositiveFloat | None = None
    period_s: Annotated[float, Field(ge=0.01, le=2)] = 0.25


class Scpi(SerialDriver[ScpiOptions]):
    kinds = frozenset({Kind.METER})
    options_model = ScpiOptions
    advice = "check the meter's RS-232 settings (8 bits, no parity) and that the cable is crossed"
    bauds = (9600, 115200)
    stop_bits = 2  # the 34401A needs two, and others take the second for a pause
    batched = False  # each reply is awaited
    row_period_s = 0.0
    greeting = b"\n*IDN?\n"
    _decoder: ScpiDecoder

    @classmethod
    def new_decoder(cls, options: ScpiOptions) -> ScpiDecoder:
        return ScpiDecoder()

    async def _start(self, mode: Mode) -> Mode:
        await self._wake()
        identity = await self._identify()
        if self.options.range_ma:
            self._link.send(f"CONF:CURR:DC {self.options.range_ma / 1000:g}\n".encode())
        self._query = "MEAS1?" if "OWON" in identity or "XDM" in identity else "READ?"
        await self._ask("FUNC?", _ANSWER_S)
        self._repeat(self._measure, self.options.period_s)
        return mode

    async def _identify(self) -> str:
        for baud in (self.options.baud,) if self.options.baud else self.bauds:
            self._link.set_baud(baud)
            self._decoder.identity, self._decoder.unread = None, b""
            self._link.send(b"\nSYST:REM\n")
            await self._ask("*IDN?", _ANSWER_S)
            if self._decoder.identity:
                return str(self._decoder.identity)
        self.check()
        raise DeviceUnavailable(f"{self.where}: no meter answers *IDN?; {self.advice}")

    async def _measure(self) -> None:
        # The dial may have been turned since the last reading.
        if self._decoder.function is None or await self._ask("FUNC?", _ANSWER_S):
            await self._ask(self._query, _READING_S)

    async def _ask(self, query: str, limit_s: float) -> bool:
        return await self._speaks_within(limit_s, f"{query}\n".encode())

    async def _power_down(self) -> OffEffect:
        await self._leave()
        return OffEffect.STOPPED_READING

    async def _leave(self) -> None:
        if self._decoder.identity:
            self._link.send(b"SYST:LOC\n")  # gives the front panel back
