"""WitMotion's serial accelerometers, in the classic format and that of the BLE 5.0 models."""

import asyncio
import re
import struct

from worthsense.drivers.base import OffEffect
from worthsense.drivers.decoder import Decoder
from worthsense.drivers.device import Row
from worthsense.drivers.serial_device import SerialDriver, SerialOptions
from worthsense.modes import Mode
from worthsense.samples import GRAVITY_MPS2, NS_PER_S, Kind, Samples

_MPS2_PER_COUNT = 16 * GRAVITY_MPS2 / 32768
_CLASSIC = rb"\x55[\x50-\x5a].{9}"
# It has no checksum, so the next header vouches for it. Some frames break off after four bytes.
_LONG = rb"\x55[\x61\x71](?!..\x55[\x61\x71]).{18}(?=\x55[\x61\x71])"

# Registers and codes are as in the maker's REG.h.
RATE_CODES = {1.0: 3, 2.0: 4, 5.0: 5, 10.0: 6, 20.0: 7, 50.0: 8, 100.0: 9, 200.0: 11}
_CONTENT, _RATE, _SLEEP, _KEY = 0x02, 0x03, 0x22, 0x69
_ACCELERATION_ONLY, _UNLOCK = 0x0002, 0xB588
_COMMAND_GAP_S = 0.1
# At the slowest rate that is used here, and at the default one.
_FIRST_FRAME_S, _NEXT_FRAME_S = 1.3, 0.4
_ENOUGH_TO_TIME_S, _TOO_SLOW = 1.0, 0.7


class WitMotionDecoder(Decoder):
    frame = re.compile(_CLASSIC + b"|" + _LONG, re.DOTALL)
    longest_bytes = 22
    _FORMATS = (re.compile(_CLASSIC, re.DOTALL), re.compile(_LONG, re.DOTALL))
    _last_length = 0

    def decode(self, frame: bytes) -> list[Row]:
        classic = len(frame) == 11
        if classic and sum(frame[:10]) % 256 != frame[10]:
            raise ValueError("wrong checksum")
        if len(frame) == self._last_length:
            # Two in a row settle the format. The other one could now match only by chance.
            self.frame = self._FORMATS[not classic]
        self._last_length = len(frame)
        if frame[1] not in (0x51, 0x61):
            return []
        return [tuple(count * _MPS2_PER_COUNT for count in struct.unpack_from("<3h", frame, 2))]


class WitMotion(SerialDriver[SerialOptions]):
    """Nothing is saved to flash. Sleep is a toggle, so it is sent only after a look at the line."""

    kinds = frozenset({Kind.ACCELEROMETER})
    bauds = (9600, 115200)
    row_period_s = 0.2
    _slept = False
    _rate_hz = 1.0

    @classmethod
    def new_decoder(cls, options: SerialOptions) -> WitMotionDecoder:
        return WitMotionDecoder()

    async def _start(self, mode: Mode) -> Mode:
        await self._wake()
        self._rate_hz = rate_hz = self._nearest_rate_hz(mode, list(RATE_CODES))
        await self._write(_CONTENT, _ACCELERATION_ONLY)  # or 9600 baud could not carry 50 Hz
        await self._write(_RATE, RATE_CODES[rate_hz])
        self._reads = 0
        return Mode.at(rate_hz)

    async def read(self, until_ns: int) -> Samples | None:
        samples = await super().read(until_ns)
        if samples:
            self._reads += 1
            span_s = int(samples.t_ns[-1] - samples.t_ns[0]) / NS_PER_S
            # The first read after a switch still has rows at the old rate.
            timed = self._reads > 1 and span_s > _ENOUGH_TO_TIME_S
            if timed and len(samples) / span_s < _TOO_SLOW * self._mode.rate_hz:
                self.notice = (
                    f"it sends less than {self._mode}; some models change their rate only after a "
                    "restart, so save the highest rate that you need with the maker's program"
                )
        return samples

    async def _power_up(self) -> None:
        # Newer firmware wakes on any byte, and the toggle would then send it back to sleep.
        if self._slept:
            await asyncio.sleep(_COMMAND_GAP_S)  # frames from before the sleep must not count
        listen_s = max(_NEXT_FRAME_S, _FIRST_FRAME_S / self._rate_hz)
        if not await self._speaks_within(listen_s, _command(_KEY, _UNLOCK)):
            self._link.send(_command(_SLEEP, 1))

    async def _power_down(self) -> OffEffect:
        if await self._speaks_within(_FIRST_FRAME_S):
            await self._write(_SLEEP, 1)
            self._slept = True
        return OffEffect.POWERED_DOWN

    async def _write(self, register: int, value: int) -> None:
        for command in (_command(_KEY, _UNLOCK), _command(register, value)):
            await asyncio.sleep(_COMMAND_GAP_S)
            self._link.send(command)


def _command(register: int, value: int) -> bytes:
    return struct.pack("<2sBH", b"\xff\xaa", register, value)
