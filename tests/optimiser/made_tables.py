"""Outcome tables made up for the optimiser's tests."""

from dataclasses import replace

import numpy as np

from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.policies.rollout import roll_out


def table_of(truth, answers, current_ma, **fields):
    """From codes. `answers` has a row for each setting, and `current_ma` ends with sleep."""
    truth, answers = np.array(truth), np.array(answers).T
    count = answers.shape[1]
    table = OutcomeTable(
        contexts=tuple(f"c{code:02}" for code in range(max(truth.max(), answers.max()) + 1)),
        settings=tuple(f"s{index}" for index in range(count)),
        truth=truth,
        answers=answers,
        starts=np.arange(len(truth)) == 0,
        current_ma=np.array(current_ma, float),
        warmup_steps=np.zeros(count + 1, int),
        wake_mas=np.zeros(count + 1),
    )
    return replace(table, **fields)


def random_table(seed=0, contexts=3, settings=4, steps=1500, bout_steps=25, **fields):
    """A Markov chain with independent errors. Dearer settings tend to be better."""
    rng = np.random.default_rng(seed)
    jumps = (rng.random(steps) < 1 / bout_steps) * rng.integers(1, contexts, steps)
    truth = jumps.cumsum() % contexts
    recall = np.linspace(0.55, 0.9, settings)[:, None] + rng.uniform(
        -0.2, 0.1, (settings, contexts)
    )
    right = rng.random((settings, steps)) < recall[:, truth]
    answers = np.where(right, truth, rng.integers(contexts, size=(settings, steps)))
    return table_of(truth, answers, [*(20 + np.geomspace(2, 60, settings)), 20], **fields)


def replay_figures(policy, table):
    """Each policy's accuracy and mean current, counted plainly, to check the optimiser's tally."""
    right, summed_ma = np.zeros(policy.size), np.zeros(policy.size)
    for truth, moves in zip(table.truth.tolist(), roll_out(policy, table), strict=True):
        summed_ma += moves.current_ma
        if truth != BLANK:
            right += moves.contexts == truth
    return right / (table.truth != BLANK).sum(), summed_ma / len(table.truth)
