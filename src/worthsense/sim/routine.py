"""A simulated person's days. They live along one straight street, at `position_m` from home."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from worthsense.samples import DAY_S

STILL, WALKING, RUNNING, CYCLING, VEHICLE = "still", "walking", "running", "cycling", "vehicle"
HOME, WORK, ELSEWHERE = "home", "work", "elsewhere"
# A day starts in bed, shortly before getting up.
DAY_STARTS_AT_H = 7
_SPEEDS_MPS = {WALKING: (1.0, 1.7), RUNNING: (2.3, 4.0), CYCLING: (3.5, 7.5), VEHICLE: (7.0, 22.0)}
_MINUTE_S, _HOUR_S = 60, 3600


@dataclass(frozen=True)
class Bout:
    start_s: float
    end_s: float
    activity: str
    place: str
    position_m: float
    velocity_mps: float = 0.0
    asleep: bool = False


class _Day:
    """Bouts, appended one after the other."""

    def __init__(self, start_s: float, rng: np.random.Generator) -> None:
        self.bouts: list[Bout] = []
        self.now_s, self.position_m, self._rng = start_s, 0.0, rng

    def add(
        self,
        activity: str,
        place: str,
        length_s: float,
        velocity_mps: float = 0.0,
        *,
        asleep: bool = False,
    ) -> None:
        end_s = self.now_s + length_s
        self.bouts.append(
            Bout(self.now_s, end_s, activity, place, self.position_m, velocity_mps, asleep)
        )
        self.now_s, self.position_m = end_s, self.position_m + velocity_mps * length_s

    def stay(self, place: str, length_s: float, mean_rest_s: float) -> None:
        """Long rests, with short walks indoors between them."""
        end_s = self.now_s + length_s
        while True:
            rest_s = 20 + self._rng.exponential(mean_rest_s)
            self.add(STILL, place, min(rest_s, max(20, end_s - self.now_s)))
            if self.now_s >= end_s - 1:
                return
            self.add(WALKING, place, self._rng.uniform(20, 150))

    def travel(self, activity: str, to_m: float) -> None:
        """Goes to a position, with a wait now and then."""
        speed_mps = self._rng.uniform(*_SPEEDS_MPS[activity])
        while abs(left_m := to_m - self.position_m) > 1:
            length_s = min(abs(left_m) / speed_mps, self._rng.uniform(3, 15) * _MINUTE_S)
            self.add(activity, ELSEWHERE, length_s, np.sign(left_m) * speed_mps)
            if activity != VEHICLE and self._rng.random() < 0.3:
                self.add(STILL, ELSEWHERE, self._rng.uniform(15, 90))

    def commute(self, activity: str, to_m: float) -> None:
        if activity == VEHICLE:
            to_stop_m = np.sign(to_m - self.position_m) * self._rng.uniform(150, 500)
            self.travel(WALKING, self.position_m + to_stop_m)
            self.add(STILL, ELSEWHERE, self._rng.uniform(1, 6) * _MINUTE_S)
            self.travel(VEHICLE, to_m - to_stop_m)
        self.travel(WALKING if activity == VEHICLE else activity, to_m)

    def outing(self, activity: str, distance_m: float, pause_s: float) -> None:
        start_m = self.position_m
        self.travel(activity, start_m + distance_m)
        self.add(STILL, ELSEWHERE, pause_s)
        self.travel(activity, start_m)


def bouts(seed: int, days: int) -> Iterator[Bout]:
    work_m = np.random.default_rng([seed]).uniform(8_000, 16_000)
    for number in range(days):
        rng = np.random.default_rng([seed, number])
        start_s = number * DAY_S
        day = _Day(start_s, rng)
        day.add(STILL, HOME, rng.uniform(5, 12) * _MINUTE_S, asleep=True)
        day.stay(HOME, rng.uniform(35, 60) * _MINUTE_S, 5 * _MINUTE_S)
        by = CYCLING if number % 3 == 2 else VEHICLE
        day.commute(by, work_m)
        day.stay(WORK, rng.uniform(3, 4) * _HOUR_S, 30 * _MINUTE_S)
        day.outing(WALKING, rng.uniform(300, 800), rng.uniform(20, 40) * _MINUTE_S)
        day.stay(WORK, rng.uniform(3, 4) * _HOUR_S, 30 * _MINUTE_S)
        day.commute(by, 0)
        day.stay(HOME, rng.uniform(15, 40) * _MINUTE_S, 10 * _MINUTE_S)
        day.outing(RUNNING, -rng.uniform(1500, 3500), rng.uniform(20, 90))
        day.stay(HOME, rng.uniform(20, 40) * _MINUTE_S, 8 * _MINUTE_S)
        day.outing(CYCLING, -rng.uniform(1500, 4000), rng.uniform(5, 20) * _MINUTE_S)
        bedtime_s = start_s + rng.uniform(15.5, 16.5) * _HOUR_S
        day.stay(HOME, bedtime_s - day.now_s, 25 * _MINUTE_S)
        day.add(STILL, HOME, start_s + DAY_S - day.now_s, asleep=True)
        yield from day.bouts
