"""What reminders cost a daemon that has nothing to remind of: both run side by side.

Usage: python benchmarks/reminders_idle.py [SECONDS]. It needs Xvfb.
"""

import asyncio
import json
import os
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import numpy as np

from worthsense.daemon.broker import free_port
from worthsense.sim.emulators.desktop import XServer
from worthsense.sim.emulators.rig import Rig

SETTLE_S = 20
CALENDAR = """BEGIN:VCALENDAR
BEGIN:VEVENT
DTSTART;VALUE=DATE:20000229
RRULE:FREQ=YEARLY
END:VEVENT
END:VCALENDAR
"""
VARIANTS = {"off": {}, "on": {"reminders": {"calendars": ["birthday.ics"]}}}


def field(path, name):
    return int(
        next(line for line in path.read_text().splitlines() if line.startswith(name)).split()[1]
    )


def usage(pid):
    """CPU milliseconds and wake-ups, over all threads."""
    threads = [*Path(f"/proc/{pid}/task").iterdir()]
    cpu_ns = sum(int((each / "schedstat").read_text().split()[0]) for each in threads)
    return np.array([cpu_ns / 1e6, sum(field(each / "status", "voluntary") for each in threads)])


async def start(rig, name, display):
    config = {
        "sensors": {"accelerometer": {"driver": "sim"}},
        "mqtt": {"embedded_port": free_port()},
    }
    path = rig.root / f"{name}.json"
    path.write_text(json.dumps(config | VARIANTS[name]))
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "worthsense", "run", "--config", path, "--state", rig.root / name),
        env=os.environ | {"DISPLAY": display, "WAYLAND_DISPLAY": ""},
    )


async def main(folder, seconds):
    async with Rig(folder) as rig, AsyncExitStack() as stack:
        server, daemons = await rig.add(XServer()), {}
        (folder / "birthday.ics").write_text(CALENDAR)
        for name in VARIANTS:
            daemons[name] = daemon = await start(rig, name, server.display)
            stack.push_async_callback(daemon.wait)
            stack.callback(daemon.terminate)
        await asyncio.sleep(SETTLE_S)
        before = {name: usage(each.pid) for name, each in daemons.items()}
        await asyncio.sleep(seconds)
        print("reminders  MiB  CPU ms/min  wake-ups/min")
        for name, each in daemons.items():
            cpu_ms, wake_ups = (usage(each.pid) - before[name]) * 60 / seconds
            mib = field(Path(f"/proc/{each.pid}/status"), "VmRSS") / 1024
            print(f"{name:9}  {mib:3.0f}  {cpu_ms:10.1f}  {wake_ups:12.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch), float(sys.argv[1]) if len(sys.argv) > 1 else 180))
