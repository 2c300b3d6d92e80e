"""A policy under a gate."""

from collections.abc import Sequence

import numpy as np

from worthsense.policies.base import ASLEEP, NO_ANSWER, Policy
from worthsense.samples import Floats, Ints


class GatedPolicy(Policy):
    """Sleeps while `is_open` is false. The inner policy sees those steps as sleep, and ages.

    Over a static policy, this is the paper's threshold policy alone.
    """

    def __init__(self, inner: Policy) -> None:
        self.inner, self.size, self.is_open = inner, inner.size, True

    def restart(self) -> None:
        self.inner.restart()

    def choose(self) -> Ints:
        return np.where(self.is_open, self.inner.choose(), ASLEEP)

    def observe(self, answers: Ints, confidences: Floats | None = None) -> Ints:
        return self.inner.observe(np.where(self.is_open, answers, NO_ANSWER), confidences)

    def reason(self, contexts: Sequence[str]) -> str:
        return self.inner.reason(contexts) if self.is_open else "the budget allows no reading"

    def confidence(self) -> float | None:
        return self.inner.confidence()

    def agreed(self) -> bool | None:
        return self.inner.agreed()
