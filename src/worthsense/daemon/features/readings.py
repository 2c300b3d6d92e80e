"""The latest heart rate, battery level and position. No sensor is switched on for these."""

import math
from collections.abc import Iterator
from typing import ClassVar

from worthsense.daemon.discovery import Entity, binary_sensor, measurement
from worthsense.daemon.feature import Feature, Sections
from worthsense.daemon.supervisor import Supervisor
from worthsense.daemon.transitions import iso_time
from worthsense.samples import CHANNELS, NS_PER_S, Kind, Samples, to_ns

_CURRENT_FOR_S = 300
# Home Assistant drops a position without an accuracy, and not every receiver states one.
_ASSUMED_ACCURACY_M = 50


class Latest(Feature):
    """Keeps the last row of one kind of sensor."""

    kind: ClassVar[Kind]
    _samples: Samples | None = None

    @property
    def configured(self) -> bool:
        return any(each.kind is self.kind for each in self.service.config.offered.values())

    def on_samples(self, sensor: Supervisor, batches: list[Samples]) -> None:
        if sensor.kind is self.kind:
            self._samples = next((each for each in reversed(batches) if len(each)), self._samples)

    def latest(self) -> dict[str, float]:
        """The channels that have a value, and `wall_ns`. Nothing, if the row is old."""
        service, samples = self.service, self._samples
        if samples is None or service.sensing.holds:
            return {}
        t_ns = int(samples.t_ns[-1])
        if service.clock.now_ns() - t_ns > to_ns(_CURRENT_FOR_S):
            return {}
        row = zip(CHANNELS[self.kind], samples.values[-1].tolist(), strict=True)
        values = {name: value for name, value in row if math.isfinite(value)}
        return values | {"wall_ns": service.clock.wall_ns(t_ns) or 0}


def _rounded(value: float | None, scale: float = 1) -> int | None:
    return None if value is None else round(value * scale)


class HeartRate(Latest):
    kind = Kind.HEART_RATE

    def topics(self) -> Sections:
        if not self.configured:
            return {}
        row = self.latest()
        return {
            "heart_rate": {
                "bpm": _rounded(row.get("bpm")),
                "strap_battery_percent": _rounded(row.get("battery_share"), 100),
                # Whole seconds, or the clocks' jitter would pass for a new reading.
                "time": iso_time(int(row["wall_ns"] // NS_PER_S * NS_PER_S)) if row else None,
            }
        }

    def entities(self) -> Iterator[Entity]:
        if self.configured:
            yield measurement("heart_rate", "Heart rate", "heart_rate", "value_json.bpm", "bpm")


class Battery(Latest):
    kind = Kind.BATTERY

    def topics(self) -> Sections:
        if not self.configured:
            return {}
        row = self.latest()
        charging = bool(row["charging"]) if "charging" in row else None
        return {"battery": {"percent": _rounded(row.get("level_share"), 100), "charging": charging}}

    def entities(self) -> Iterator[Entity]:
        if self.configured:
            level, charging = "value_json.percent", "value_json.charging"
            yield measurement("battery", "Battery", "battery", level, "%", device_class="battery")
            yield binary_sensor(
                "charging", "Charging", "battery", charging, device_class="battery_charging"
            )


class Location(Latest):
    """Off by default. Positions are never retained, so the broker holds none afterwards."""

    kind = Kind.GPS
    _sent: Samples | None = None

    def on_report(self) -> None:
        service, mqtt = self.service, self.service.config.mqtt
        if not mqtt.coordinates or self._sent is self._samples or not service.publisher.online:
            return
        self._sent, row = self._samples, self.latest()
        if not row.keys() >= {"lat", "lon"}:
            return
        lat, lon, wall_ns = round(row["lat"], 6), round(row["lon"], 6), int(row["wall_ns"])
        accuracy_m = math.ceil(row.get("accuracy_m") or _ASSUMED_ACCURACY_M)
        position = {"latitude": lat, "longitude": lon, "gps_accuracy": accuracy_m}
        topic = f"{service.publisher.root}/location"
        service.publisher.send(topic, position | {"time": iso_time(wall_ns)})
        if mqtt.owntracks_user:
            fix = {"lat": lat, "lon": lon, "acc": accuracy_m, "tst": wall_ns // NS_PER_S}
            speed = {"vel": round(3.6 * row["speed_mps"])} if "speed_mps" in row else {}
            service.publisher.send(
                f"owntracks/{mqtt.owntracks_user}/{service.plan.device}",
                {"_type": "location", "tid": service.plan.device[-2:], **fix, **speed},
            )

    def entities(self) -> Iterator[Entity]:
        if self.configured and self.service.config.mqtt.coordinates:
            tracker = {"json_attributes_topic": "location", "source_type": "gps"}
            yield Entity("device_tracker", "location", "Location", tracker)
