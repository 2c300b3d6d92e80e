"""The rows that classifiers learn from: a bounded sample of the steps, with varied copies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from worthsense.formats.outcomes import BLANK
from worthsense.lab.training.plan import Plan
from worthsense.recording import Recording
from worthsense.samples import Bools, Ints
from worthsense.sim.sweep import Channel, Features, Readings, sweep

# Memory and fitting time stay bounded, however long the recordings are.
MAX_ROWS = 24_000
_MAX_COPIES = 8
# How much the same activity differs between people, and between two wearings of a device.
_TILT_RAD, _STRENGTH_SPREAD, _BIAS_MPS2 = np.radians(5), 0.15, 0.1


@dataclass(frozen=True)
class Examples:
    contexts: Ints
    folds: Ints
    features: Mapping[Channel, Features]

    @classmethod
    def join(cls, parts: Sequence["Examples"]) -> "Examples":
        features = {}
        for channel in parts[0].features:
            each = [part.features[channel] for part in parts]
            values = [one.values for one in each if len(one.values)] or [each[0].values]
            present = np.concatenate([one.present for one in each])
            features[channel] = Features(present, np.concatenate(values))
        contexts = np.concatenate([part.contexts for part in parts])
        return cls(contexts, np.concatenate([part.folds for part in parts]), features)


def choose_steps(truth: Ints) -> tuple[Bools, int]:
    """The steps to learn from, and how many copies of each. Rare contexts keep a fair share."""
    rng = np.random.default_rng(0)
    counts = np.bincount(truth[truth != BLANK])
    fair_share = MAX_ROWS // (3 * len(counts))
    chosen = np.zeros(len(truth), bool)
    for context, count in enumerate(counts):
        kept = min(count, max(fair_share, MAX_ROWS * count // counts.sum()))
        chosen[rng.choice(np.flatnonzero(truth == context), kept, replace=False)] = True
    return chosen, int(np.clip(MAX_ROWS // chosen.sum(), 1, _MAX_COPIES))


def gather(
    recording: Recording, plan: Plan, truth: Ints, folds: Ints, chosen: Bools, copies: int
) -> list[Examples]:
    rng = np.random.default_rng(len(truth))
    parts = []
    for steps, readings in sweep(
        recording, plan.sensors, plan.settings.values(), plan.recipe, chosen
    ):
        # A copy may run on into the next step only where that leaks nothing between folds.
        runs_on = (
            (np.diff(steps) == 1) & (np.diff(truth[steps]) == 0) & (np.diff(folds[steps]) == 0)
        )
        for copy in range(copies):
            features = {
                (name, mode): Features.of(
                    _varied(each, runs_on, rng) if copy and mode.rate_hz else each,
                    mode,
                    plan.recipe,
                )
                for (name, mode), each in readings.items()
            }
            parts.append(Examples(truth[steps], folds[steps], features))
    return parts


def _varied(readings: Readings, runs_on: Bools, rng: np.random.Generator) -> Readings:
    """Windows of acceleration that start a little later, tilted, and stronger or weaker."""
    if not readings.present.any():
        return readings
    windows = readings.values
    count, length, _ = windows.shape
    may_shift = np.append(runs_on & readings.present[1:], False)[readings.present]
    starts = np.arange(count) * length + rng.integers(length, size=count) * may_shift
    windows = windows.reshape(-1, 3)[starts[:, None] + np.arange(length)]
    windows = windows @ Rotation.from_rotvec(rng.normal(0, _TILT_RAD, (count, 3))).as_matrix()
    mean = windows.mean(axis=1, keepdims=True)
    strength = rng.lognormal(0, _STRENGTH_SPREAD, (count, 1, 1))
    bias = rng.normal(0, _BIAS_MPS2, (count, 1, 3))
    return replace(readings, values=mean + bias + (windows - mean) * strength)
