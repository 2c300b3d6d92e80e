"""The paper's ways to a mixture of two threshold policies, and its uniform baseline."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from worthsense.policies.budget.model import LONG_RUN, Figures, Model
from worthsense.policies.budget.solver import TOLERANCE, Optimum, iterate_policies
from worthsense.policies.budget.thresholds import Mixture, from_cutoffs, nearest_cutoffs
from worthsense.samples import Bools, Floats, Ints

Method = Literal["exact", "lagrangian", "policy-iteration", "value-iteration"]

DISCOUNT = 0.99
_SETTLED_MULTIPLIER = 1e-4  # Algorithm 1's epsilon
_MOST_MULTIPLIER_STEPS = 500
_NUDGE = 1e-7


class Found(NamedTuple):
    mixture: Mixture
    multiplier: float
    figures: Figures


class _Priced(NamedTuple):
    multiplier: float
    cutoffs: Ints
    data_usage: float


class _Pricer:
    """The best cut-offs for the cost `error + multiplier * data`. Calls build on each other."""

    def __init__(self, model: Model, method: Method, start: Bools, discount: float) -> None:
        self._model, self._by_values = model, method == "value-iteration"
        self._discount = LONG_RUN if method in ("exact", "lagrangian") else discount
        self._policy = start
        self._ahead: Floats = np.zeros(model.shape)

    def __call__(self, multiplier: float) -> _Priced:
        model = self._model
        if self._by_values:
            advantage = self._iterate_values(multiplier)
        else:
            solved = iterate_policies(model, multiplier, self._policy, self._discount)
            self._policy, advantage = solved
        # Ties go to sleep, or a step that gains nothing would spend data.
        advantage = advantage - TOLERANCE
        cutoffs = nearest_cutoffs(advantage)
        if not np.array_equal(from_cutoffs(cutoffs, model.capacity), advantage > 0):
            # No thresholds fit exactly, so the states that occur most have the say.
            cutoffs = nearest_cutoffs(advantage * (model.occupancy(advantage > 0) + _NUDGE))
        usage = model.figures(from_cutoffs(cutoffs, model.capacity)).data_usage
        return _Priced(multiplier, cutoffs, usage)

    def _iterate_values(self, multiplier: float) -> Floats:
        while True:
            before = self._ahead
            self._ahead = self._model.backed_up(before, multiplier, self._discount)
            self._ahead -= self._ahead[0, 0]  # only differences decide
            if np.ptp(self._ahead - before) < TOLERANCE:
                return self._model.advantage(self._ahead, multiplier)


def find_thresholds(
    model: Model,
    optimum: Optimum,
    method: Method = "exact",
    discount: float = DISCOUNT,
    multiplier: float | None = None,
) -> Found:
    """The mixture that meets the limit or, given a multiplier, the one policy that it leads to."""
    priced = _Pricer(model, method, optimum.advantage > 0, discount)
    if multiplier is not None:
        thrifty = eager = priced(multiplier)
    elif method == "exact":
        multiplier = optimum.multiplier
        thrifty, eager = _either_side(priced, model.data_limit, multiplier, _NUDGE)
    else:
        near = _algorithm_1(priced, model.data_limit)
        thrifty, eager = _either_side(priced, model.data_limit, near, _SETTLED_MULTIPLIER)
        multiplier = thrifty.multiplier
    mix = 0.0
    if thrifty is not eager:
        mix = _meeting_limit(
            model, lambda mix: Mixture(thrifty.cutoffs, eager.cutoffs, mix).policy(model.capacity)
        )
    mixture = Mixture(thrifty.cutoffs, eager.cutoffs, mix)
    return Found(mixture, multiplier, model.figures(mixture.policy(model.capacity)))


def uniform_baseline(model: Model) -> tuple[float, Figures]:
    """The highest chance of being active, the same in every state, that keeps the limit."""
    chance = _meeting_limit(model, lambda chance: np.full(model.shape, chance))
    return chance, model.figures(np.full(model.shape, chance))


def optimum_figures(model: Model, optimum: Optimum) -> Figures:
    thrifty, eager = (np.array(model.figures(each)) for each in (optimum.thrifty, optimum.eager))
    mixed = Figures(*(thrifty + optimum.mix * (eager - thrifty)).tolist())
    return mixed._replace(error=optimum.error, data_usage=optimum.data_usage)


def _algorithm_1(priced: _Pricer, limit: float) -> float:
    """The step shrinks whenever the excess changes sign (Kesten's rule), so it never stalls."""
    multiplier, step, excess = 0.0, 4.0, 0.0
    for _ in range(_MOST_MULTIPLIER_STEPS):
        excess_before, excess = excess, priced(multiplier).data_usage - limit
        if excess * excess_before < 0:
            step /= 2
        before, multiplier = multiplier, max(0.0, multiplier + step * excess)
        if abs(multiplier - before) < _SETTLED_MULTIPLIER:
            break
    return multiplier


def _either_side(
    priced: _Pricer, limit: float, near: float, nudge: float
) -> tuple[_Priced, _Priced]:
    """Policies within and beyond the limit, close together; or one twice, if no mix is needed."""

    def fits(policy: _Priced) -> bool:
        return policy.data_usage <= limit + TOLERANCE

    def meets(policy: _Priced) -> bool:
        return policy.data_usage >= limit - 10 * TOLERANCE

    reach = nudge
    while fits(eager := priced(max(0.0, near - reach))):
        if eager.multiplier == 0 or meets(eager):
            return eager, eager
        reach *= 10
    reach = nudge
    while not fits(thrifty := priced(near + reach)):
        reach *= 10
    while thrifty.multiplier - eager.multiplier > 4 * nudge and not meets(thrifty):
        between = priced((thrifty.multiplier + eager.multiplier) / 2)
        thrifty, eager = (between, eager) if fits(between) else (thrifty, between)
    return thrifty, eager


def _meeting_limit(model: Model, policy_at: Callable[[float], Floats]) -> float:
    """The mix at which usage reaches the limit, from below. Usage is not linear in the mix."""

    def excess(mix: float) -> float:
        return model.figures(policy_at(mix)).data_usage - model.data_limit

    low, high, below, above = 0.0, 1.0, excess(0.0), excess(1.0)
    if above <= TOLERANCE:
        return high
    # False position, with the Illinois rule against an end that never moves.
    weight_below, weight_above, last_fitted = below, above, None
    while below < -TOLERANCE and high - low > 1e-12:
        mix = (low * weight_above - high * weight_below) / (weight_above - weight_below)
        found = excess(mix)
        fitted = found <= TOLERANCE / 1000
        if fitted:
            low, below, weight_below = mix, found, found
            weight_above /= 2 if last_fitted is True else 1
        else:
            high, weight_above = mix, found
            weight_below /= 2 if last_fitted is False else 1
        last_fitted = fitted
    return low
