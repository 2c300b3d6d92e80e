"""The presence sensors of the reminders. They run whatever the tasks' policies switch off."""

from collections.abc import Iterator

from worthsense.daemon.service import Service
from worthsense.daemon.supervisor import Supervisor
from worthsense.drivers.base import Hookup
from worthsense.drivers.registry import driver_factory
from worthsense.modes import OFF, ON, Sensor
from worthsense.reminder_config import RemindersConfig
from worthsense.reminders.presence import Presence
from worthsense.samples import Kind


def _sensors(settings: RemindersConfig) -> Iterator[tuple[str, str, dict[str, object]]]:
    """Each one's name, driver and options."""
    if settings.input:
        for name in ("keyboard", "mouse"):
            yield name, "desktop_input", {"watch": name}
    if settings.camera:
        yield "motion", "webcam", {"device": settings.camera}
    if settings.microphone:
        yield "speech", "microphone", {"device": settings.microphone}
    for name, programs in settings.processes.items():
        yield name, "process", {"names": programs}


class Senses:
    def __init__(self, service: Service, settings: RemindersConfig) -> None:
        self._clock, file = service.clock, service.plan.file.path
        self.presence = Presence()
        self.supervisors = []
        for name, driver, options in _sensors(settings):
            sensor, currents = Sensor(Kind.PRESENCE), service.daemon.currents
            hookup = Hookup(name, sensor, self._clock, currents, file.parent)
            make = driver_factory(driver, options, hookup, file)
            self.supervisors.append(Supervisor(name, Kind.PRESENCE, make, self._clock))

    def switch(self, *, on: bool) -> None:
        for each in self.supervisors:
            each.switch(ON if on else OFF)

    async def catch_up(self) -> None:
        """The bits wait in the drivers until they are needed."""
        for each in self.supervisors:
            each.ask_to_read(self._clock.now_ns())
        await Supervisor.settle(self.supervisors)
        for each in self.supervisors:
            for samples in each.take():
                for t_ns, (active,) in zip(samples.t_ns, samples.values, strict=True):
                    self.presence.add(each.name, int(t_ns), bool(active))

    def status(self) -> dict[str, str]:
        return {
            each.name: each.fault or each.driver.notice or str(each.wanted)
            for each in self.supervisors
        }
