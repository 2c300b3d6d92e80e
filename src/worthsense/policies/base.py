"""What every family of policies provides.

A `Policy` is a batch of policies that take their steps together: the optimiser replays thousands
at once, and the daemon runs a batch of one. A `PolicyFile` is one policy as it is stored.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, PositiveFloat

from worthsense.errors import InputError, listing
from worthsense.formats.documents import Strict
from worthsense.samples import Ints

VERSION = 1

# Negative codes index the extra last entry of arrays over settings or contexts.
ASLEEP = -1  # as a setting
NO_CONTEXT = -1  # as a reported context
FAILED = -1  # as an answer: sensors ran and delivered nothing
NO_ANSWER = -2  # as an answer: asleep, or warming up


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
    def observe(self, answers: Ints) -> Ints:
        """Takes the step's answers, and gives the contexts to report for it."""


class Forecast(Strict):
    accuracy: float
    current_ma: float


class PolicyFile(Strict, ABC):
    version: int = VERSION
    family: str
    contexts: Annotated[tuple[str, ...], Field(min_length=1)]
    step_s: PositiveFloat | None = None
    forecast: Forecast | None = None

    @property
    @abstractmethod
    def settings(self) -> set[str]:
        """The settings that the policy can choose."""

    @abstractmethod
    def _build(self, contexts: Sequence[str], settings: Sequence[str]) -> Policy: ...

    def build(
        self, contexts: Sequence[str], settings: Sequence[str], step_s: float | None
    ) -> Policy:
        """A batch of one, which codes contexts and settings by their place in these lists."""
        if missing := sorted(self.settings - set(settings)):
            raise InputError(
                f"the policy was made for other settings: it needs {listing(missing)}, "
                f"and here there are {listing(settings)}"
            )
        if not set(self.contexts) & set(contexts):
            raise self.other_contexts(contexts)
        if self.step_s and step_s and not math.isclose(self.step_s, step_s):
            raise InputError(
                f"the policy was made for steps of {self.step_s:g} s, and these take {step_s:g} s"
            )
        policy = self._build(contexts, settings)
        policy.restart()
        return policy

    def other_contexts(self, contexts: Sequence[str]) -> InputError:
        return InputError(
            f"the policy was made for other contexts: it has {listing(self.contexts)}, "
            f"and here there are {listing(contexts)}"
        )
