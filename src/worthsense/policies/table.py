"""Assignment tables (Janko and Luštrek): the last answer picks a sleep, then the next setting."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from worthsense.errors import InputError, listing
from worthsense.formats.documents import Strict
from worthsense.policies.base import ASLEEP, NO_ANSWER, NO_CONTEXT, NOTHING_KNOWN, Policy, with_plan
from worthsense.policies.stored import PolicyFile
from worthsense.samples import Floats, Ints


def by_novelty(entries: Ints) -> Ints:
    """[policies, 2, contexts + 1]: for an answer that repeats the last one, and for a new one.

    Plain tables, without the middle axis, treat both alike.
    """
    return entries if entries.ndim == 3 else np.stack([entries, entries], axis=1)


class TablePolicy(Policy):
    def __init__(self, settings: Ints, sleep_steps: Ints) -> None:
        """Both are as `by_novelty` takes them. The last column applies while nothing is known."""
        self.size, self._width = len(settings), settings.shape[-1]
        # Flat arrays index faster. Rolled, each row has the entry for NO_CONTEXT before its first.
        self._settings = np.roll(by_novelty(settings), 1, axis=2).ravel()
        self._sleep_steps = np.roll(by_novelty(sleep_steps), 1, axis=2).ravel()
        self._rows = np.arange(self.size) * 2 * self._width + 1

    def restart(self) -> None:
        self._contexts: Ints = np.full(self.size, NO_CONTEXT)
        self._sleep_left: Ints = np.zeros(self.size, np.int64)
        self._entries: Ints = self._rows + self._contexts

    def choose(self) -> Ints:
        return np.where(self._sleep_left > 0, ASLEEP, self._settings[self._entries])

    def observe(self, answers: Ints, confidences: Floats | None = None) -> Ints:
        held = answers == NO_ANSWER
        entries = self._rows + answers + self._width * (answers != self._contexts)
        self._entries = np.where(held, self._entries, entries)
        self._contexts = np.where(held, self._contexts, answers)
        self._sleep_left = np.where(held, self._sleep_left - 1, self._sleep_steps[self._entries])
        return self._contexts

    def reason(self, contexts: Sequence[str]) -> str:
        known, left_steps = self._contexts[0] != NO_CONTEXT, self._sleep_left[0]
        state = f"the last answer was {contexts[self._contexts[0]]}" if known else NOTHING_KNOWN
        return with_plan(state, left_steps)


_SleepSteps = Annotated[int, Field(ge=0, le=1_000_000)]


class Action(Strict):
    setting: str
    sleep_steps: _SleepSteps = 0


class Assignment(Action):
    # Applies instead where the answer differs from the one before, and so may be an error.
    when_new: Action | None = None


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
        rows = self.table.values()
        return {self.start, *(each.setting for row in rows for each in (row, row.when_new or row))}

    def coded(self, contexts: Sequence[str], settings: Sequence[str]) -> Ints:
        """The two arrays that `TablePolicy` takes, for a batch of one."""
        start = Assignment(setting=self.start, sleep_steps=self.unknown_sleep_steps or 0)
        rows = [*(self.table.get(context, start) for context in contexts), start]
        codes = [
            [
                [[settings.index(each.setting), each.sleep_steps]]
                for each in (row, row.when_new or row)
            ]
            for row in rows
        ]
        return np.array(codes).T

    def _build(self, contexts: Sequence[str], settings: Sequence[str]) -> Policy:
        chosen, sleep_steps = self.coded(contexts, settings)
        return TablePolicy(chosen, self.capped(sleep_steps))
