"""One task's decision loop: samples, recogniser, policy, decision. It does no I/O."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from worthsense.labels import UNKNOWN
from worthsense.modes import OFF, SLEEP, Mode, Setting, merged
from worthsense.policies.base import ASLEEP, FAILED, NO_ANSWER, NO_CONTEXT, Policy
from worthsense.policies.safety import Agreement, Audited
from worthsense.policies.stored import Forecast, PolicyFile
from worthsense.recognition.feed import Feed
from worthsense.recognition.recogniser import Recogniser
from worthsense.samples import Floats, Samples

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Decision:
    setting: str
    context: str
    confidence: float
    reason: str = ""  # why this setting ran, in words
    # In an audit step: whether the context that was held is the one that all sensors give.
    agreed: bool | None = None


class Gating(Protocol):
    """What may put a step to sleep, whatever the policy wants."""

    def objection(self) -> str | None:
        """Before each step: why it must sleep, if it must."""

    def record(self, answer: int, error: float) -> None:
        """After each step. The answer is the held context if the policy slept by itself."""

    def interrupt(self) -> None: ...


class Engine:
    """Each step calls `plan`, runs the sensors as it says, and hands their samples to `decide`."""

    def __init__(self, recogniser: Recogniser, policy: PolicyFile) -> None:
        self.recogniser, self.step_s = recogniser, recogniser.recipe.step_s
        self._names = list(recogniser.settings)
        self.gate: Gating | None = None
        self.agreement = Agreement(None)
        self._audited: Audited | None = None
        self._held: int = NO_CONTEXT  # the context that was last reported
        self._confidence: float = 0.0
        self._age_steps: int = 0  # of the last answer
        self._next: tuple[PolicyFile, Policy] | None = None
        self._adopt(policy, self.built(policy))
        self.restart()

    @property
    def forecast(self) -> Forecast | None:
        """That of the policy which runs now."""
        return self.policy.forecast

    def built(self, policy: PolicyFile) -> Policy:
        """Refuses a policy that does not fit the recogniser."""
        if not set(policy.contexts) <= set(self.recogniser.contexts):
            raise policy.other_contexts(self.recogniser.contexts)
        return policy.build(self.recogniser.contexts, self._names, self.step_s)

    def switch(self, policy: PolicyFile) -> None:
        """The policy takes over with the next `plan`. Context, warm sensors and audits go on."""
        self._next = None if policy is self.policy else (policy, self.built(policy))

    def succeed(self, old: "Engine") -> None:
        """Goes on, between two steps, from the engine that a reload replaces."""
        if old.recogniser.contexts != self.recogniser.contexts:
            return
        self._held, self._confidence, self._age_steps = old._held, old._confidence, old._age_steps
        self._audited = old._audited
        self._next = self._next or (self.policy, self._policy)
        # A recogniser that was trained anew is not to blame for the old one's audits.
        if old._accuracies == self._accuracies:
            self.agreement = old.agreement

    def restart(self) -> None:
        """Forgets the past, because time has jumped."""
        self._policy.restart()
        self._feeds = {
            name: Feed(sensor, self.recogniser.recipe)
            for name, sensor in self.recogniser.sensors.items()
        }
        self._chosen, self._confidence, self._reason = SLEEP, 0.0, ""
        self._running: dict[str, Mode] = {}
        self._held, self._age_steps = NO_CONTEXT, 0
        if self.gate:
            self.gate.interrupt()

    def plan(self) -> Setting:
        """The modes that the sensors need in the coming step."""
        if self._next:
            self._adopt(*self._next)
            if self._held != NO_CONTEXT:
                self._policy.take_over(self._held, self._confidence, self._age_steps)
        index = int(self._policy.choose()[0])
        objection = self.gate.objection() if self.gate else None
        self._reason = objection or self._policy.reason(self.recogniser.contexts)
        if objection or index == ASLEEP:
            self._chosen, self._running = SLEEP, {}
            return self._running
        self._chosen = self._names[index]
        wanted = self.recogniser.settings[self._chosen].modes
        # A silent sensor stays on beside its stand-ins, or its return would go unnoticed.
        self._running = merged(
            *(
                {name: self._feeds[name].due(mode) for name, mode in setting.items()}
                for setting in (wanted, self._stand_in(wanted))
            )
        )
        return self._running

    def decide(self, samples: Mapping[str, Samples]) -> Decision:
        """Ends the step. A sensor that has failed is missing from `samples`."""
        for name, feed in self._feeds.items():
            feed.advance(self._running.get(name, OFF), samples.get(name))
        setting, answer = self._answer()
        context = int(self._policy.observe(np.array([answer]), np.array([self._confidence]))[0])
        if (agreed := self._policy.agreed()) is not None:
            self._note_audit(agreed)
        if answer == NO_ANSWER and context == NO_CONTEXT:
            context = self._held  # a policy that has just taken over may know nothing yet
        self._held, self._age_steps = context, self._age_steps + 1 if answer == NO_ANSWER else 0
        confidence = self._policy.confidence() or self._confidence
        if self.gate:
            self.gate.record(context if setting == SLEEP else answer, 1 - confidence)
        if context == NO_CONTEXT:
            return Decision(setting, UNKNOWN, 0.0, self._reason)
        return Decision(
            setting, self.recogniser.contexts[context], confidence, self._reason, agreed
        )

    @property
    def _accuracies(self) -> list[float | None]:
        return [each.accuracy for each in self.recogniser.settings.values()]

    def _adopt(self, stored: PolicyFile, policy: Policy) -> None:
        self.policy, self._policy, self._next = stored, policy, None
        self.agreement.expected = self.forecast.agreement if self.forecast else None
        if isinstance(policy, Audited):
            if self._audited:
                policy.count_on(self._audited)
            self._audited = policy

    def _note_audit(self, agreed: bool) -> None:
        warned = self.agreement.warning
        self.agreement.add(agreed)
        if self.agreement.warning and not warned:
            logger.warning("%s: %s", self.recogniser.task, self.agreement.warning)

    def _stand_in(self, wanted: Setting) -> Setting:
        """The best setting without the wanted sensors that are silent, if any are."""
        silent = {name for name in wanted if self._feeds[name].is_silent}
        if not silent:
            return {}
        left = (each.modes for each in self.recogniser.settings.values())
        return next((modes for modes in left if silent.isdisjoint(modes)), {})

    def _answer(self) -> tuple[str, int]:
        """The chosen setting's answer, or else that of the best setting that has its data."""
        if self._chosen == SLEEP:
            return SLEEP, NO_ANSWER
        wanted = self.recogniser.settings[self._chosen].modes
        if not all(self._feeds[name].is_ready(mode) for name, mode in wanted.items()):
            return self._chosen, NO_ANSWER
        for name in (self._chosen, *self._names):
            trained = self.recogniser.settings[name]
            if (features := self._features(trained.modes)) is not None:
                probabilities = trained.classifier.probabilities(features)[0]
                answer = int(probabilities.argmax())
                self._confidence = float(probabilities[answer])
                return name, answer
        return self._chosen, FAILED

    def _features(self, setting: Setting) -> Floats | None:
        parts = []
        for name, mode in setting.items():
            feed = self._feeds[name]
            if (reading := feed.reading(mode)) is None:
                return None
            age_steps = np.array([feed.age_steps])
            parts.append(self.recogniser.recipe.describe(mode, reading[None], age_steps))
        return np.concatenate(parts, axis=1)
