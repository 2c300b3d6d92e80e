"""Replay speed and memory, inference beside scikit-learn, and a policy's step. All is simulated.

Run it on a quiet machine: `make benchmark`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line sets it

import numpy as np

from worthsense import starter
from worthsense.formats.trace import Trace, TraceWriter
from worthsense.lab.training.fitting import as_arrays, fit_model
from worthsense.modes import Mode
from worthsense.policies.base import ASLEEP, NO_ANSWER
from worthsense.policies.files import load_policy
from worthsense.recognition.features import Recipe
from worthsense.samples import Kind, to_ns
from worthsense.sim.person import Person
from worthsense.sim.sweep import sweep

SENSOR = "accelerometer"
HOURS = (2.4, 24)
CONFIG = "sensors: {accelerometer: {driver: trace, modes: [50hz]}}"
# The peak is read from /proc, since getrusage would count this larger parent too.
MEASURED = """
import atexit, sys
from worthsense.cli import main
peak = lambda: [line for line in open("/proc/self/status") if "VmHWM" in line]
atexit.register(lambda: print(*peak(), file=sys.stderr))
main()
"""


def worthsense(*arguments):
    """A command's output, its wall time with start-up, and its peak memory in MiB."""
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout, time.perf_counter() - started, int(done.stderr.split()[-2]) / 1024


def record(path, seed, hours):
    person = Person(seed, hours * 3600)
    with TraceWriter(path, simulated=True) as trace:
        for start_ns in range(0, person.duration_ns, to_ns(720)):
            trace.add(
                SENSOR, Kind.ACCELEROMETER, person.read(SENSOR, start_ns, start_ns + to_ns(720))
            )
        trace.label("activity", person.spans("activity", 0, person.duration_ns))
    return path


def replay(folder, training):
    (folder / "config.yaml").write_text(CONFIG)
    worthsense("train", training, "--config", folder / "config.yaml", "--out", folder / "model")
    print("Replay of 50 Hz data, recognising every step, with the run log and start-up")
    for hours in HOURS:
        trace = record(folder / f"{hours}.trace", 2, hours)
        for name, model in (
            ("trained, 2.56 s", ("--model", folder / "model")),
            ("starter, 5 s", ()),
        ):
            printed, seconds, mib = worthsense("replay", trace, *model, "--state", folder, "--json")
            print(
                f"  {hours:>4} h  {name:<16} {json.loads(printed)['steps']:>6} steps  "
                f"{hours * 3600 / seconds:>6.0f} times real time  peak {mib:.1f} MiB"
            )


def inference(training):
    trace, recipe, mode = Trace(training), Recipe(2.56), Mode.parse("50hz")
    blocks = [
        each[SENSOR, mode] for _, each in sweep(trace, trace.sensors, [{SENSOR: mode}], recipe)
    ]
    features = np.vstack([recipe.describe(mode, each.values, each.ages_steps) for each in blocks])
    names, contexts = np.unique(list(trace.step_labels("activity", 2.56)), return_inverse=True)
    model = fit_model(features[::2], contexts[::2])
    ours = as_arrays(model, len(names))
    unseen = features[1::2]
    same = sum(
        ours.probabilities(row[None]).argmax() == answer
        for row, answer in zip(unseen, model.predict(unseen), strict=True)
    )
    window = unseen[:1]
    ours_us, theirs_us = (
        min(timeit.repeat(call, number=100, repeat=7)) * 1e4
        for call in (lambda: ours.probabilities(window).argmax(), lambda: model.predict(window))
    )
    print(f"Inference on one window of {window.size} features")
    print(f"  worthsense {ours_us:.0f} µs, scikit-learn {theirs_us:.0f} µs")
    print(f"  {theirs_us / ours_us:.0f} times faster")
    print(f"  the same answer on {same} of {len(unseen)} windows")


def policy_step():
    """The starter's largest policy, with its audits, its reason and its confidence."""
    file = load_policy(starter.FOLDER / "saver.accelerometer+gps+heart_rate.json")
    policy = file.build(file.contexts, [*file.settings, file.safety.audit_setting], None)
    rng, times_us = np.random.default_rng(0), {"asleep": [], "reading": []}
    for context in np.repeat(rng.integers(len(file.contexts), size=1000), 40).tolist():
        started_ns = time.perf_counter_ns()
        asleep = policy.choose()[0] == ASLEEP
        policy.reason(file.contexts)
        policy.observe(np.array([NO_ANSWER if asleep else context]), np.array([0.9]))
        policy.confidence()
        times_us["asleep" if asleep else "reading"].append(
            (time.perf_counter_ns() - started_ns) / 1e3
        )
    print("One step of a belief policy, medians")
    for state, each in times_us.items():
        print(f"  {state}: {np.median(each):.0f} µs")


def main():
    policy_step()
    with tempfile.TemporaryDirectory() as scratch:
        training = record(Path(scratch) / "training.trace", 1, 14)
        inference(training)
        replay(Path(scratch), training)
    print(f"The demo: {worthsense('demo', '--json')[1]:.1f} s")


if __name__ == "__main__":
    main()
