"""The decision process of Abu Alsheikh and others, and the exact worth of a policy in it.

A state is a battery level and a phase, `2 * activity + charging`. Phases move whatever the device
does, and the level moves by at most one, so every linear system here is block-tridiagonal. A
policy is an array [levels, phases] with the chance of being active.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from worthsense.policies.budget.tridiagonal import Tridiagonal
from worthsense.samples import Bools, Floats

# Long-run means are taken over about 10^12 steps from an empty battery. That moves a figure by
# about 10^-12 for each level, and keeps the system regular where a policy splits the chain.
LONG_RUN = 1 - 1e-12


class Figures(NamedTuple):
    """Long-run means for each step."""

    error: float
    data_usage: float
    mean_battery_level: float
    sync_probability: float
    overflow_probability: float


class Worth(NamedTuple):
    error: float
    data_usage: float
    # [levels, phases, 2]: the error and the data that lie ahead of a phase, above their means.
    ahead: Floats


@dataclass(frozen=True)
class Model:
    transitions: Floats  # [activities, activities]
    charging: Floats  # [2, 2], from unplugged and from charging
    error: Floats  # [activities], when active
    connectivity: Floats  # [activities]
    drain: Floats  # [2, activities]: the chance of losing a level, asleep and active
    charge: float  # the chance of gaining a level while charging
    capacity: int
    data_limit: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.capacity + 1, 2 * len(self.error)

    def figures(self, policy: Floats | Bools) -> Figures:
        active = self._powered(policy)
        overflow = np.zeros(self.shape)
        overflow[-1] = self._mixed(active[-1], self._rise)
        levels = np.broadcast_to(np.arange(self.capacity + 1.0)[:, None], self.shape)
        synced = active * self.connectivity.repeat(2)
        costs = self._costs(1 - active * self._gain, active, levels, synced, overflow)
        return Figures(*self._means(self._system(active, LONG_RUN), costs).clip(0).tolist())

    def occupancy(self, policy: Floats | Bools) -> Floats:
        """The long-run share of steps in each state."""
        spread = self._factors[1]
        start = np.zeros((self.capacity + 1, len(spread), 1))
        start[0] = 1
        visits = self._system(self._powered(policy), LONG_RUN).transposed().solve(start)[..., 0]
        shares: Floats = (visits @ spread / visits.sum()).clip(0)
        return shares

    def worth(self, policy: Floats | Bools, discount: float = LONG_RUN) -> Worth:
        active = self._powered(policy)
        system = self._system(active, discount)
        costs = self._costs(1 - active * self._gain, active)
        means = self._means(system, costs)
        # Without their means the sums stay small, and their differences keep their precision.
        ahead = discount * self._factors[0] @ system.solve_closely(costs - means)
        return Worth(float(means[0]), float(means[1]), ahead)

    def advantage(self, ahead: Floats, multiplier: float) -> Floats:
        """How much less being active costs than sleeping, given the cost ahead of each state."""
        return self._powered(
            self._gain - multiplier + self._change(ahead, 0) - self._change(ahead, 1)
        )

    def backed_up(self, ahead: Floats, multiplier: float, discount: float) -> Floats:
        """One round of value iteration."""
        asleep = 1 + ahead + self._change(ahead, 0)
        best = asleep - self.advantage(ahead, multiplier).clip(0)
        earlier: Floats = discount * best @ self._factors[1].T @ self._factors[0].T
        return earlier

    @cached_property
    def _gain(self) -> Floats:
        return 1 - self.error.repeat(2)

    @cached_property
    def _charged(self) -> Floats:
        return np.tile([0.0, self.charge], len(self.error))

    @cached_property
    def _fall(self) -> Floats:
        """[asleep or active, phases], above an empty battery; `_rise` likewise."""
        return self.drain.repeat(2, axis=1) * (1 - self._charged)

    @cached_property
    def _rise(self) -> Floats:
        return (1 - self.drain.repeat(2, axis=1)) * self._charged

    @cached_property
    def _factors(self) -> tuple[Floats, Floats]:
        """The phases' transitions as a product. Charging without memory halves the inner size."""
        activities = len(self.error)
        if np.array_equal(*self.charging):
            onward = self.transitions.repeat(2, axis=0)
            return onward, np.kron(np.eye(activities), self.charging[:1])
        return np.kron(self.transitions, self.charging), np.eye(2 * activities)

    def _powered(self, by_state: Floats | Bools) -> Floats:
        powered = by_state.astype(float)
        powered[0] = 0
        return powered

    @staticmethod
    def _mixed(active: Floats, by_action: Floats) -> Floats:
        mixed: Floats = by_action[0] + active * (by_action[1] - by_action[0])
        return mixed

    def _change(self, ahead: Floats, action: int) -> Floats:
        """What the move of the battery adds to the cost ahead."""
        slope = ahead[1:] - ahead[:-1]
        change = np.zeros(self.shape)
        change[0] = self._charged * slope[0]
        change[1:-1] = self._rise[action] * slope[1:]
        change[1:] -= self._fall[action] * slope
        return change

    def _system(self, active: Floats, discount: float) -> Tridiagonal:
        fall, rise = self._mixed(active, self._fall), self._mixed(active, self._rise)
        fall[0], rise[0], rise[-1] = 0, self._charged, 0
        onward, spread = self._factors
        moves = np.stack([fall, 1 - fall - rise, rise])[:, :, None, :] * spread
        size = len(spread)
        below, middle, above = (moves.reshape(-1, len(onward)) @ (discount * onward)).reshape(
            3, -1, size, size
        )
        return Tridiagonal(below, np.eye(size) - middle, above)

    def _costs(self, *by_state: Floats) -> Floats:
        return self._factors[1] @ np.stack(by_state, axis=-1)

    @staticmethod
    def _means(system: Tridiagonal, costs: Floats) -> Floats:
        # Dividing by the computed number of steps cancels the rounding in so long a sum.
        steps = np.ones_like(costs[..., :1])
        sums = system.solve(np.concatenate([costs, steps], axis=-1))[0].sum(axis=0)
        means: Floats = sums[:-1] / sums[-1]
        return means
