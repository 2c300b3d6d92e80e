"""Replaying a batch of policies on an outcome table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from worthsense.formats.outcomes import OutcomeTable
from worthsense.policies.base import ASLEEP, NO_ANSWER, Policy
from worthsense.samples import Floats, Ints


class Moves(NamedTuple):
    """What each policy of the batch did in one step."""

    settings: Ints
    contexts: Ints
    current_ma: Floats


def roll_out(policy: Policy, table: OutcomeTable) -> Iterator[Moves]:
    has_memory = table.warmup_steps.any() or table.wake_mas.any()
    answers = np.full(len(table.settings) + 1, NO_ANSWER)
    confidences = np.full(len(answers), np.nan)
    for step, (row, starts) in enumerate(zip(table.answers, table.starts.tolist(), strict=True)):
        if starts:
            policy.restart()
            before: Ints = np.full(policy.size, ASLEEP)
            warming_steps = np.zeros(policy.size, np.int64)
        answers[:-1] = row
        settings = policy.choose()
        heard, current_ma = answers[settings], table.current_ma[settings]
        if has_memory:
            warming_steps = np.where(
                settings == before, warming_steps - 1, table.switch_delay_steps[before, settings]
            )
            heard[warming_steps > 0] = NO_ANSWER
            current_ma += table.switch_ma[before, settings]
            before = settings
        sure = None
        if table.confidences is not None:
            confidences[:-1] = table.confidences[step]
            sure = confidences[settings]
        yield Moves(settings, policy.observe(heard, sure), current_ma)
