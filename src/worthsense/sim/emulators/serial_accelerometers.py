"""Accelerometers on a serial port."""

import re
import struct

from worthsense.samples import GRAVITY_MPS2
from worthsense.sim.emulators.port import SerialEmulator
from worthsense.sim.emulators.rig import Accelerometer

_RATES_HZ = {3: 1, 4: 2, 5: 5, 6: 10, 7: 20, 8: 50, 9: 100, 11: 200}


class WitMotion(SerialEmulator, Accelerometer):
    """Registers are locked until the key is sent, and sleep is a toggle."""

    driver, rate_hz = "witmotion", 10.0

    def __init__(self, *, wakes_on_any_byte: bool = False) -> None:
        self._wakes_on_any_byte = wakes_on_any_byte
        self._awake, self._unlocked, self._content = True, False, 0b1110

    @property
    def awake(self) -> bool:
        return self._awake

    @property
    def current_ma(self) -> float:
        return 25.0 if self._awake else 0.1

    def burst(self) -> bytes:
        counts = [round(each / GRAVITY_MPS2 * 2048) for each in self.acceleration_mps2]
        frames = (
            struct.pack("<BB4h", 0x55, 0x50 + kind, *(counts if kind == 1 else [77] * 3), 2500)
            for kind in range(4)
            if self._content >> kind & 1
        )
        return b"".join(frame + bytes([sum(frame) % 256]) for frame in frames)

    def hear(self, data: bytes) -> bytes:
        self._awake |= self._wakes_on_any_byte
        for command in re.findall(rb"\xff\xaa(...)", data, re.DOTALL):
            register, value = struct.unpack("<BH", command)
            if register == 0x69:
                self._unlocked = value == 0xB588
            elif register == 0x22:
                self._awake = not self._awake
            elif self._unlocked and self._awake and register == 0x02:
                self._content = value
            elif self._unlocked and self._awake and register == 0x03:
                self.rate_hz = _RATES_HZ[value]
        return b""


class Arduino(SerialEmulator, Accelerometer):
    """A sketch that prints g, and knows the lines `sleep`, `wake` and `rate N`."""

    driver, baud, rate_hz = "csv_lines", 115200, 50.0
    _awake = True

    @property
    def options(self) -> dict[str, object]:
        commands = {"sleep_command": "sleep", "wake_command": "wake", "rate_command": "rate {hz}"}
        return super().options | commands | {"boot_s": 0}

    @property
    def awake(self) -> bool:
        return self._awake

    @property
    def current_ma(self) -> float:
        return 10 + self.rate_hz / 5 if self._awake else 0.0

    def burst(self) -> bytes:
        numbers = (f"{each / GRAVITY_MPS2:.3f}" for each in self.acceleration_mps2)
        return f"{','.join(numbers)}\r\n".encode()

    def hear(self, data: bytes) -> bytes:
        for line in data.splitlines():
            if line in (b"sleep", b"wake"):
                self._awake = line == b"wake"
            elif line.startswith(b"rate "):
                self.rate_hz = float(line[5:])
        return b""
