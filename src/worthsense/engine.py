"""One task's decision loop: samples, recogniser, policy, decision. It does no I/O."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from worthsense.labels import UNKNOWN
from worthsense.modes import OFF, SLEEP, Mode, Setting, merged
from worthsense.policies.base import ASLEEP, FAILED, NO_ANSWER, NO_CONTEXT
from worthsense.policies.safety import Agreement
from worthsense.policies.stored import PolicyFile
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


class Engine:
    """Each step calls `plan`, runs the sensors as it says, and hands their samples to `decide`."""

    def __init__(self, recogniser: Recogniser, policy: PolicyFile) -> None:
        if not set(policy.contexts) <= set(recogniser.contexts):
            raise policy.other_contexts(recogniser.contexts)
        self.recogniser, self.step_s = recogniser, recogniser.recipe.step_s
        self._names = list(recogniser.settings)
        self._policy = policy.build(recogniser.contexts, self._names, self.step_s)
        self.agreement = Agreement(policy.forecast.agreement if policy.forecast else None)
        self.restart()

    def restart(self) -> None:
        """Forgets the past, because time has jumped."""
        self._policy.restart()
        self._feeds = {
            name: Feed(sensor, self.recogniser.recipe)
            for name, sensor in self.recogniser.sensors.items()
        }
        self._chosen, self._confidence, self._reason = SLEEP, 0.0, ""
        self._running: dict[str, Mode] = {}

    def plan(self) -> Setting:
        """The modes that the sensors need in the coming step."""
        index = int(self._policy.choose()[0])
        self._reason = self._policy.reason(self.recogniser.contexts)
        if index == ASLEEP:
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
        if context == NO_CONTEXT:
            return Decision(setting, UNKNOWN, 0.0, self._reason)
        confidence = self._policy.confidence() or self._confidence
        return Decision(
            setting, self.recogniser.contexts[context], confidence, self._reason, agreed
        )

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
