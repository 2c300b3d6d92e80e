"""Import, train, optimise and replay real people, with a subscriber on a real mosquitto."""

import asyncio
import csv
import json
from itertools import groupby

from worthsense.daemon.link import connect
from worthsense.formats.trace import open_traces

CONFIG = """
sensors:
  accelerometer: {driver: trace, modes: [5hz, 10hz, 50hz]}
"""


def rows(path):
    with path.open() as stream:
        return list(csv.DictReader(stream))


async def test_unseen_people_are_recognised_and_their_events_arrive(
    cli, hapt_traces, mosquitto, tmp_path
):
    model, front, config = tmp_path / "model", tmp_path / "front", tmp_path / "config.yaml"
    config.write_text(CONFIG)
    cli("train", hapt_traces, "--people", "1-14", "--config", config, "--out", model)
    cli("optimize", model, "--method", "table", "--out", front)
    replay = ("replay", hapt_traces, "--people", "15-20", "--model", model, "--json")

    fixed = json.loads(cli(*replay))
    assert fixed["accuracy"] >= 0.92
    labelled_s = sum(
        (span.end_ns - span.start_ns) / 1e9
        for trace in open_traces(hapt_traces, "15-20")
        for span in trace.spans("activity", 0, trace.duration_ns)
    )
    assert abs(fixed["scored_steps"] * 2.56 / labelled_s - 1) < 0.02

    points = rows(front / "front.csv")
    good_enough = max(float(point["accuracy"]) for point in points) - 0.02
    cheap = next(point for point in points if float(point["accuracy"]) >= good_enough)
    options = ("--policy", front / cheap["policy"], "--decisions", tmp_path / "decisions.csv")
    received = []
    async with asyncio.timeout(120), connect(mosquitto.address) as subscriber:
        await subscriber.subscribe("worthsense/v1/replay/#", qos=1)
        printed = await asyncio.to_thread(cli, *replay, *options, "--mqtt", mosquitto.address)
        async for message in subscriber.messages:
            if message.payload == b"offline":
                break
            if message.topic.matches("worthsense/v1/replay/activity/event"):
                received.append(json.loads(message.payload)["context"])
    switching, decisions = json.loads(printed), rows(tmp_path / "decisions.csv")
    assert len(decisions) == switching["steps"] == fixed["steps"]
    assert received == [context for context, _ in groupby(row["context"] for row in decisions)]
    assert switching["accuracy"] > fixed["accuracy"] - 0.04
    assert switching["current_ma"] - 20 < 0.7 * (fixed["current_ma"] - 20)
