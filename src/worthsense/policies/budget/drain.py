"""How fast the battery really drains, learned from its gauge by a Kalman filter.

The level falls by `load + scale * current` an hour. `scale` starts as one over the stated capacity
and finds a weak battery; `load` starts at nothing and finds all that the forecast leaves out, such
as a laptop's screen.
"""

import numpy as np

from worthsense.samples import Floats

_GUESSED_MAH = 3000.0
# Gauges report whole per cents, and readings within a few minutes share their rounding.
_GAUGE_SD, _GAUGE_REPEATS_H = 0.005, 0.1
# Chance in the drain over an hour, as a share of it.
_DRAIN_SD = 0.05
# How far `load` and `scale` wander in an hour, as shares of themselves. A load may also appear.
_LOAD_WANDER, _SCALE_WANDER, _NEW_LOAD = 0.1, 0.003, 0.01
# A reading this many deviations off means that the load has changed, or the gauge has jumped.
_SURPRISE, _SURPRISE_BUILDS_H = 3, 0.25


class Drain:
    def __init__(self, capacity_mah: float | None, typical_ma: float) -> None:
        scale = 1 / (capacity_mah or _GUESSED_MAH)
        doubt = 0.2 if capacity_mah else 1.0
        self.mean: Floats = np.array([1.0, 0.0, scale])  # level, load, scale
        self.covariance: Floats = np.diag(
            np.square([1, 2 * doubt * scale * typical_ma, doubt * scale])
        )
        self._least_scale = scale / 100

    @property
    def level_share(self) -> float:
        return float(self.mean[0])

    def per_hour(self, current_ma: Floats) -> Floats:
        rates: Floats = self.mean[1] + self.mean[2] * current_ma
        return rates.clip(1e-9)

    def level_after(self, hours: float, current_ma: float) -> tuple[float, float]:
        """The mean and the standard deviation."""
        mean, covariance = self._predicted(hours, current_ma)
        return float(mean[0]), float(np.sqrt(covariance[0, 0]))

    def reset_level(self, level_share: float) -> None:
        """The level has changed for some other reason than our drain."""
        self.mean[0] = level_share
        self.covariance[0] = self.covariance[:, 0] = 0
        self.covariance[0, 0] = _GAUGE_SD**2

    def advance(self, hours: float, current_ma: float) -> None:
        self.mean, self.covariance = self._predicted(hours, current_ma)

    def measure(self, level_share: float, hours_since_last: float) -> None:
        miss = level_share - self.mean[0]
        if miss**2 > _SURPRISE**2 * (self.covariance[0, 0] + _GAUGE_SD**2):
            # Too little is known to say which it was, so the load is opened to doubt again.
            self.reset_level(level_share)
            self.covariance[1, 1] += (miss / _SURPRISE_BUILDS_H) ** 2
            return
        noise = _GAUGE_SD**2 * max(1.0, _GAUGE_REPEATS_H / hours_since_last)
        gain = self.covariance[0] / (self.covariance[0, 0] + noise)
        self.mean += gain * miss
        self.covariance -= np.outer(gain, self.covariance[0])
        self.mean[2] = max(self.mean[2], self._least_scale)

    def _predicted(self, hours: float, current_ma: float) -> tuple[Floats, Floats]:
        move = np.array([[1, -hours, -hours * current_ma], [0, 1, 0], [0, 0, 1]])
        _, load, scale = self.mean.tolist()
        rate = max(load + scale * current_ma, scale * current_ma / 2)
        load_wander = _LOAD_WANDER * max(load, 0) + _NEW_LOAD * rate
        wander = np.square([_DRAIN_SD * rate, load_wander, _SCALE_WANDER * scale])
        return move @ self.mean, move @ self.covariance @ move.T + hours * np.diag(wander)
