"""What the models take from an outcome table: transitions, and each setting's confusion."""

from typing import NamedTuple

import numpy as np

from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.samples import Floats, Ints

_CELLS_AT_ONCE = 2**21
_IMAGINED_BOUTS = 0.1


class Estimates(NamedTuple):
    """Only contexts that are true somewhere have a row: one that is just an answer has none."""

    true_contexts: Ints
    transitions: Floats  # [true, true], irreducible
    # [settings, true, answers]. Where the table has empty answers, a last column stands for them.
    confusions: Floats


def estimate(table: OutcomeTable, *, doubt: bool = False) -> Estimates:
    """The paper's plain counts or, with `doubt`, ones that trust a few bouts less."""
    true_contexts = np.unique(table.truth[table.truth != BLANK])
    moves, firsts, lasts = _moves(table, true_contexts)
    if doubt or not _is_irreducible(moves):
        # An imagined step from the end of each stretch to the start of any. It leaves no dead
        # end, and the chain then visits each context exactly as often as the table does.
        moves = moves + np.outer(lasts, firsts / firsts.sum())
    answers = _answers(table)[:, true_contexts]
    confusions = _rows(answers)
    if doubt:
        # Errors come in runs, so the evidence for a row is its bouts, not its steps. A part of an
        # imagined bout gets the setting's answers whatever the truth.
        bouts = (moves.sum(axis=1) - moves.diagonal())[:, None]
        blind = _rows(answers.sum(axis=1, keepdims=True))
        confusions = (bouts * confusions + _IMAGINED_BOUTS * blind) / (bouts + _IMAGINED_BOUTS)
    return Estimates(true_contexts, _rows(moves), confusions)


def _moves(table: OutcomeTable, true_contexts: Ints) -> tuple[Floats, Ints, Ints]:
    """Counts of transitions, and of the contexts that labelled stretches start and end in."""
    count, labelled = len(true_contexts), table.truth != BLANK
    codes = np.searchsorted(true_contexts, table.truth)
    joined = labelled[:-1] & labelled[1:] & ~table.starts[1:]
    moves = np.bincount(codes[:-1][joined] * count + codes[1:][joined], minlength=count**2)
    firsts = np.bincount(codes[labelled & ~np.append(False, joined)], minlength=count)
    lasts = np.bincount(codes[labelled & ~np.append(joined, False)], minlength=count)
    return moves.reshape(count, count).astype(float), firsts, lasts


def _is_irreducible(moves: Floats) -> bool:
    reach = (moves > 0) | np.eye(len(moves), dtype=bool)
    return bool(np.linalg.matrix_power(reach, len(moves)).all())


def _answers(table: OutcomeTable) -> Floats:
    """Counts as [settings, truth, answer]. Empty cells are counted last on both axes."""
    settings, width = len(table.settings), len(table.contexts) + 1
    counts = np.zeros(settings * width**2)
    offsets, steps = np.arange(settings) * width**2, _CELLS_AT_ONCE // settings + 1
    for start in range(0, len(table.truth), steps):
        truth, answers = table.truth[start : start + steps], table.answers[start : start + steps]
        cells = (truth[:, None].astype(np.int64) - BLANK) * width + (offsets - BLANK) + answers
        counts += np.bincount(cells.ravel(), minlength=len(counts))
    by_code = np.roll(counts.reshape(settings, width, width), BLANK, axis=(1, 2))
    return by_code if by_code[:, :-1, -1].any() else by_code[:, :, :-1]


def _rows(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(axis=-1, keepdims=True)
    return shares
