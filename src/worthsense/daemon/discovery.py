"""Home Assistant's device discovery: one retained message that lists every entity."""

import re
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

from worthsense.daemon.publisher import Publisher


class Entity(NamedTuple):
    """In `options`, the value of a key that ends in `_topic` starts at the device's root."""

    platform: str
    key: str
    name: str
    options: Mapping[str, object]


def sensor(key: str, name: str, topic: str, value: str, **options: object) -> Entity:
    """`value` is a Jinja expression. Users' text belongs in `options`, never in a template."""
    reading = {"state_topic": topic, "value_template": f"{{{{ {value} }}}}"}
    return Entity("sensor", key, name, reading | options)


def measurement(
    key: str, name: str, topic: str, value: str, unit: str, **options: object
) -> Entity:
    options = {"unit_of_measurement": unit, "state_class": "measurement"} | options
    return sensor(key, name, topic, value, **options)


def binary_sensor(key: str, name: str, topic: str, condition: str, **options: object) -> Entity:
    value = f"'None' if ({condition}) is none else 'ON' if ({condition}) else 'OFF'"
    return sensor(key, name, topic, value, **options)._replace(platform="binary_sensor")


class Discovery:
    def __init__(self, publisher: Publisher, device: str) -> None:
        self._publisher, self._device = publisher, device
        self._topic: str | None = None
        self._platforms: dict[str, str] = {}
        self._version = version("worthsense")

    def publish(self, prefix: str | None, entities: Iterable[Entity]) -> None:
        """Without a prefix, the device is taken out of Home Assistant."""
        identifier = f"worthsense_{self._device}"
        topic = prefix and f"{prefix}/device/{identifier}/config"
        if self._topic and self._topic != topic:
            self._publisher.retain(self._topic, None)
        self._topic = topic
        if not topic:
            return
        components = {each.key: self._component(identifier, each) for each in entities}
        self._platforms |= {key: each["platform"] for key, each in components.items()}
        # Home Assistant removes an entity that is listed with its platform alone.
        components = {key: {"platform": of} for key, of in self._platforms.items()} | components
        message = {
            "device": {
                "identifiers": [identifier],
                "name": f"worthsense {self._device}",
                "sw_version": self._version,
            },
            "origin": {"name": "worthsense", "sw_version": self._version},
            "availability_topic": self._publisher.availability,
            "qos": 1,
            "components": components,
        }
        self._publisher.retain(topic, message)

    def _component(self, identifier: str, entity: Entity) -> dict[str, Any]:
        slug = "_".join(re.findall("[a-z0-9]+", f"{identifier} {entity.key}".lower()))
        return {
            "platform": entity.platform,
            "unique_id": f"{identifier}--{entity.key}",
            "default_entity_id": f"{entity.platform}.{slug}",
            "name": entity.name,
        } | {
            key: f"{self._publisher.root}/{value}" if key.endswith("_topic") else value
            for key, value in entity.options.items()
        }
