"""Assignment tables (Janko and Luštrek): the last answer picks a sleep, then the next setting."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from worthsense.errors import InputError, listing
from worthsense.formats.documents import Strict
from worthsense.policies.base import ASLEEP, NO_ANSWER, NO_CONTEXT, Policy, PolicyFile
from worthsense.samples import Ints


class TablePolicy(Policy):
    def __init__(self, settings: Ints, sleep_steps: Ints) -> None:
        """Both are [policies, contexts + 1]. The last column applies while nothing is known."""
        self.size = len(settings)
        # Flat arrays index faster. Rolled, each row has the entry for NO_CONTEXT before its first.
        self._settings = np.roll(settings, 1, axis=1).ravel()
        self._sleep_steps = np.roll(sleep_steps, 1, axis=1).ravel()
        self._rows = np.arange(self.size) * settings.shape[1] + 1

    def restart(self) -> None:
        self._contexts: Ints = np.full(self.size, NO_CONTEXT)
        self._sleep_left: Ints = np.zeros(self.size, np.int64)

    def choose(self) -> Ints:
        return np.where(self._sleep_left > 0, ASLEEP, self._settings[self._rows + self._contexts])

    def observe(self, answers: Ints) -> Ints:
        held = answers == NO_ANSWER
        self._contexts = np.where(held, self._contexts, answers)
        self._sleep_left = np.where(
            held, self._sleep_left - 1, self._sleep_steps[self._rows + self._contexts]
        )
        return self._contexts


_SleepSteps = Annotated[int, Field(ge=0, le=1_000_000)]


class Assignment(Strict):
    setting: str
    sleep_steps: _SleepSteps = 0


class TableFile(PolicyFile):
    family: Literal["table"] = "table"
    # The setting at first, after a failed reading, and after a context that has no row.
    start: str
    unknown_sleep_steps: _SleepSteps | None = None
    table: dict[str, Assignment]

    @model_validator(mode="after")
    def _a_row_for_each_context(self) -> Self:
        if set(self.table) != set(self.contexts):
            raise InputError(f"table: needs one row for each of {listing(self.contexts)}")
        return self

    @property
    def settings(self) -> set[str]:
        return {self.start, *(row.setting for row in self.table.values())}

    def _build(self, contexts: Sequence[str], settings: Sequence[str]) -> Policy:
        start = Assignment(setting=self.start, sleep_steps=self.unknown_sleep_steps or 0)
        rows = [*(self.table.get(context, start) for context in contexts), start]
        return TablePolicy(
            np.array([[settings.index(row.setting) for row in rows]]),
            np.array([[row.sleep_steps for row in rows]]),
        )
