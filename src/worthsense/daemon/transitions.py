"""From steps to each task's state, and to an event whenever its context changes."""

from dataclasses import replace
from datetime import UTC, datetime

from worthsense.daemon.publisher import Publisher
from worthsense.daemon.record import StepRecord
from worthsense.drivers.base import Origin
from worthsense.labels import UNKNOWN
from worthsense.modes import SLEEP
from worthsense.samples import NS_PER_S


def iso_time(wall_ns: int | None) -> str | None:
    if wall_ns is None:
        return None
    return datetime.fromtimestamp(wall_ns / NS_PER_S, UTC).isoformat("T", "milliseconds")


class Transitions:
    """A listener. With a paced publisher, each step waits until the broker has its event."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher
        self.latest: dict[str, StepRecord] = {}
        self._previous: dict[str, str | None] = {}

    async def __call__(self, step: StepRecord) -> None:
        if self.add(step):
            await self._publisher.keep_pace()

    def add(self, step: StepRecord) -> bool:
        """Whether the context has changed."""
        before, self.latest[step.task] = self.latest.get(step.task), step
        if before and before.context == step.context:
            return False
        self._previous[step.task] = before.context if before else None
        fields = {"event_type": step.context, **self.state(step.task)}
        self._publisher.send_event(step.task, fields, step.end_ns)
        self.publish_state(step.task)
        return True

    def begin(self, task: str, at_ns: int, wall_ns: int | None, origin: Origin) -> None:
        """Replaces the state that an earlier run left on the broker. This is no transition."""
        blank = (SLEEP, UNKNOWN, 0.0, 0.0, None, 0.0, None)
        self.latest[task] = StepRecord(task, at_ns, at_ns, wall_ns, *blank, origin, "starting")
        self._previous[task] = None
        self.publish_state(task)

    def interrupt(self, at_ns: int, wall_ns: int | None, reason: str) -> None:
        """Nothing is known from this moment on."""
        for step in list(self.latest.values()):
            ended = replace(step, start_ns=at_ns, end_ns=at_ns, wall_ns=wall_ns, reason=reason)
            self.add(replace(ended, setting=SLEEP, context=UNKNOWN, confidence=0.0))
            self.publish_state(step.task)

    def forget(self, task: str) -> None:
        del self.latest[task]
        self._publisher.retain(f"{self._publisher.root}/{task}/state", None)

    def state(self, task: str) -> dict[str, object]:
        step = self.latest[task]
        return {
            "context": step.context,
            "previous": self._previous[task],
            "confidence": round(step.confidence, 3),
            "setting": step.setting,
            "reason": step.reason,
            "time": iso_time(step.wall_ns),
            "elapsed_s": round(step.end_ns / NS_PER_S, 3),
            "origin": step.origin,
        }

    def publish_state(self, task: str) -> None:
        self._publisher.retain(f"{self._publisher.root}/{task}/state", self.state(task))
