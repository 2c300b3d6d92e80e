"""What tells a gate whether a step is worth it: a threshold policy, or one of three learners."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from worthsense.policies.budget.habits import Habits
from worthsense.policies.budget.solver import solve
from worthsense.policies.budget.thresholds import Mixture, nearest_cutoffs
from worthsense.samples import Floats

LEARNED_CAPACITY = 20
DISCOUNT = 0.99
# An error is taken to be this much lower after one sighting, so that doubts get a second look.
_OPTIMISM = 0.2
_CURIOSITY = 0.25


class Rule(ABC):
    """Each step calls `wants`, then `learn`. Now and then the gate calls `review`."""

    name: ClassVar[str]
    capacity: int
    multiplier = 0.0

    @abstractmethod
    def wants(self, belief: Floats, charging: bool, level: int, rng: np.random.Generator) -> bool:
        """`belief` has the chance of each activity in the coming step."""

    def learn(self, active: bool, error: float, overspent: float) -> None:
        """`overspent` is the data asked for beyond the step's due, as a share of a day's."""
        return

    def review(self, habits: Habits, data_limit: float) -> None:
        return

    def interrupt(self) -> None:
        return

    @property
    def arrays(self) -> tuple[Floats, ...]:
        """What was learned besides the multiplier, to be saved or filled in place."""
        return ()


class FixedThresholds(Rule):
    name = "thresholds"

    def __init__(self, mixture: Mixture, capacity: int) -> None:
        self.capacity, self._chance = capacity, mixture.policy(capacity)

    def wants(self, belief: Floats, charging: bool, level: int, rng: np.random.Generator) -> bool:
        return bool(rng.random() < self._chance[level, int(charging) :: 2] @ belief)


class Learner(Rule):
    """The multiplier follows the excess of data, as in Algorithm 1, but after every step."""

    # How far the multiplier moves for a whole day's data.
    _multiplier_gain = 0.5

    def learn(self, active: bool, error: float, overspent: float) -> None:
        # At 1, data costs more than any answer is worth.
        self.multiplier = min(max(self.multiplier + self._multiplier_gain * overspent, 0.0), 1.0)


class CountAndSolve(Learner):
    """Neither activity nor charging depends on the action, so counting them gives the model."""

    name = "count_and_solve"

    def __init__(self, activities: int, capacity: int = LEARNED_CAPACITY) -> None:
        self.capacity = capacity
        # The most that a step's data may cost in each state, if being active is to pay.
        self._worth = np.ones((capacity + 1, 2 * activities))
        self._solved_multiplier = np.zeros(1)

    def wants(self, belief: Floats, charging: bool, level: int, rng: np.random.Generator) -> bool:
        worth = self._worth[level, int(charging) :: 2]
        if worth @ belief >= self.multiplier:
            return True
        # The mean leaves out that a look may find a long bout of an activity that pays.
        hope = (worth >= self.multiplier) @ belief
        return bool(hope and rng.random() < _CURIOSITY * hope)

    def review(self, habits: Habits, data_limit: float) -> None:
        doubt = _OPTIMISM / (habits.errors.weights + 1e-9)
        error = (habits.errors.means(0.0) - doubt).clip(0, 1)
        before = float(self._solved_multiplier[0])
        optimum = solve(habits.model(error, self.capacity, data_limit), self._worth >= before)
        self._worth[:] = optimum.advantage + optimum.multiplier
        # What the real data usage has added to the model's multiplier still applies.
        self.multiplier = min(max(self.multiplier + optimum.multiplier - before, 0.0), 1.0)
        self._solved_multiplier[0] = optimum.multiplier

    @property
    def arrays(self) -> tuple[Floats, ...]:
        return self._worth, self._solved_multiplier


class Tuning(NamedTuple):
    """`benchmarks/cmdp_learners.py --tune` picks these."""

    start_cost: float  # for each step
    rate_power: float  # the nth update of a value moves it by n ** -rate_power
    exploring_visits: float  # after this many visits to a state, half its actions are random
    multiplier_gain: float


class QLearning(Learner):
    name = "q_learning"
    TUNING = Tuning(0.95, 0.35, 3.0, 2.0)

    def __init__(
        self, activities: int, capacity: int = LEARNED_CAPACITY, tuning: Tuning | None = None
    ) -> None:
        self.capacity, self._tuning = capacity, tuning or self.TUNING
        self._multiplier_gain = self._tuning.multiplier_gain
        shape = (capacity + 1, 2 * activities, 2)
        self._costs = np.full(shape, self._tuning.start_cost / (1 - DISCOUNT))
        self._visits = np.zeros(shape)
        self._state = (0, 0)
        self.interrupt()

    def interrupt(self) -> None:
        self._pending: tuple[tuple[int, int, int], float] | None = None

    def wants(self, belief: Floats, charging: bool, level: int, rng: np.random.Generator) -> bool:
        activity = int(belief.argmax())
        if belief[activity] < 1:
            activity = int(belief[:-1].cumsum().searchsorted(rng.random()))
        self._state = level, 2 * activity + charging
        if self._pending:
            taken, cost = self._pending
            asleep, active = self._costs[self._state].tolist()
            target = cost + DISCOUNT * (min(asleep, active) if level else asleep)
            self._visits[taken] = visits = self._visits.item(taken) + 1
            self._costs[taken] += (
                target - self._costs.item(taken)
            ) / visits**self._tuning.rate_power
        exploring = self._tuning.exploring_visits
        if rng.random() * (exploring + sum(self._visits[self._state].tolist())) < exploring:
            return rng.random() < 0.5
        return self._prefers_active()

    def _prefers_active(self) -> bool:
        asleep, active = self._costs[self._state].tolist()
        return bool(active <= asleep)

    def learn(self, active: bool, error: float, overspent: float) -> None:
        self._pending = (*self._state, int(active)), error + self.multiplier * active
        super().learn(active, error, overspent)

    @property
    def arrays(self) -> tuple[Floats, ...]:
        return self._costs, self._visits


class StructuredQLearning(QLearning):
    """Starts with costs that fall as the level rises, and acts by the nearest thresholds."""

    name = "structured_q_learning"
    TUNING = Tuning(0.95, 0.8, 0.0, 0.5)
    _START_SLOPE = 0.05

    def __init__(
        self, activities: int, capacity: int = LEARNED_CAPACITY, tuning: Tuning | None = None
    ) -> None:
        super().__init__(activities, capacity, tuning)
        self._costs -= self._START_SLOPE * np.arange(capacity + 1)[:, None, None]
        self._cutoffs = np.ones(2 * activities)

    def _prefers_active(self) -> bool:
        level, phase = self._state
        return bool(level >= self._cutoffs[phase])

    def review(self, habits: Habits, data_limit: float) -> None:
        trust = np.sqrt(self._visits.min(axis=2))
        self._cutoffs[:] = nearest_cutoffs(trust * (self._costs[..., 0] - self._costs[..., 1]))

    @property
    def arrays(self) -> tuple[Floats, ...]:
        return *super().arrays, self._cutoffs


LEARNERS: dict[str, type[CountAndSolve | QLearning]] = {
    learner.name: learner for learner in (CountAndSolve, StructuredQLearning, QLearning)
}
