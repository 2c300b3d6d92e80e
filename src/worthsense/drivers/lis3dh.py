"""The ST LIS3DH. Registers and bits are as in ST's lis3dh_reg.h."""

import time
from typing import ClassVar

from worthsense.drivers.fifo import FIRST_SAMPLE_S, FifoAccelerometer
from worthsense.drivers.i2c import Chip, I2cOptions

_WHO_AM_I, _CTRL1, _CTRL2, _CTRL3, _CTRL4, _CTRL5 = 0x0F, 0x20, 0x21, 0x22, 0x23, 0x24
_REFERENCE, _OUT, _FIFO_CTRL, _FIFO_SRC = 0x26, 0x28, 0x2E, 0x2F
_INT1_CFG, _INT1_SRC, _INT1_THS, _INT1_DURATION = 0x30, 0x31, 0x32, 0x33

_NEXT_REGISTER, _AXES, _RANGE_4_G = 0x80, 0x07, 0x10
_FIFO_ON, _STREAM, _OVERRUN = 0x40, 0x80, 0x40
_HIGH_PASS, _LATCH, _ANY_AXIS_HIGH, _ACTIVE = 0x01, 0x08, 0x2A, 0x40


class Lis3dh(FifoAccelerometer[I2cOptions]):
    model = "LIS3DH"
    addresses = (0x18, 0x19)
    rate_codes: ClassVar[dict[float, int]] = {1: 1, 10: 2, 25: 3, 50: 4, 100: 5, 200: 6}
    fifo_samples = 32
    count_type = "<i2"
    counts_per_g = 8000  # ten bits of 8 mg, at the top of sixteen
    power_register = _CTRL1

    @staticmethod
    def is_model(chip: Chip) -> bool:
        return chip.number(_WHO_AM_I) == 0x33

    def _stream(self, rate_code: int) -> None:
        self._chip.write(
            (_CTRL2, 0),
            (_CTRL4, _RANGE_4_G),
            (_CTRL5, _FIFO_ON),
            (_FIFO_CTRL, _STREAM),
            (_CTRL1, rate_code << 4 | _AXES),
        )

    def _drain(self) -> tuple[bytes, bool]:
        status = self._chip.number(_FIFO_SRC)
        full = bool(status & _OVERRUN)
        count = self.fifo_samples if full else status & 0x1F
        return self._samples(_OUT | _NEXT_REGISTER, count), full

    def _watch(self) -> None:
        self._chip.write(
            (_CTRL1, self.rate_codes[200] << 4 | _AXES),
            (_CTRL2, _HIGH_PASS),
            (_CTRL3, _ACTIVE),
            (_CTRL4, 0),
            (_CTRL5, _LATCH),
            (_INT1_THS, 4),  # 64 mg
            (_INT1_DURATION, 0),
        )
        time.sleep(FIRST_SAMPLE_S)
        # Reading it sets the filter to the present gravity.
        self._chip.number(_REFERENCE)
        self._chip.write((_CTRL1, self.rate_codes[10] << 4 | _AXES), (_INT1_CFG, _ANY_AXIS_HIGH))
        self._has_moved()

    def _has_moved(self) -> bool:
        return bool(self._chip.number(_INT1_SRC) & _ACTIVE)

    def _power_down(self) -> None:
        self._chip.write((_CTRL1, 0), (_INT1_CFG, 0), (_FIFO_CTRL, 0))
