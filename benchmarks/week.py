"""CPU time and peak memory of importing and training on a day and a week of CSV at 50 Hz.

    LOKY_MAX_CPU_COUNT=1 python benchmarks/week.py WORK_FOLDER

With one core there is one process, whose peak is then the whole. It needs 2 GB of disk.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

RATE_HZ, BOUT_S, DAY_S = 50, 300, 86_400
SWINGS_G = {"still": 0.0, "walking": 0.3, "running": 0.9}


def write_csv(path: Path, days: int) -> None:
    """Made-up bouts, of which 30 repeat, so that writing takes less time than reading."""
    rng, t_s = np.random.default_rng(0), np.arange(BOUT_S * RATE_HZ) / RATE_HZ
    bouts = []
    for label, swing_g in [*SWINGS_G.items()] * 10:
        values = rng.normal((0, 0, 1), 0.02, (len(t_s), 3))
        values[:, 2] += swing_g * np.sin(2 * np.pi * rng.uniform(1.5, 3) * t_s)
        bouts.append("".join(f"%d,{x:.4f},{y:.4f},{z:.4f},{label}\n" for x, y, z in values))
    with path.open("w") as stream:
        stream.write("time_ms,x,y,z,label\n")
        for start_ms in range(0, days * DAY_S * 1000, BOUT_S * 1000):
            times_ms = range(start_ms, start_ms + BOUT_S * 1000, 1000 // RATE_HZ)
            stream.write(bouts[rng.integers(len(bouts))] % tuple(times_ms))


def measure(*arguments: object) -> str:
    line = [sys.executable, "-m", "worthsense", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(line, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return f"{arguments[0]} {usage.ru_utime + usage.ru_stime:.0f} s, {usage.ru_maxrss >> 10} MiB"


def main(work: Path) -> None:
    work.mkdir(parents=True)
    for days in (1, 7):
        source, traces = work / f"{days}.csv", work / f"traces{days}"
        write_csv(source, days)
        print(f"{days * DAY_S * RATE_HZ:,} samples:", flush=True)
        print(" ", measure("import", "csv", source, "--out", traces), flush=True)
        source.unlink()
        print(" ", measure("train", traces, "--out", work / f"model{days}"), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
