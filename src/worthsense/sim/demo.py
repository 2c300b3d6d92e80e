"""A simulated day through the daemon and the embedded broker, beside always-on."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import aiomqtt

from worthsense.config import LOOPBACK, Address, Config, ConfigFile
from worthsense.daemon.assembly import assemble
from worthsense.daemon.broker import embedded_broker, free_port
from worthsense.daemon.link import Client, Endpoint
from worthsense.daemon.loop import Daemon
from worthsense.daemon.publisher import TOPIC_ROOT, Publisher
from worthsense.daemon.record import StepRecord
from worthsense.daemon.transitions import Transitions
from worthsense.labels import DEFAULT_TASK, UNKNOWN, Score
from worthsense.samples import Kind
from worthsense.sim.clock import VirtualClock
from worthsense.sim.person import Person
from worthsense.sim.sweep import fixed_answers

_DEVICE = "demo"
_SENSORS = (Kind.ACCELEROMETER, Kind.GPS, Kind.WIFI, Kind.HEART_RATE)

OnEvent = Callable[[str, dict[str, Any]], None]


@dataclass(frozen=True)
class DemoResult:
    switching: Score
    always_on: Score
    sleep_ma: float
    mqtt_events: int


async def run_demo(seed: int, policy: str, duration_s: float, on_event: OnEvent) -> DemoResult:
    person = Person(seed, duration_s)
    config = Config.model_validate(
        {
            "sensors": {
                kind.value: {"driver": "sim", "options": {"seed": seed}} for kind in _SENSORS
            },
            "tasks": {DEFAULT_TASK: {"policy": policy}},
        }
    )
    daemon = assemble(ConfigFile(Path("demo"), config), VirtualClock(person.start_wall_ns))
    score = Score()

    async def keep_score(step: StepRecord) -> None:
        score.add(step.context, step.label, step.modelled_ma)

    listen_at = Endpoint(Address(LOOPBACK, free_port()))
    async with embedded_broker(listen_at) as broker, Client(broker) as subscriber:
        await subscriber.subscribe(f"{TOPIC_ROOT}/{_DEVICE}/#", qos=1)
        listening = asyncio.create_task(_listen(subscriber, on_event))
        try:
            async with Publisher(broker, _DEVICE, paced=True) as publisher:
                await daemon.run([Transitions(publisher), keep_score], person.duration_ns)
            events = await listening
        finally:
            listening.cancel()
    return DemoResult(score, _always_on(daemon, person), daemon.currents.sleep_ma, events)


async def _listen(subscriber: aiomqtt.Client, on_event: OnEvent) -> int:
    """Counts events until the daemon signs off."""
    events = 0
    async for message in subscriber.messages:
        if message.payload == b"offline":
            break
        if message.topic.value.endswith("/event"):
            on_event(message.topic.value, json.loads(message.payload))
            events += 1
    return events


def _always_on(daemon: Daemon, person: Person) -> Score:
    """The same day and recogniser with every sensor on throughout."""
    recogniser = daemon.engines[DEFAULT_TASK].recogniser
    name, trained = max(recogniser.settings.items(), key=lambda each: len(each[1].modes))
    answers = fixed_answers(person, replace(recogniser, settings={name: trained})).contexts[:, 0]
    contexts, current_ma = (
        (*recogniser.contexts, UNKNOWN),
        daemon.currents.running_ma(trained.modes),
    )
    score = Score()
    for answer, label in zip(
        answers, person.step_labels(DEFAULT_TASK, recogniser.recipe.step_s), strict=True
    ):
        score.add(contexts[answer], label, current_ma)
    return score
