"""The TI INA219 and INA226, which measure the voltage across a shunt."""

import math
from typing import Annotated, ClassVar

from pydantic import Field, PositiveFloat

from worthsense.drivers.base import OffEffect
from worthsense.drivers.i2c import Chip, I2cDriver, I2cOptions
from worthsense.modes import Mode
from worthsense.samples import Kind

_CONFIG, _SHUNT, _MAKER, _DIE = 0x00, 0x01, 0xFE, 0xFF
_MODE_BITS = 0b111


class InaOptions(I2cOptions):
    shunt_ohm: PositiveFloat = 0.1
    period_s: Annotated[float, Field(ge=0.01, le=2)] = 0.28


class _Ina(I2cDriver[InaOptions]):
    """It reads the shunt and not the current register, which is zero once calibration is lost."""

    kinds = frozenset({Kind.METER})
    options_model = InaOptions
    addresses = (0x40, 0x41, 0x44, 0x45)
    found_on = True
    off_effect = OffEffect.POWERED_DOWN

    config: ClassVar[int]
    mv_per_count: ClassVar[float]
    full_scale_counts: ClassVar[int]

    async def _open(self) -> None:
        await super()._open()
        self._found_config = await self._blocking(self._chip.number, _CONFIG, 2)

    async def _start(self, mode: Mode) -> Mode:
        await self._configure(self.config)
        self._repeat(self._measure, self.options.period_s)
        return mode

    async def _stop(self) -> None:
        await self._configure(self.config & ~_MODE_BITS)

    async def _leave(self) -> None:
        # The software of a battery board may read the same chip.
        await self._configure(self._found_config)

    async def _configure(self, config: int) -> None:
        await self._blocking(lambda: self._chip.write((_CONFIG, config), size_bytes=2))

    async def _measure(self) -> None:
        counts = int.from_bytes(await self._blocking(self._chip.burst, _SHUNT, 2), signed=True)
        clipped = abs(counts) >= self.full_scale_counts
        self.notice = "the current is out of range; fit a smaller shunt" if clipped else None
        self._put([(math.nan if clipped else counts * self.mv_per_count / self.options.shunt_ohm,)])


class Ina219(_Ina):
    model = "INA219"
    # Linux's ina2xx.c has 0x399F (320 mV). This is that, with the shunt alone averaged 128 times.
    config = 0x39FD
    mv_per_count = 0.01
    full_scale_counts = 32000

    @staticmethod
    def is_model(chip: Chip) -> bool:
        # It has no identity register. Its top two bits are clear, and the INA226's are not.
        return 0 < chip.number(_CONFIG, 2) < 0x4000


class Ina226(_Ina):
    model = "INA226"
    # Linux's ina2xx.c has 0x4527. This is that, with the shunt alone averaged over 282 ms.
    config = 0x4B25
    mv_per_count = 0.0025
    full_scale_counts = 32767

    @staticmethod
    def is_model(chip: Chip) -> bool:
        return (chip.number(_MAKER, 2), chip.number(_DIE, 2) >> 4) == (0x5449, 0x226)
