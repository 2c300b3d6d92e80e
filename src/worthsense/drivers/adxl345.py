"""The Analog Devices ADXL345. Registers are as in its datasheet and Linux's adxl34x.c."""

import time
from typing import ClassVar

from worthsense.drivers.fifo import FIRST_SAMPLE_S, FifoAccelerometer
from worthsense.drivers.i2c import Chip, I2cOptions

_DEVID, _THRESH_ACT, _ACT_INACT_CTL, _BW_RATE, _POWER_CTL = 0x00, 0x24, 0x27, 0x2C, 0x2D
_INT_ENABLE, _INT_SOURCE, _DATA_FORMAT, _DATA = 0x2E, 0x30, 0x31, 0x32
_FIFO_CTL, _FIFO_STATUS = 0x38, 0x39

_MEASURE, _LOW_POWER, _FULL_RESOLUTION_16_G = 0x08, 0x10, 0x0B
_STREAM, _ACTIVITY = 0x80, 0x10
# Samples are compared with the one at the start of detection (datasheet, "ACT AC/DC" bit).
_AC_COUPLED_AXES = 0xF0


class Adxl345(FifoAccelerometer[I2cOptions]):
    model = "ADXL345"
    addresses = (0x53, 0x1D)
    rate_codes: ClassVar[dict[float, int]] = {12.5: 7, 25: 8, 50: 9, 100: 10, 200: 11}
    fifo_samples = 32
    count_type = "<i2"
    counts_per_g = 256
    power_register = _POWER_CTL

    @staticmethod
    def is_model(chip: Chip) -> bool:
        return chip.number(_DEVID) == 0xE5

    def _stream(self, rate_code: int) -> None:
        self._chip.write(
            (_DATA_FORMAT, _FULL_RESOLUTION_16_G),
            (_BW_RATE, _LOW_POWER | rate_code),
            (_FIFO_CTL, _STREAM),
            (_POWER_CTL, _MEASURE),
        )

    def _drain(self) -> tuple[bytes, bool]:
        count = self._chip.number(_FIFO_STATUS) & 0x3F
        # The FIFO moves on only when a read of the data registers ends (Linux's adxl34x.c).
        return self._samples(_DATA, count), count >= self.fifo_samples

    def _watch(self) -> None:
        self._chip.write(
            (_INT_ENABLE, 0),
            (_BW_RATE, self.rate_codes[200]),
            (_THRESH_ACT, 1),  # 62.5 mg
            (_ACT_INACT_CTL, _AC_COUPLED_AXES),
            (_POWER_CTL, _MEASURE),
        )
        time.sleep(FIRST_SAMPLE_S)
        # Not in low power, which is too noisy for this threshold.
        self._chip.write((_INT_ENABLE, _ACTIVITY), (_BW_RATE, self.rate_codes[12.5]))
        self._has_moved()

    def _has_moved(self) -> bool:
        return bool(self._chip.number(_INT_SOURCE) & _ACTIVITY)

    def _power_down(self) -> None:
        self._chip.write((_POWER_CTL, 0), (_INT_ENABLE, 0), (_FIFO_CTL, 0))
