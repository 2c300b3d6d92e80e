"""What a family of policies provides. Forecasts, the front and its files need no more of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.lab.optimiser.objectives import Objectives, Performance
from worthsense.policies.base import Policy
from worthsense.policies.stored import PolicyFile
from worthsense.progress import Progress, quietly

ForecastName = Literal["replay", "markov", "naive"]

LONGEST_SLEEP_STEPS = 30
_SLEEPS_IN_BOUT, _LONGEST_UNASKED_STEPS = 8, 240


def longest_sleep_for(table: OutcomeTable, asked_steps: int | None) -> int:
    """Unless it is asked for, a sleep stays well below a bout: longer ones win mostly by luck."""
    if asked_steps is not None:
        return asked_steps
    truth = table.truth[table.truth != BLANK]
    bout_steps = len(truth) // (1 + np.count_nonzero(np.diff(truth)))
    return int(np.clip(bout_steps // _SLEEPS_IN_BOUT, LONGEST_SLEEP_STEPS, _LONGEST_UNASKED_STEPS))


@dataclass(frozen=True)
class Search:
    objectives: Objectives = field(default_factory=Objectives)
    forecast: ForecastName = "replay"
    longest_sleep_steps: int = LONGEST_SLEEP_STEPS
    seed: int = 0
    effort: float = 1.0  # scales the work; the searches on folds get less
    progress: Progress = quietly


class Candidates(NamedTuple):
    """Policies worth a forecast. Of two that do equally well, the earlier one is kept."""

    policy: Policy  # all of them, as one batch
    file: Callable[[int], PolicyFile]  # one member of the batch, without a forecast
    modelled: Performance | None = None  # by the model that the search names, if it names one
    # True if the members differ only in how much they sense, so each speaks for its neighbours.
    on_one_curve: bool = False


Family = Callable[[OutcomeTable, Search], Candidates]
