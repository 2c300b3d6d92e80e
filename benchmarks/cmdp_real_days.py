"""Threshold policies on real days, beside the uniform baseline at the same data usage.

Usage: python benchmarks/cmdp_real_days.py DATA_DIR, which holds ordonez_adl/ and extrasensory/.

A problem is fitted to the first half of a person's minutes, and the second half is replayed. The
figure is the share of active steps whose answer is right; at equal usage it decides the error.
"""

import csv
import gzip
import os
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line sets it

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from worthsense.lab.cmdp.fitting import Recorded, fit_problem
from worthsense.lab.cmdp.report import analyse
from worthsense.lab.cmdp.simulation import Days, run_gate
from worthsense.policies.budget.gate import Gate
from worthsense.policies.budget.rules import CountAndSolve, FixedThresholds
from worthsense.policies.budget.thresholds import Mixture

LIMIT, LEVELS = 0.25, 20
# Ordóñez has no sensors of ours and no charger, so the paper's errors and battery stand in.
PAPER_ERRORS, PAPER_CHARGING, PAPER_DRAIN = np.linspace(0.08, 0.28, 9), 0.15, 0.6
# For ExtraSensory: a full battery lasts four hours of sensing, and charges in two.
RATES = {"active": LEVELS / 240, "charging": LEVELS / 120}
MAIN_LABELS = ("LYING_DOWN", "SITTING", "OR_standing", "FIX_walking", "FIX_running", "BICYCLING")
VARIANTS = ("thresholds, activity known", "thresholds, blind asleep", "learner, blind asleep")


def ordonez(folder):
    """The activity of each labelled minute. Rows that end before they start are left out."""
    minutes = {}
    for line in (folder / "OrdonezA_ADLs.txt").read_text().splitlines()[2:]:
        *times, name = filter(None, map(str.strip, line.split("\t")))
        start, end = (round(datetime.fromisoformat(f"{t}Z").timestamp() / 60) for t in times)
        minutes |= dict.fromkeys(range(start, end), name)
    activity = np.unique([minutes[key] for key in sorted(minutes)], return_inverse=True)[1]
    for seed in range(10):
        rng = np.random.default_rng(seed)
        error = rng.permutation(PAPER_ERRORS)[activity]
        charging = rng.random(len(activity)) < PAPER_CHARGING
        yield Days(activity, charging, error), error, {"active": PAPER_DRAIN}


def extrasensory(folder):
    """Answers come from the phone's accelerometer, by a classifier trained on the other people."""
    people = []
    for path in sorted(folder.glob("*.csv.gz")):
        with gzip.open(path, "rt") as text:
            header, *rows = csv.reader(text)
        column = dict(zip(header, zip(*rows, strict=True), strict=True))

        def numbers(names, column=column):
            return np.array([[cell or "nan" for cell in column[name]] for name in names], float).T

        labels = numbers(f"label:{name}" for name in MAIN_LABELS) == 1
        plugged = numbers(f"discrete:battery_state:is_{s}" for s in ("charging", "full")) == 1
        features = numbers(name for name in header if name.startswith("raw_acc:"))
        kept = labels.any(axis=1)
        people.append((features[kept], labels[kept].argmax(axis=1), plugged[kept].any(axis=1)))
    for person in people:
        features, truth, charging = person
        others = zip(*(each[:2] for each in people if each is not person), strict=True)
        classifier = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(tol=1e-2))
        chances = classifier.fit(*(np.concatenate(x)[::3] for x in others)).predict_proba(features)
        answers = classifier.classes_[chances.argmax(axis=1)]
        yield Days(answers, charging, 1 - chances.max(axis=1)), 1.0 * (answers != truth), RATES


def compare(days, wrong, rates):
    """For each variant: usage and error, then the uniform baseline's. `days.error` is a doubt."""
    half = len(wrong) // 2
    names = [f"{code:02}" for code in range(days.activity.max() + 1)]
    steps = [
        Recorded(True, names[activity], True, error, charging)
        for activity, charging, error in zip(*days[:2], wrong[:half], strict=False)
    ]
    problem = fit_problem(steps, LIMIT, LEVELS).changed(levels_per_step=rates)
    mixture = analyse(problem).policy_file.mixture(tuple(names))
    battery = problem.model()
    battery = replace(battery, drain=battery.drain[:, :1].repeat(len(names), axis=1))
    first, second = (Days(*(x[part] for x in days)) for part in (slice(half), slice(half, None)))

    def replayed(gate, sees_asleep=False):
        run = run_gate(gate, battery, second, np.random.default_rng(0), sees_asleep=sees_asleep)
        return run.active.mean(), np.where(run.active, wrong[half:], 1).mean()

    def uniform_at(usage):
        never, low, high = np.full(2 * len(names), LEVELS + 1), 0, 1
        for _ in range(9):
            rule = FixedThresholds(Mixture(never, never * 0, (low + high) / 2), LEVELS)
            found = replayed(Gate(rule, names), sees_asleep=True)
            low, high = ((low + high) / 2, high) if found[0] < usage else (low, (low + high) / 2)
        return found

    trained = Gate(CountAndSolve(len(names)), names, LIMIT)
    run_gate(trained, battery, first, np.random.default_rng(0), sees_asleep=False)
    learner = Gate(CountAndSolve(len(names)), names, LIMIT)
    learner.restore(trained.state())
    results = [
        replayed(Gate(FixedThresholds(mixture, LEVELS), names, LIMIT), sees_asleep=True),
        replayed(Gate(FixedThresholds(mixture, LEVELS), names, LIMIT)),
        replayed(learner),
    ]
    return [(*result, *uniform_at(result[0])) for result in results]


if __name__ == "__main__":
    for read, folder_name in (ordonez, "ordonez_adl"), (extrasensory, "extrasensory"):
        cases = np.array([compare(*case) for case in read(Path(sys.argv[1]) / folder_name)])
        for variant, figures in zip(VARIANTS, cases.transpose(1, 2, 0), strict=True):
            usage, error, uniform_usage, uniform_error = figures
            right, uniform_right = (1 - error) / usage, (1 - uniform_error) / uniform_usage
            print(
                f"{folder_name}, {variant}: usage {usage.mean():.3f} (highest {usage.max():.3f}), "
                f"error {error.mean():.4f}, right {right.mean():.1%}; uniform: "
                f"{uniform_usage.mean():.3f}, {uniform_error.mean():.4f}, "
                f"{uniform_right.mean():.1%}; "
                f"better in {(right > uniform_right).sum()} of {len(cases)}",
                flush=True,
            )
