"""The real command, real signals and real brokers."""

import asyncio
import json
import signal
import sqlite3
from contextlib import asynccontextmanager, closing
from pathlib import Path

import aiomqtt
import pytest

from worthsense.config import Address
from worthsense.daemon.broker import LOOPBACK, free_port
from worthsense.daemon.publisher import Publisher, connect
from worthsense.daemon.record import StepRecord
from worthsense.drivers.base import Origin

SIM = Path(__file__).parents[2] / "configs/sim.yaml"
ROOT = "worthsense/v1/simulated"


@asynccontextmanager
async def running(cli, *arguments):
    process = await asyncio.create_subprocess_exec(
        *cli.command, "run", *map(str, arguments), stderr=asyncio.subprocess.PIPE
    )
    try:
        async with asyncio.timeout(60):
            assert b"running on simulated sensors" in await process.stderr.readline()
            yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def first(address, topic):
    async with asyncio.timeout(30), connect(address) as client:
        await client.subscribe(topic, qos=1)
        return await anext(client.messages)


async def stops_cleanly(process, number):
    process.send_signal(number)
    assert await process.stderr.read() == b"worthsense: stopped\n"
    assert await process.wait() == 0


async def test_run_publishes_to_a_named_broker_and_stops_on_sigterm(cli, mosquitto, tmp_path):
    address = mosquitto.address
    async with running(cli, "--config", SIM, "--mqtt", address, "--state", tmp_path) as process:
        event = json.loads((await first(address, f"{ROOT}/activity/event")).payload)
        assert (event["context"], event["origin"]) == ("still", "simulated")
        assert (await first(address, f"{ROOT}/availability")).payload == b"online"
        await stops_cleanly(process, signal.SIGTERM)
    state = await first(address, f"{ROOT}/activity/state")
    assert state.retain
    assert json.loads(state.payload) == event
    assert (await first(address, f"{ROOT}/availability")).payload == b"offline"
    with closing(sqlite3.connect(tmp_path / "log.sqlite")) as log:
        assert log.execute("SELECT context, label FROM steps").fetchone() == ("still", "still")


async def test_run_brings_its_own_broker_and_stops_on_sigint(cli, tmp_path):
    address, config = Address(LOOPBACK, free_port()), tmp_path / "config.yaml"
    config.write_text(f"{SIM.read_text()}\nmqtt: {{embedded_port: {address.port}}}")
    async with running(cli, "--config", config, "--state", tmp_path) as process:
        assert (await first(address, f"{ROOT}/availability")).payload == b"online"
        listening = f"0100007F:{address.port:04X} 00000000:0000 0A"
        assert listening in await asyncio.to_thread(Path("/proc/net/tcp").read_text)
        second = await asyncio.to_thread(cli.fails, "run", "--config", config, "--state", tmp_path)
        assert f"--mqtt {address}" in second
        async with connect(address) as subscriber:
            await subscriber.subscribe("#")
            await stops_cleanly(process, signal.SIGINT)


def step(context):
    decision = {"setting": "slow", "context": context, "confidence": 1.0, "label": None}
    energy = {"modelled_ma": 24.0, "measured_ma": None, "measured_s": 0.0}
    return StepRecord("activity", 0, 1, 0, **decision, **energy, origin=Origin.LIVE)


async def test_the_state_returns_after_the_broker_restarts(mosquitto):
    state = "worthsense/v1/pi/activity/state"
    async with Publisher(mosquitto.address, "pi") as publisher:
        await publisher(step("still"))
        assert json.loads((await first(mosquitto.address, state)).payload)["context"] == "still"
        mosquitto.stop()
        mosquitto.start()
        assert json.loads((await first(mosquitto.address, state)).payload)["context"] == "still"


async def test_events_wait_in_order_for_a_broker_that_is_away(mosquitto):
    mosquitto.stop()
    async with asyncio.timeout(30), Publisher(mosquitto.address, "pi") as publisher:
        for context in ("still", "still", "walking", "+/#"):
            await publisher(step(context))
        with pytest.raises(aiomqtt.MqttError):
            await first(mosquitto.address, "#")
        mosquitto.start()
        async with connect(mosquitto.address) as subscriber:
            await subscriber.subscribe("worthsense/v1/pi/activity/event", qos=1)
            events = [json.loads((await anext(subscriber.messages)).payload) for _ in range(3)]
    changes = [(event["previous"], event["context"]) for event in events]
    assert changes == [(None, "still"), ("still", "walking"), ("walking", "+/#")]


def test_replay_to_a_broker_that_is_away_is_an_error(cli, sim_traces):
    assert "no broker" in cli.fails(
        "replay", sim_traces, "--mqtt", f"mqtt://{LOOPBACK}:{free_port()}"
    )
