"""What I2C accelerometers share: a FIFO that is emptied in batches, and a latched motion flag."""

from abc import abstractmethod
from typing import ClassVar, TypeVar

import numpy as np

from worthsense.drivers.base import DeviceLost, OffEffect
from worthsense.drivers.i2c import I2cDriver, I2cOptions
from worthsense.modes import WAKE_ON_MOTION, Mode
from worthsense.samples import GRAVITY_MPS2, Kind, Samples

SAMPLE_BYTES = 6
# A motion detector needs a first sample to compare with. At the top rate, it has one by then.
FIRST_SAMPLE_S = 0.02
# The rest of the FIFO is the margin for a host that wakes late.
_FILL_SHARE = 0.6

_Options = TypeVar("_Options", bound=I2cOptions)


class FifoAccelerometer(I2cDriver[_Options]):
    """The abstract methods block, and run in the driver's thread."""

    kinds = frozenset({Kind.ACCELEROMETER})
    off_effect = OffEffect.POWERED_DOWN

    # What selects each rate.
    rate_codes: ClassVar[dict[float, int]]
    fifo_samples: ClassVar[int]
    count_type: ClassVar[str]
    counts_per_g: ClassVar[float]
    # It changes when the chip loses its power for a moment.
    power_register: ClassVar[int]

    @abstractmethod
    def _stream(self, rate_code: int) -> None:
        """Starts to fill an empty FIFO."""

    @abstractmethod
    def _drain(self) -> tuple[bytes, bool]:
        """The samples in the FIFO, and whether it has overflowed."""

    @abstractmethod
    def _watch(self) -> None:
        """Starts to detect motion, relative to the present position."""

    @abstractmethod
    def _has_moved(self) -> bool:
        """Reads and clears the flag."""

    @abstractmethod
    def _power_down(self) -> None: ...

    async def _open(self) -> None:
        await super()._open()
        await self._stop()

    async def _stop(self) -> None:
        await self._blocking(self._power_down)

    async def _start(self, mode: Mode) -> Mode:
        await self._stop()
        if mode == WAKE_ON_MOTION:
            await self._blocking(self._watch)
            self._power = await self._blocking(self._chip.number, self.power_register)
            return mode
        self._rate_hz = rate_hz = self._nearest_rate_hz(mode, list(self.rate_codes))
        await self._blocking(self._stream, self.rate_codes[rate_hz])
        self._poll(self._fetch, _FILL_SHARE * self.fifo_samples / rate_hz)
        return Mode.at(rate_hz)

    async def _collect(self) -> None:
        if self._mode == WAKE_ON_MOTION:
            moved = await self._blocking(self._take_flag)
            self._batches.append(Samples.empty(Kind.ACCELEROMETER, moved))
        else:
            await self._blocking(self._fetch)

    def _fetch(self) -> None:
        data, overflowed = self._drain()
        self.bad_frames += overflowed
        if data:
            counts = np.frombuffer(data, self.count_type).reshape(-1, 3)
            self._put(counts * (GRAVITY_MPS2 / self.counts_per_g), 1 / self._rate_hz)

    def _samples(self, register: int, count: int) -> bytes:
        """Each in a read of its own."""
        return b"".join(self._chip.burst(register, SAMPLE_BYTES) for _ in range(count))

    def _take_flag(self) -> bool:
        if self._chip.number(self.power_register) != self._power:
            raise DeviceLost(f"{self.where}: the chip has restarted; check its supply")
        if moved := self._has_moved():
            self._watch()  # or a new resting position would count as motion for ever
        return moved
