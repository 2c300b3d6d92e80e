"""What keeps any policy honest: a longest sleep, and a rare audit with all sensors on."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from worthsense.policies.base import FAILED, NO_ANSWER, NO_CONTEXT, Policy
from worthsense.samples import Bools, Floats, Ints

_RECENT_AUDITS, _FEWEST_AUDITS = 30, 10
# Agreement may be this far below its forecast, and then 2.5 standard errors more, unremarked.
_SLACK, _STANDARD_ERRORS = 0.05, 2.5


class Audited(Policy):
    """Runs the audit setting now and then, and compares its answer with what was reported.

    The inner policy learns nothing from an audit: to it, that step gave no answer.
    """

    def __init__(self, inner: Policy, audit_setting: int, every_steps: int) -> None:
        self.inner, self.size = inner, inner.size
        self._setting, self._every_steps = audit_setting, every_steps
        # Restarts leave the count alone. Starting halfway, a short run pays its fair share.
        self._steps = every_steps // 2
        self._due: Bools | None = None
        self._auditing: Bools | None = None
        self._agreed: bool | None = None

    def restart(self) -> None:
        self.inner.restart()

    def take_over(self, context: int, confidence: float, age_steps: int) -> None:
        self.inner.take_over(context, confidence, age_steps)

    def count_on(self, before: "Audited") -> None:
        """Else policies that take short turns would be audited never, or always."""
        self._steps, self._due = before._steps, before._due

    def choose(self) -> Ints:
        settings = self.inner.choose()
        if self._due is None:
            self._auditing = None
            return settings
        # A policy that runs this setting by itself would only be compared with itself.
        self._auditing = self._due & (settings != self._setting)
        return np.where(self._due, self._setting, settings)

    def observe(self, answers: Ints, confidences: Floats | None = None) -> Ints:
        auditing, self._agreed = self._auditing, None
        if auditing is None or self._due is None:
            contexts = self.inner.observe(answers, confidences)
        else:
            held = self.inner.observe(np.where(auditing, NO_ANSWER, answers), confidences)
            answered = auditing & (answers > FAILED)
            if answered[0] and held[0] != NO_CONTEXT:
                self._agreed = bool(held[0] == answers[0])
            contexts = np.where(answered & (held == NO_CONTEXT), answers, held)
            warming = auditing & (answers == NO_ANSWER)
            self._due = warming if warming.any() else None
        self._steps += 1
        if self._steps >= self._every_steps:
            self._steps, self._due = 0, np.ones(self.size, bool)
        return contexts

    def reason(self, contexts: Sequence[str]) -> str:
        if self._auditing is not None and self._auditing[0]:
            return "an audit with all sensors on"
        return self.inner.reason(contexts)

    def confidence(self) -> float | None:
        return self.inner.confidence()

    def agreed(self) -> bool | None:
        return self._agreed


class Agreement:
    """The recent audits, and whether they fall short of the forecast by more than chance."""

    def __init__(self, expected: float | None) -> None:
        self.expected = expected  # of the policy that runs now
        self.warning: str | None = None
        self._recent: deque[tuple[bool, float]] = deque(maxlen=_RECENT_AUDITS)

    def add(self, agreed: bool) -> None:
        if self.expected is None:
            return
        self._recent.append((agreed, self.expected))
        if (count := len(self._recent)) < _FEWEST_AUDITS:
            return
        share, expected = np.mean(self._recent, axis=0).round(9).tolist()
        usual = max(expected - _SLACK, 0.0)
        # Once raised, the warning stays until agreement is back to the usual.
        margin = 0 if self.warning else _STANDARD_ERRORS * (usual * (1 - usual) / count) ** 0.5
        self.warning = None
        if share < usual - margin:
            self.warning = (
                f"only {share:.0%} of the last {count} audits agreed with the reported context, "
                f"and {expected:.0%} should; the recogniser no longer fits, so train it anew"
            )
