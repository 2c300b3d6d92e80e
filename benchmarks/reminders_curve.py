"""Accuracy against the number of answers, for simulated users who slip one time in ten.

usage: python benchmarks/reminders_curve.py docs/images/reminders-curve.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from worthsense.lab.reminders.examples import Examples
from worthsense.lab.reminders.experiment import run_fold
from worthsense.reminders.chooser import Chooser, Reminder
from worthsense.reminders.encoding import as_table
from worthsense.reminders.presence import SAMPLE_NS, Presence
from worthsense.reminders.rules import Rule

USERS, UNSEEN, SLIPS = 20, 300, 0.1
ANSWERS = (5, 10, 20, 40, 80, 160, 350)
KINDS = [*map(str, Reminder)]
PROCESSES = ("browser", "editor", "terminal", "player", "call")
# The chance that keyboard, mouse, motion and speech are active in a period of 15 s.
SCENES = {
    "typing": (0.85, 0.4, 0.6, 0.01),
    "reading": (0.03, 0.3, 0.4, 0.01),
    "talking": (0.05, 0.05, 0.8, 0.7),
    "away": (0, 0, 0.005, 0.005),
}
CARES_ABOUT = (
    "speech_any1 is 1",
    "speech_count >= 5",
    "keyboard_any1 is 1",
    "keyboard_count >= 10",
    "mouse_any5 is 1",
    "motion_any5 is 0",
    "call_immed is 1",
    "player_immed is 1",
    "hour >= 17",
    "activity is walking",
)
NAMES = {
    "default": "default learner",
    "xcs": "XCS",
    "tree": "decision tree",
    "zero_r": "Zero-R",
    "simple": "simple rules",
}


def simulated_situation(rng):
    """Five minutes of bits, in which the scene may change and one reading in fifty fails."""
    presence, running = Presence(), rng.random(len(PROCESSES)) < 0.4
    scenes, change = rng.choice(list(SCENES), 2), rng.integers(60)
    for period in range(20):
        bits = [*(rng.random(4) < SCENES[scenes[int(period >= change)]]), *running]
        sensors = ("keyboard", "mouse", "motion", "speech", *PROCESSES)
        for sensor, bit, works in zip(sensors, bits, rng.random(9) > 0.02, strict=True):
            if works:
                presence.add(sensor, period * SAMPLE_NS, bool(bit))
    context = "walking" if rng.random() < 0.2 else "still"
    return presence.situation(19 * SAMPLE_NS, rng.uniform(8, 22), "user", {"activity": context})


def simulated_user(rng, situations):
    """What is wanted in each situation: three concerns, in order, each with its reminder."""
    *kinds, otherwise = rng.permutation(KINDS)
    concerns = rng.choice(CARES_ABOUT, 3, replace=False)
    rules = [Rule.parse(f"if {c} then {kind}") for c, kind in zip(concerns, kinds, strict=True)]
    wanted = (next((r.action for r in rules if r.matches(each)), otherwise) for each in situations)
    return np.array([KINDS.index(kind) for kind in wanted])


def curve(rng, pool):
    situations = [pool[index] for index in rng.permutation(len(pool))[: UNSEEN + max(ANSWERS)]]
    labels = simulated_user(rng, situations)
    slipped = UNSEEN + np.flatnonzero(rng.random(max(ANSWERS)) < SLIPS)
    labels[slipped] = (labels[slipped] + rng.integers(1, 4, len(slipped))) % 4
    untaught = Chooser({})
    untaught.speech_allowed = True
    simple = [KINDS.index(untaught.choose(each).reminder) for each in situations[:UNSEEN]]
    for answers in ANSWERS:
        rows = UNSEEN + answers
        examples = Examples(as_table(situations[:rows]), labels[:rows], KINDS)
        accuracy = run_fold(examples, np.arange(rows) < UNSEEN).accuracy
        yield {**accuracy, "simple": np.mean(simple == labels[:UNSEEN])}


def main(image):
    rng = np.random.default_rng(0)
    pool = [simulated_situation(rng) for _ in range(2000)]
    curves = [list(curve(rng, pool)) for _ in range(USERS)]
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    print(f"{'answers':<16}", *(f"{answers:>6}" for answers in ANSWERS))
    for (learner, name), marker in zip(NAMES.items(), "osD^v", strict=True):
        percent = 100 * np.array([[point[learner] for point in each] for each in curves])
        mean, error = percent.mean(axis=0), percent.std(axis=0, ddof=1) / np.sqrt(USERS)
        print(f"{name:<16}", *(f"{each:>6.1f}" for each in mean))
        axes.plot(ANSWERS, mean, marker=marker, label=name)
        axes.fill_between(ANSWERS, mean - error, mean + error, alpha=0.15)
    axes.set(xscale="log", xlabel="answers given", ylabel="reminders as wanted (%)", ylim=(0, 101))
    axes.set_title(f"{USERS} simulated users who slip one time in ten (mean and standard error)")
    axes.set_xticks(ANSWERS, map(str, ANSWERS))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(loc="lower center", ncols=5, fontsize="small")
    figure.savefig(image, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
