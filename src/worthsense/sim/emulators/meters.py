"""Multimeters in series with the rig's supply."""

from collections import deque
from typing import ClassVar

from worthsense.samples import Kind
from worthsense.sim.emulators.port import SerialEmulator

_SEGMENTS = dict(zip("0123456789 L", bytes.fromhex("7d055b1f273e7e157f3f0068"), strict=True))


class Multimeter(SerialEmulator):
    kind = Kind.METER
    on_volts = False

    def __init__(self) -> None:
        # Readings that are given first, in place of the rig's current.
        self.script_ma: deque[float] = deque()

    def reading_ma(self) -> float:
        return self.script_ma.popleft() if self.script_ma else self.rig.measure_ma()


class Ut61e(Multimeter):
    driver, baud, rate_hz = "ut61e", 19200, 2.0
    # The most mA, the range's character and the function's.
    _RANGES = ((0.22, "0", "="), (2.2, "1", "="), (22, "0", "?"), (220, "1", "?"))

    def burst(self) -> bytes:
        current_ma = self.reading_ma()
        fitting = [each for each in self._RANGES if abs(current_ma) < each[0]]
        most_ma, span, function = (fitting or self._RANGES[-1:])[0]
        counts = round(abs(current_ma) / most_ma * 22_000) if fitting else 22_580
        status = 4 * (current_ma < 0) + (not fitting)
        text = f"{span}{counts:05}{';' if self.on_volts else function}{status}00:0\r\n"
        # A port set to eight bits sees the odd parity bit too.
        return bytes(byte | (byte.bit_count() + 1) % 2 << 7 for byte in text.encode())


class Fs9721(Multimeter):
    driver, baud, rate_hz = "fs9721", 2400, 2.2

    def burst(self) -> bytes:
        current_ma = self.reading_ma()
        micro = abs(current_ma) < 1
        shown = abs(current_ma) * (1000 if micro else 1)
        decimals = 2 if shown < 40 else 1 if shown < 400 else 0
        digits = f"{round(shown * 10**decimals):04}" if abs(current_ma) < 400 else " 0L "
        nibbles = [0b0111]
        for place, digit in enumerate(digits):
            mark = current_ma < 0 if place == 0 else place == 4 - decimals
            nibbles += divmod(_SEGMENTS[digit] | mark << 7, 16)
        nibbles += [8 * micro, 8 * (not micro), 0, 4 if self.on_volts else 8, 0]
        return bytes(place << 4 | nibble for place, nibble in enumerate(nibbles, 1))


class Hp34401a(Multimeter):
    """It measures only in remote mode, in which its front panel is locked."""

    driver, rate_hz = "scpi", 0.0
    identity: ClassVar[str] = "HEWLETT-PACKARD,34401A,0,11-5-2"
    query: ClassVar[str] = "READ?"
    functions: ClassVar[tuple[str, str]] = ('"CURR"', '"VOLT"')
    overload_a: ClassVar[float] = 9.9e37
    remote = False
    range_ma = 3000.0
    _line = b""

    def burst(self) -> bytes:
        return b""

    def hear(self, data: bytes) -> bytes:
        *lines, self._line = (self._line + data).split(b"\n")
        answers = (self._obey(line.decode("ascii", "replace").strip()) for line in lines)
        return "".join(f"{answer}\r\n" for answer in answers if answer).encode()

    def _obey(self, command: str) -> str | None:
        if command in ("SYST:REM", "SYST:LOC"):
            self.remote = command == "SYST:REM"
        elif command.startswith("CONF:CURR:DC "):
            self.on_volts, self.range_ma = False, 1000 * float(command.split()[1])
        elif command == self.query and self.remote:
            current_ma = self.reading_ma()
            over = abs(current_ma) > 1.2 * self.range_ma
            return f"{self.overload_a if over else current_ma / 1000:+.8E}"
        return {"*IDN?": self.identity, "FUNC?": self.functions[self.on_volts]}.get(command)


class OwonXdm1041(Hp34401a):
    baud = 115200
    identity, query = "OWON,XDM1041,2212345,V3.7.2,3", "MEAS1?"
    functions, overload_a = ('"CURR"', '"VOLT"'), 1e9
