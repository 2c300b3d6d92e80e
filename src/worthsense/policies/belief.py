"""The belief policy: it keeps a probability for each context, and reads when doubt is worth it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from worthsense.policies.base import ASLEEP, NO_ANSWER, NO_CONTEXT, NOTHING_KNOWN, Policy, with_plan
from worthsense.policies.belief_model import BeliefModel, joint_chance, log_odds
from worthsense.samples import Floats, Ints

_BELIEVED = -3  # as a reported context: whichever the belief favours
_SURE = 0.8


class Plans(NamedTuple):
    """After a reading, the option whose `values` are highest under the belief is taken."""

    start: Ints  # [policies]: the first setting
    values: Floats  # [policies, setting just read, its answer, options, contexts]
    sleep_steps: Ints  # [policies, setting just read, its answer, options]
    setting: Ints  # like `sleep_steps`: the one to read after the sleep


class BeliefPolicy(Policy):
    def __init__(
        self, model: BeliefModel, plans: Plans, contexts: Ints, settings: Ints, context_count: int
    ) -> None:
        """`contexts` and `settings` give the caller's code for each of the model's."""
        self.size, self._model, self._plans = len(plans.start), model, plans
        self._contexts, self._settings = contexts, settings
        known = contexts != NO_CONTEXT
        self._answer_of = np.full(context_count + 1, len(contexts))
        self._answer_of[contexts[known]] = np.flatnonzero(known)
        self._worth = model.worth * known
        self._stays = model.transitions.diagonal().copy()
        self._repeats = model.repeats_by_context()
        self._uses_confidence = bool(model.trust.any())

    def restart(self) -> None:
        self._belief = np.tile(self._model.prior, (self.size, 1))
        self._unchanged = np.zeros_like(self._belief)
        self._age_steps, self._sleep_steps, self._last_setting = np.zeros((3, self.size), np.int64)
        self._last_answer = np.full(self.size, len(self._contexts))
        self._next_setting = self._plans.start.copy()
        self._reported = np.full(self.size, NO_CONTEXT)

    def choose(self) -> Ints:
        asleep = self._age_steps < self._sleep_steps
        return np.where(asleep, ASLEEP, self._settings[self._next_setting])

    def observe(self, answers: Ints, confidences: Floats | None = None) -> Ints:
        self._belief = self._belief.dot(self._model.transitions)
        self._unchanged *= self._stays
        self._age_steps += 1
        (members,) = (answers != NO_ANSWER).nonzero()
        if len(members):
            # Plain indices and views are several times faster than arrays of one index.
            self._read(members if len(members) > 1 else members[0], answers, confidences)
        believed = self._contexts[(self._belief * self._worth).argmax(axis=1)]
        return np.where(self._reported == _BELIEVED, believed, self._reported)

    def _read(self, members: Ints, answers: Ints, confidences: Floats | None) -> None:
        model, plans = self._model, self._plans
        setting, last_answer = self._next_setting[members], self._last_answer[members]
        answer = self._answer_of[answers[members]]
        gap = model.gaps_steps[:-1].searchsorted(self._age_steps[members])
        belief = joint_chance(
            self._belief[members],
            self._unchanged[members],
            model.fresh[setting, answer],
            self._repeats[self._last_setting[members], last_answer, setting, gap],
            (answer == last_answer)[..., None],
        )
        if self._uses_confidence and confidences is not None and np.any(answer != last_answer):
            # The probabilities behind a repeated answer repeat too, so only a new one counts.
            surplus = log_odds(confidences[members]) - model.usual_log_odds[setting, answer]
            weight = np.where(answer != last_answer, model.trust[setting] * surplus, 0)
            named = answer[..., None] == np.arange(len(self._contexts))
            belief *= np.exp(named * np.where(np.isnan(weight), 0, weight)[..., None])
        belief /= belief.sum(axis=-1, keepdims=True)
        option = (plans.values[members, setting, answer] @ belief[..., None]).argmax(axis=-2)[
            ..., 0
        ]
        self._belief[members] = self._unchanged[members] = belief
        self._last_setting[members], self._last_answer[members] = setting, answer
        self._age_steps[members] = 0
        self._sleep_steps[members] = plans.sleep_steps[members, setting, answer, option]
        self._next_setting[members] = plans.setting[members, setting, answer, option]
        # A failure stays unknown, and a context that the model lacks is taken at its word.
        usable = answer < len(self._contexts)
        self._reported[members] = np.where(usable, _BELIEVED, answers[members])

    def confidence(self) -> float | None:
        if self._reported[0] != _BELIEVED:
            return None
        return float(self._belief[0, (self._belief[0] * self._worth).argmax()])

    def reason(self, contexts: Sequence[str]) -> str:
        left_steps = int(self._sleep_steps[0] - self._age_steps[0])
        if self._reported[0] != _BELIEVED:
            return with_plan(NOTHING_KNOWN, left_steps)
        ranked = sorted(zip(self._belief[0].tolist(), self._contexts.tolist(), strict=True))
        *others, (share, first) = [each for each in ranked if each[1] != NO_CONTEXT]
        if share >= _SURE or not others:
            return with_plan(f"it is {share:.0%} sure of {contexts[first]}", left_steps)
        other_share, other = others[-1]
        doubt = f"{contexts[first]} ({share:.0%}) or {contexts[other]} ({other_share:.0%})"
        return with_plan(f"it may be {doubt}", left_steps)
