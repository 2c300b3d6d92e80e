"""Estimating a belief model from an outcome table.

Errors come in runs, so the evidence for a figure is counted in bouts, not in steps, and every
figure is drawn towards what is usual. Plain counts lose badly on a first week of data.
"""

from typing import NamedTuple

import numpy as np

from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.policies.belief_model import BeliefModel, log_odds
from worthsense.samples import Floats, Ints

# A bout counts once, and once more for each so many steps.
_STEPS_IN_EVIDENCE = 30
# Imagined evidence: for a row of answers, a bout's length, what follows it, and a repeat.
_USUAL_ANSWERS, _USUAL_BOUTS, _USUAL_MOVES, _USUAL_PAIRS = 16, 2, 20, 0.5
# Imagined bouts in which anything is answered.
_WILD_BOUTS = 2
_LEAST_CHANCE, _MOST_REPEATS = 1e-4, 0.97
_MOST_PAIRS = 30_000
_TRUST_BLOCKS = 8
_DIGITS = 6


class _Steps(NamedTuple):
    """The labelled steps. An empty answer has the code after the last context."""

    contexts: int
    truth: Ints
    answers: Ints  # [steps, settings]
    bouts: Ints  # a number that changes with the truth, and at each gap
    weights: Floats  # each step's part of its bout's evidence
    # The steps of the same segment as the one before. People leave changes unlabelled, so a move
    # counts even across unlabelled steps.
    joined: Ints


