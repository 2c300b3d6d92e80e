"""What every family of policies provides.

A `Policy` is a batch of policies that take their steps together: the optimiser replays thousands
at once, and the daemon runs a batch of one.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from worthsense.samples import Floats, Ints

# Negative codes index the extra last entry of arrays over settings or contexts.
ASLEEP = -1  # as a setting
NO_CONTEXT = -1  # as a reported context
FAILED = -1  # as an answer: sensors ran and delivered nothing
NO_ANSWER = -2  # as an answer: asleep, or warming up

NOTHING_KNOWN = "nothing is known"


def with_plan(state: str, left_steps: int) -> str:
    """A reason: what the policy knows, and what it does about it."""
    if left_steps <= 0:
        return f"{state}, so it reads"
    return f"{state}, so it sleeps for {left_steps} more step{'s' * int(left_steps > 1)}"


class Policy(ABC):
    """Each step calls `choose`, then `observe`. Arrays hold one entry for each policy."""

    size: int

    @abstractmethod
    def restart(self) -> None:
        """Forgets the past, at the start or because time has jumped."""

    @abstractmethod
    def choose(self) -> Ints:
        """The settings for the coming step."""

    @abstractmethod
    def observe(self, answers: Ints, confidences: Floats | None = None) -> Ints:
        """Takes the step's answers, and gives the contexts to report for it.

        `confidences` are the recogniser's probabilities for its answers, or NaN.
        """

    # The rest speaks of the first policy of the batch, which in the daemon is the only one.

    def take_over(self, context: int, confidence: float, age_steps: int) -> None:
        """Goes on from another policy, as if it had itself read `context` so many steps ago."""
        self.choose()
        if self.observe(np.array([context]), np.array([confidence]))[0] != context:
            self.restart()  # its first setting cannot tell this context
            return
        for _ in range(age_steps):
            if self.choose()[0] != ASLEEP:
                break
            self.observe(np.array([NO_ANSWER]))

    @abstractmethod
    def reason(self, contexts: Sequence[str]) -> str:
        """Why it made the last choice, in words."""

    def confidence(self) -> float | None:
        """Its own probability for the context that it last reported, if it keeps one."""
        return None

    def agreed(self) -> bool | None:
        """If the last step ended an audit: whether that gave the context that was reported."""
        return None
