"""How contexts follow each other, and what each setting answers. Planning and running share it."""

from typing import NamedTuple, Self

import numpy as np

from worthsense.samples import Floats, Ints

_SURE = 0.02


class BeliefModel(NamedTuple):
    """The answers are the contexts and one more, last, that stands for no usable answer."""

    prior: Floats  # [contexts]
    # What a right step is worth in each context. It weighs the belief when one is reported.
    worth: Floats
    transitions: Floats  # [contexts, contexts]
    gaps_steps: Ints  # ascending distances between two readings
    fresh: Floats  # [settings, answers, true context]: the chance of an answer drawn afresh
    # [earlier setting, later setting, gaps, 2]: within one bout, the chance that the later reading
    # only repeats the earlier one, if that was wrong and if it was right.
    repeats: Floats
    usual_log_odds: Floats  # [settings, answers]: of the recogniser's probability for its answer
    trust: Floats  # [settings]: how far log-odds above the usual ones speak for an answer

    def take_settings(self, kept: Ints) -> Self:
        return self._replace(
            fresh=self.fresh[kept],
            repeats=self.repeats[kept][:, kept],
            usual_log_odds=self.usual_log_odds[kept],
            trust=self.trust[kept],
        )

    def repeats_by_context(self) -> Floats:
        """[earlier setting, earlier answer, later setting, gaps, true context]."""
        was_right = np.eye(*self.fresh.shape[1:], dtype=np.int64)
        return np.ascontiguousarray(self.repeats[..., was_right].transpose(0, 3, 1, 2, 4))


def joint_chance(
    belief: Floats, unchanged: Floats, fresh: Floats, repeats: Floats, is_repeat: Floats
) -> Floats:
    """Each context's chance together with an answer. The last axis is the context.

    `unchanged` is the part of `belief` whose bout has gone on since the last reading. Only that
    part can merely repeat the last answer, and a mere repeat is no evidence.
    """
    return belief * fresh + unchanged * repeats * (is_repeat - fresh)


def log_odds(probabilities: Floats) -> Floats:
    probabilities = probabilities.astype(float).round(2)  # as an outcome table stores them
    odds: Floats = np.log((probabilities + _SURE) / (1 + _SURE - probabilities))
    return odds
