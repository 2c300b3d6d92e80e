"""A front over ExtraSensory's sensors, made on 7 of 10 people and replayed on the others.

python benchmarks/extrasensory.py EXTRASENSORY_FOLDER WORK_FOLDER
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from worthsense.formats.trace import open_traces

SHOWN = 6


def worthsense(*arguments: object) -> str:
    line = [sys.executable, "-m", "worthsense", *map(str, arguments)]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def main(source: Path, work: Path) -> None:
    traces, model, front, decisions = (work / n for n in ("traces", "model", "front", "steps.csv"))
    worthsense("import", "extrasensory", source, "--out", traces)
    people = sorted({trace.person for trace in open_traces(traces)})
    cut = round(0.7 * len(people))
    seen, unseen = ",".join(people[:cut]), ",".join(people[cut:])
    print(worthsense("train", traces, "--people", seen, "--max-settings", 12, "--out", model))
    worthsense("optimize", model, "--out", front)
    replay_front(traces, unseen, model, front, decisions)


def replay_front(traces: Path, unseen: str, model: Path, front: Path, decisions: Path) -> None:
    points = sorted(rows(front / "front.csv"), key=lambda point: float(point["accuracy"]))
    accuracies = np.array([float(point["accuracy"]) for point in points])
    picks = accuracies.searchsorted(np.linspace(accuracies[0], accuracies[-1], SHOWN))
    print("policy | forecast | on unseen people | balanced | current")
    for point in [*(points[at] for at in np.unique(picks)), None]:
        policy = ("--policy", front / point["policy"]) if point else ()
        options = ("--people", unseen, "--model", model, "--decisions", decisions, "--json")
        result = json.loads(worthsense("replay", traces, *options, *policy))
        hits: dict[str, list[bool]] = {}
        for step in rows(decisions):
            if step["label"]:
                hits.setdefault(step["label"], []).append(step["context"] == step["label"])
        print(
            point["policy"] if point else "best fixed setting",
            f"{float(point['accuracy']):.1%} at {float(point['current_ma']):.1f} mA"
            if point
            else "",
            f"{result['accuracy']:.1%}",
            f"{np.mean([np.mean(each) for each in hits.values()]):.1%}",
            f"{result['current_ma']:.1f} mA",
            sep=" | ",
            flush=True,
        )
    majority = max(map(len, hits.values())) / result["scored_steps"]
    print(f"{result['scored_steps']} scored steps; the commonest context has {majority:.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
