"""Whether the sensors, the disk and the broker work, and what had to be dropped."""

from collections.abc import Iterator

from worthsense.daemon.commands import Private
from worthsense.daemon.discovery import Entity, binary_sensor, sensor
from worthsense.daemon.feature import Feature, Sections
from worthsense.daemon.log import EVER
from worthsense.daemon.record import StepRecord


class Health(Feature):
    _failed: frozenset[str] = frozenset()

    def on_step(self, step: StepRecord) -> None:
        service = self.service
        failed = frozenset(each.name for each in service.daemon.supervisors if each.fault)
        if changed := failed ^ self._failed:
            self._failed = failed
            for name in sorted(changed):
                service.logbook.note("sensor", name=name, works=name not in failed)
            service.publisher.retain(f"{service.publisher.root}/health", self._health())

    def topics(self) -> Sections:
        return {"health": self._health()}

    def status(self) -> Sections:
        service, publisher = self.service, self.service.publisher
        today = service.logbook.totals.get(service.logbook.today(), {})
        # A fault's text can name a device's address, or a path.
        sensors = {
            each.name: {
                "mode": str(each.wanted),
                "fault": each.fault,
                "notice": each.driver.notice,
                "bad_frames": each.driver.bad_frames,
            }
            for each in service.daemon.supervisors
        }
        return {
            "health": self._health(),
            "sensors": Private(sensors),
            "mqtt": Private(
                broker=str(service.plan.endpoint.address),
                online=publisher.online,
                fault=publisher.fault,
                waiting_events=len(publisher.outbox),
                sent_bytes_today=today.get("sent_bytes", 0),
            ),
            "disk": Private(service.state.faults),
        }

    def entities(self) -> Iterator[Entity]:
        problem = {"device_class": "problem", "entity_category": "diagnostic"}
        yield binary_sensor("disk", "Disk", "health", "value_json.disk != 'ok'", **problem)
        for name in self.service.config.sensors:
            failed = f"value_json.sensors['{name}'] != 'ok'"
            yield binary_sensor(f"{name}_sensor", f"Sensor {name}", "health", failed, **problem)
        for key in ("dropped_events", "dropped_commands"):
            yield sensor(
                key,
                key.replace("_", " ").capitalize(),
                "health",
                f"value_json.{key}",
                state_class="total_increasing",
                entity_category="diagnostic",
            )

    def _health(self) -> dict[str, object]:
        service = self.service
        sensors = {
            each.name: "failed" if each.fault else "ok" for each in service.daemon.supervisors
        }
        return {
            "ok": not service.state.faults and "failed" not in sensors.values(),
            "sensors": sensors,
            "disk": "failed" if service.state.faults else "ok",
            "dropped_events": service.publisher.outbox.dropped,
            "dropped_commands": service.dispatcher.dropped,
            "lost_steps": service.logbook.totals[EVER].get("lost_steps", 0),
        }
