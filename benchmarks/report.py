"""Times `worthsense report` on a month's log, raw and rolled up: `python benchmarks/report.py`.

The log is made up: the simulated person's activities, a policy that wakes at random, 2% errors,
a meter, and a label on every step. With a folder as its argument, the logs are kept there.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from worthsense.daemon.log import Batch, LogFile, Run
from worthsense.daemon.record import StepRecord
from worthsense.daemon.setups import Setup
from worthsense.drivers.base import Origin
from worthsense.samples import DAY_S, to_ns
from worthsense.sim import routine
from worthsense.sim.person import Person

DAYS = 31
SLEEP_MA = 20
SENSORS_MA = {
    "sleep": {},
    "accelerometer_wake_on_motion": {"accelerometer": 1.6},
    "accelerometer_10hz": {"accelerometer": 6.4},
    "accelerometer_50hz+gps": {"accelerometer": 26, "gps": 40},
}
CONTEXTS = ("still", "walking", "running", "cycling", "vehicle")


def write_log(state: Path, step_s: float, max_mib: int) -> None:
    state.mkdir()
    rng, step_ns, zero_ns = random.Random(0), to_ns(step_s), Person.start_wall_ns
    log, run = LogFile(state, durable=False), Run(zero_ns, Origin.SIMULATED, SLEEP_MA, 3.8)
    setup = json.dumps(Setup("made-up", 0.98, 2.5, 91, SENSORS_MA)._asdict())
    batch, now_ns = Batch(setups=[(run.origin, "activity", zero_ns, setup)]), 0
    for bout in routine.bouts(0, DAYS):
        weights = (70, 25, 4.8, 0.2) if bout.activity == "still" else (30, 5, 50, 15)
        while now_ns < to_ns(min(bout.end_s, DAYS * DAY_S)):
            (setting,) = rng.choices(list(SENSORS_MA), weights)
            context = bout.activity if rng.random() > 0.02 else rng.choice(CONTEXTS)
            modelled_ma = SLEEP_MA + sum(SENSORS_MA[setting].values())
            times = (now_ns, now_ns + step_ns, zero_ns + now_ns + step_ns)
            energy = (modelled_ma, modelled_ma * rng.gauss(1.02, 0.01), step_s)
            answer = (setting, context, 0.9)
            step = StepRecord("activity", *times, *answer, *energy, bout.activity, run.origin)
            batch.steps.append((run, step))
            now_ns += step_ns
            if len(batch.steps) == 5000:
                log.commit(batch, max_mib << 20)
                batch = Batch()
    log.commit(batch, max_mib << 20)
    log.close()


def timed(*arguments: object) -> str:
    before, began_s = os.times(), time.perf_counter()
    line = [sys.executable, "-m", "worthsense", "report", *map(str, arguments)]
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    cpu_s = sum(after[2:4]) - sum(before[2:4])
    return f"{cpu_s:.2f} s of CPU, {time.perf_counter() - began_s:.2f} s in all"


def main(folder: Path) -> None:
    for step_s, max_mib in ((5, 200), (2.56, 200), (5, 2)):
        state = folder / f"{step_s}s-{max_mib}mib"
        if not state.exists():
            write_log(state, step_s, max_mib)
        page = state / "report.html"
        print(f"{DAYS} days of {step_s} s steps, capped at {max_mib} MiB")
        print(f"  HTML: {timed(state, '--out', page)}; {page.stat().st_size / 1000:.0f} kB")
        print(f"  JSON: {timed(state, '--json')}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
