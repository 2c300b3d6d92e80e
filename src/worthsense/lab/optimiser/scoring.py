"""Scoring a batch of policies by replay, with the same code that the daemon runs."""

from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.lab.optimiser.objectives import Performance, on_shares
from worthsense.policies.base import Policy
from worthsense.policies.rollout import roll_out
from worthsense.progress import Progress, quietly
from worthsense.samples import Floats, Ints

BLOCKS = 12
MOST_STEPS = 48_000
_STRETCH_STEPS = 1000
_STEPS_AT_ONCE = 128
# Whether a policy wakes just before or just after a change is luck. Starting each segment again a
# little later shifts all its readings, and the mean of such passes holds less of that luck.
_LATE_STARTS_STEPS = (0, 7, 17, 30)


class Tally(NamedTuple):
    """Sums for each block of time. All have the axes [blocks, policies, ...]."""

    steps: Floats
    confusion: Floats
    charge_ma_steps: Floats
    sensor_steps: Floats
    changes: Floats
    unnoticed_steps: Floats

    def performance(self, without_block: int | None = None) -> Performance:
        weights = np.arange(len(self.steps)) != without_block
        steps, confusion, charge, sensor_steps, changes, unnoticed = (
            np.tensordot(weights, each, 1) for each in self
        )
        steps = np.maximum(steps, 1)
        return Performance(
            confusion / np.maximum(confusion.sum(axis=(1, 2), keepdims=True), 1),
            charge / steps,
            sensor_steps / steps[:, None],
            unnoticed / np.maximum(changes, 1),
        )


def blocks_of(table: OutcomeTable) -> Ints:
    """Each step's block: stretches of time with equal numbers of labelled steps."""
    labelled = table.truth != BLANK
    count = max(1, int(labelled.sum()))
    blocks: Ints = (labelled.cumsum() - labelled) * min(BLOCKS, count) // count
    return blocks.clip(max=min(BLOCKS, count) - 1)


def replay(
    policy: Policy,
    table: OutcomeTable,
    most_steps: int = MOST_STEPS,
    passes: int = 1,
    progress: Progress = quietly,
) -> Tally:
    """Replays the table up to `passes` times or, if it is too long, a spread of stretches."""
    table = _sample(table, most_steps)
    blocks, contexts = blocks_of(table), len(table.contexts)
    shape = (int(blocks.max()) + 1, policy.size)
    tails = ((), (contexts, contexts + 1), (), (len(table.modes),), (), ())
    tally = Tally(*(np.zeros(shape + tail) for tail in tails))
    segments = table.starts.cumsum() - 1
    age_steps = np.arange(len(segments)) - np.flatnonzero(table.starts)[segments]
    # A short segment gives up no more than an eighth of its steps.
    scale = np.minimum(1, np.bincount(segments) / (8 * _LATE_STARTS_STEPS[-1]))[segments]
    for late_steps in _LATE_STARTS_STEPS[: max(1, min(passes, most_steps // len(segments)))]:
        kept = age_steps >= np.floor(late_steps * scale)
        _add_pass(tally, policy, table.take_steps(kept), blocks[kept], progress)
    return tally


def _sample(table: OutcomeTable, most_steps: int) -> OutcomeTable:
    if len(table.truth) <= most_steps:
        return table
    # Stretches are spread over the labelled steps, so that sparse labels are not missed.
    labelled = np.flatnonzero(table.truth != BLANK)
    count = max(1, most_steps // _STRETCH_STEPS)
    kept = np.zeros(len(table.truth), bool)
    for middle in labelled[(2 * np.arange(count) + 1) * len(labelled) // (2 * count)]:
        kept[max(0, middle - _STRETCH_STEPS // 2) : middle + _STRETCH_STEPS // 2] = True
    return table.take_steps(kept)


def _add_pass(
    tally: Tally, policy: Policy, table: OutcomeTable, blocks: Ints, progress: Progress
) -> None:
    truth, width = table.truth.astype(np.int64), len(table.contexts) + 1
    labelled, sensors = truth != BLANK, on_shares(table)
    opens = table.starts | (np.diff(truth, prepend=BLANK) != 0)
    changes = opens & labelled & ~table.starts & np.append(False, labelled[:-1])
    members = np.arange(policy.size)
    waiting = np.zeros(policy.size, bool)
    cuts = np.union1d(np.flatnonzero(np.diff(blocks)) + 1, range(0, len(truth), _STEPS_AT_ONCE))
    moves = roll_out(policy, table)
    for start, end in progress(pairwise([*cuts.tolist(), len(truth)]), "replaying", len(cuts)):
        settings, reported, current_ma = map(
            np.array, zip(*islice(moves, end - start), strict=True)
        )
        block, true = blocks[start], truth[start:end, None]
        tally.steps[block] += end - start
        tally.charge_ma_steps[block] += current_ma.sum(axis=0)
        tally.sensor_steps[block] += _counts(settings, members, len(sensors)) @ sensors
        cells = (true * width + np.where(reported < 0, width - 1, reported))[labelled[start:end]]
        counts = _counts(cells, members, width * (width - 1))
        tally.confusion[block] += counts.reshape(-1, width - 1, width)
        tally.changes[block] += changes[start:end].sum()
        wrong = reported != true
        for first, last in pairwise([0, *np.flatnonzero(opens[start + 1 : end]) + 1, end - start]):
            if opens[start + first]:
                waiting = np.full(policy.size, changes[start + first])
            unnoticed = np.logical_and.accumulate(wrong[first:last]) & waiting
            tally.unnoticed_steps[block] += unnoticed.sum(axis=0)
            waiting = unnoticed[-1]


def _counts(codes: Ints, members: Ints, width: int) -> Ints:
    """[policies, width] from [steps, policies]. A negative code counts from the end."""
    cells = np.where(codes < 0, codes + width, codes) + members * width
    return np.bincount(cells.ravel(), minlength=len(members) * width).reshape(-1, width)