def fit_model(table: OutcomeTable, gaps_steps: Ints, worth: Floats) -> BeliefModel:
    labelled, contexts = table.truth != BLANK, len(table.contexts)
    segments, table = table.starts.cumsum()[labelled], table.take_steps(labelled)
    truth = table.truth.astype(np.int64)
    bouts = (table.starts | (np.diff(truth, prepend=BLANK) != 0)).cumsum() - 1
    steps = _Steps(
        contexts,
        truth,
        np.where(table.answers == BLANK, contexts, table.answers).astype(np.int64),
        bouts,
        (1 / np.bincount(bouts) + 1 / _STEPS_IN_EVIDENCE)[bouts],
        np.flatnonzero(np.diff(segments) == 0) + 1,
    )
    transitions, fresh = _transitions(steps), _fresh(steps)
    # Rounded as they are stored, so that a file decides just as its batch did.
    return BeliefModel(
        _stationary(transitions).round(2 * _DIGITS),
        worth.round(_DIGITS),
        transitions.round(2 * _DIGITS),
        gaps_steps,
        fresh.round(_DIGITS),
        _repeats(steps, fresh, gaps_steps).round(_DIGITS // 2),
        *(each.round(_DIGITS // 2) for each in _confidence(steps, table.confidences)),
    )


def _transitions(steps: _Steps) -> Floats:
    count, others = steps.contexts, 1 - np.eye(steps.contexts)
    pairs = steps.truth[steps.joined - 1] * count + steps.truth[steps.joined]
    counts = np.bincount(pairs, minlength=count**2).reshape(count, count)
    spent_steps, moves = counts.sum(axis=1), counts * others
    ends = moves.sum(axis=1) + 0.5
    usual_steps = (spent_steps.sum() + 2) / (moves.sum() + 1)
    lengths = np.log((spent_steps + usual_steps / 4) / ends)
    usual = np.average(lengths, weights=ends)
    bout_steps = np.exp((lengths * ends + usual * _USUAL_BOUTS) / (ends + _USUAL_BOUTS))
    # A move makes its return likely, and a context that is often entered may follow any.
    entered = _shares((moves.sum(axis=0) + 1) * others)
    following = _shares(moves + moves.T + _USUAL_MOVES * entered)
    leaves = 1 / np.maximum(bout_steps, 1.05)
    transitions: Floats = np.diag(1 - leaves) + leaves[:, None] * following
    return transitions


def _stationary(transitions: Floats) -> Floats:
    balance = transitions.T - np.eye(len(transitions)) + 1
    return np.linalg.solve(balance, np.ones(len(transitions))).astype(float)


def _fresh(steps: _Steps) -> Floats:
    count, weights = steps.contexts, steps.weights
    evidence = np.bincount(steps.truth, weights, count)
    seen, is_right = evidence > 0, np.eye(count + 1, count)
    wild = _WILD_BOUTS / (_WILD_BOUTS + steps.bouts[-1] + 1)
    rows = []
    for answers in steps.answers.T:
        cells = answers * count + steps.truth
        counts = np.bincount(cells, weights, (count + 1) * count).reshape(count + 1, count)
        recall = (counts.diagonal()[seen] / evidence[seen]).mean()
        right, empty = (recall + (answers == steps.truth).mean()) / 2, (answers == count).mean()
        usual = np.where(is_right, right, max(0, 1 - right - empty) / (count - 1))
        usual[count] = empty
        row = _shares((counts + _USUAL_ANSWERS * usual).T).T * (1 - wild)
        row[:count] += wild / count
        rows.append(_shares(row.T + _LEAST_CHANCE).T)
    return np.array(rows)


def _repeats(steps: _Steps, fresh: Floats, gaps_steps: Ints) -> Floats:
    """How much more often than by chance two readings of one bout agree."""
    settings = np.arange(steps.answers.shape[1])
    each, repeats = [], np.zeros((len(settings), len(settings), 2))
    for gap in gaps_steps.tolist():
        first = np.flatnonzero(steps.bouts[:-gap] == steps.bouts[gap:])
        first = first[:: len(first) // _MOST_PAIRS + 1]
        earlier, truth = steps.answers[first, :, None], steps.truth[first, None, None]
        by_chance = fresh[settings, earlier, truth]
        beyond = (earlier == steps.answers[first + gap, None, :]) - by_chance
        kinds = np.concatenate([earlier != truth, earlier == truth], axis=2)
        kinds = kinds * steps.weights[first, None, None]
        found, possible = (np.einsum("tel,tek->elk", x, kinds) for x in (beyond, 1 - by_chance))
        # Where bouts are too short to tell, the figure for the gap before holds.
        repeats = (found + _USUAL_PAIRS * repeats) / (possible + _USUAL_PAIRS)
        each.append(repeats)
    # Were wrong answers to repeat more than right ones, a steady answer would refute itself.
    steady: Floats = np.maximum.accumulate(np.stack(each, axis=2), axis=3).clip(0, 1)
    return steady * _MOST_REPEATS


def _confidence(steps: _Steps, confidences: Floats | None) -> tuple[Floats, Floats]:
    """Trust is what holds in most stretches of time: the mean slope, less its spread."""
    settings = steps.answers.shape[1]
    usual, trust = np.zeros((settings, steps.contexts + 1)), np.zeros(settings)
    if confidences is None:
        return usual, trust
    for setting, answers in enumerate(steps.answers.T):
        given = ~np.isnan(confidences[:, setting]) & (answers < steps.contexts)
        odds, answers = log_odds(confidences[given, setting]), answers[given]
        right, times = answers == steps.truth[given], np.bincount(answers, None, usual.shape[1])
        usual[setting] = np.bincount(answers, odds, len(times)) / np.maximum(times, 1)
        precision = ((np.bincount(answers, right, len(times)) + 1) / (times + 2))[answers]
        surplus = odds - usual[setting, answers]
        # One Newton step of a logistic regression, for each stretch.
        blocks = np.arange(len(odds)) * _TRUST_BLOCKS // max(1, len(odds))
        pull = np.bincount(blocks, (right - precision) * surplus, _TRUST_BLOCKS)
        stiffness = np.bincount(blocks, precision * (1 - precision) * surplus**2, _TRUST_BLOCKS)
        slopes = pull / (stiffness + 1)
        trust[setting] = np.clip(slopes.mean() - slopes.std(), 0, 1)
    return usual, trust


def _shares(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(axis=-1, keepdims=True)
    return shares
