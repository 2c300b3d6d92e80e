"""The simulated device's power side: the current that its sensors draw, and its battery."""

import numpy as np

from worthsense.currents import Currents
from worthsense.modes import OFF, Mode
from worthsense.samples import NS_PER_S, Floats, Ints, Samples, to_ns

_METER_PERIOD_NS = to_ns(0.5)
_METER_NOISE = 0.01
_HOUR_NS = 3600 * NS_PER_S


class Board:
    """Follows the modes that the simulated sensors are in."""

    def __init__(self, currents: Currents) -> None:
        self.currents = currents
        self._modes: dict[str, Mode] = {}
        self._since_ns, self._drawn_mah = 0, 0.0
        self._before_ma = self.current_ma = currents.sleep_ma
        # When each sensor last woke, and the charge that took.
        self._wake_ups: dict[str, tuple[int, float]] = {}

    def switch(self, sensor: str, mode: Mode, now_ns: int) -> None:
        if now_ns > self._since_ns:
            self._drawn_mah, self._before_ma = self.drawn_mah(now_ns), self.current_ma
            self._since_ns = now_ns
        if self._modes.get(sensor, OFF) == OFF != mode:
            self._drawn_mah += (wake_mas := self.currents.wake_mas(sensor)) * NS_PER_S / _HOUR_NS
            if wake_mas:
                self._wake_ups[sensor] = (now_ns, wake_mas)
        self._modes[sensor] = mode
        self.current_ma = self.currents.running_ma(self._modes)

    def drawn_mah(self, until_ns: int) -> float:
        return self._drawn_mah + self.current_ma * (until_ns - self._since_ns) / _HOUR_NS

    def currents_ma(self, t_ns: Ints) -> Floats:
        """Exact back to the last switch but one, which is enough for a meter read every step."""
        currents_ma = np.where(t_ns < self._since_ns, self._before_ma, self.current_ma)
        for woke_ns, wake_mas in self._wake_ups.values():
            waking = (woke_ns <= t_ns) & (t_ns < woke_ns + _METER_PERIOD_NS)
            currents_ma = currents_ma + waking * wake_mas * NS_PER_S / _METER_PERIOD_NS
        return currents_ma


class Meter:
    def __init__(self, board: Board, seed: int, start_ns: int) -> None:
        self._board, self._rng, self._next_ns = board, np.random.default_rng(seed), start_ns

    def read(self, until_ns: int) -> Samples:
        t_ns = np.arange(self._next_ns, until_ns, _METER_PERIOD_NS)
        self._next_ns += len(t_ns) * _METER_PERIOD_NS
        noise = self._rng.normal(1, _METER_NOISE, len(t_ns))
        return Samples(t_ns, (self._board.currents_ma(t_ns) * noise)[:, None])


class Battery:
    """Starts full, drains by what the board draws, and charges in about three hours."""

    def __init__(self, board: Board, capacity_mah: float, start_ns: int) -> None:
        self._board, self._capacity_mah = board, capacity_mah
        self._level, self._read_ns, self._drawn_mah = 1.0, start_ns, board.drawn_mah(start_ns)

    def read(self, until_ns: int, *, charging: bool) -> Samples:
        drawn_mah = self._board.drawn_mah(until_ns)
        if charging:
            self._level = min(1.0, self._level + (until_ns - self._read_ns) / (3 * _HOUR_NS))
        else:
            self._level = max(0.0, self._level - (drawn_mah - self._drawn_mah) / self._capacity_mah)
        self._read_ns, self._drawn_mah = until_ns, drawn_mah
        power_mw = self._board.current_ma * self._board.currents.profile.supply_v
        return Samples(np.array([until_ns - 1]), np.array([[self._level, charging, power_mw]]))
