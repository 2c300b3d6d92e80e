"""From repeated visits to a profile, with 95% intervals. It does no I/O."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean, median, stdev
from typing import NamedTuple, Self

from worthsense.currents import Measurement, Profile, WakeUp
from worthsense.lab.calibration.bench import Visit
from worthsense.modes import Setting

# Student's t at 97.5% for 1 to 10 degrees of freedom. A plain install has no SciPy.
_T_QUANTILES = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)
_DECIMALS = 4

_Visits = Mapping[str, Sequence[Visit]]


class Estimate(NamedTuple):
    mean: float
    uncertainty: float

    @classmethod
    def of(cls, repeats: Sequence[float]) -> Self:
        """Readings within a visit are not independent, so only whole visits count."""
        freedom = len(repeats) - 1
        t = _T_QUANTILES[freedom - 1] if freedom <= len(_T_QUANTILES) else 1.96 + 2.6 / freedom
        uncertainty = t * stdev(repeats) / math.sqrt(len(repeats))
        return cls(round(fmean(repeats), _DECIMALS), round(uncertainty, _DECIMALS))

    @property
    def lost_in_noise(self) -> bool:
        return abs(self.mean) <= self.uncertainty

    def __str__(self) -> str:
        return f"{self.mean:.2f} ± {self.uncertainty:.2f}"


def above_sleep(visits: Sequence[Visit]) -> Estimate:
    return Estimate.of([visit.above_sleep_ma for visit in visits])


def _wake_charge(visits: Sequence[Visit]) -> Estimate:
    return Estimate.of([visit.wake_mas for visit in visits])


def make_profile(settings: Mapping[str, Setting], visits: _Visits, supply_v: float) -> Profile:
    rounds = zip(*visits.values(), strict=True)
    sleep = Estimate.of([fmean(visit.sleep_ma for visit in each) for each in rounds])
    measurements = []
    for name, setting in settings.items():
        above = above_sleep(visits[name])
        current_ma = round(sleep.mean + max(above.mean, 0), _DECIMALS)
        measurements.append(
            Measurement(
                modes=dict(setting), current_ma=current_ma, uncertainty_ma=above.uncertainty
            )
        )
    wake_ups = {}
    for sensor, names in _alone(settings).items():
        repeats = visits[names[-1]]
        if times_s := [visit.wake_s for visit in repeats if visit.wake_s is not None]:
            charge = _wake_charge(repeats)
            wake_ups[sensor] = WakeUp(
                time_s=round(max(median(times_s), 0), 2),
                charge_mas=0 if charge.lost_in_noise else max(charge.mean, 0),
                uncertainty_mas=charge.uncertainty,
            )
    return Profile(
        sleep_ma=sleep.mean,
        sleep_uncertainty_ma=sleep.uncertainty,
        supply_v=supply_v,
        measurements=tuple(measurements),
        wake_ups=wake_ups,
    )


def doubts(settings: Mapping[str, Setting], visits: _Visits) -> list[str]:
    """The differences that these measurements cannot vouch for."""
    notes = []
    for name in settings:
        above = above_sleep(visits[name])
        if above.lost_in_noise:
            notes.append(f"{name}: its difference from sleep, {above} mA, is lost in the noise")
        elif above.mean < 0:
            notes.append(f"{name}: it measured {above} mA against sleep, and is stored as sleep")
    for sensor, names in _alone(settings).items():
        if (charge := _wake_charge(visits[names[-1]])).lost_in_noise:
            notes.append(f"{sensor}: its wake-up, {charge} mAs, is lost in the noise; 0 is stored")
        for lesser, greater in pairwise(names):
            pairs = zip(visits[lesser], visits[greater], strict=True)
            gap = Estimate.of([high.above_sleep_ma - low.above_sleep_ma for low, high in pairs])
            if gap.lost_in_noise:
                notes.append(
                    f"{greater}: its difference from {lesser}, {gap} mA, is lost in the noise"
                )
    return notes


def _alone(settings: Mapping[str, Setting]) -> dict[str, list[str]]:
    """For each sensor, the settings that have only it on. They come in order of demand."""
    alone: dict[str, list[str]] = {}
    for name, setting in settings.items():
        if len(setting) == 1:
            alone.setdefault(next(iter(setting)), []).append(name)
    return alone
