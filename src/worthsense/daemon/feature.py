"""How a feature plugs into the service. Each is a subclass, listed in `features.FEATURES`."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from worthsense.daemon.commands import Command
from worthsense.daemon.discovery import Entity
from worthsense.daemon.record import StepRecord
from worthsense.daemon.supervisor import Supervisor
from worthsense.samples import Samples

if TYPE_CHECKING:
    from worthsense.daemon.service import Service

Sections = Mapping[str, Mapping[str, object]]


class Feature:
    """A feature overrides what it needs. No hook but `run` may wait."""

    def __init__(self, service: "Service") -> None:
        self.service = service

    def on_load(self) -> None:
        """At the start, and after each reload."""

    def on_samples(self, sensor: Supervisor, batches: list[Samples]) -> None:
        """Raw samples, as they are read."""

    def amended(self, step: StepRecord) -> StepRecord:
        """The step as it is to be logged."""
        return step

    def on_step(self, step: StepRecord) -> None:
        """After the step's event is on its way."""

    def on_report(self) -> None:
        """Before the topics are published: once a minute, and after a command that changes them."""

    async def run(self) -> None:
        """A task of the feature's own, which is cancelled when the service stops."""

    def commands(self) -> Iterable[Command[Any]]:
        """They are served over MQTT and through the control socket."""
        return ()

    def topics(self) -> Sections:
        """Retained topics under the device's root. Each is sent when it has changed."""
        return {}

    def status(self) -> Sections:
        """Sections of `status`. One that is a `Private` never goes over MQTT."""
        return self.topics()

    def entities(self) -> Iterable[Entity]:
        """For Home Assistant."""
        return ()
