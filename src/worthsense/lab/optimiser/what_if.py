"""An outcome table for another life: other shares of the contexts, or another order of them.

The result is again a table, so every method and forecast works on it.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from worthsense.errors import InputError, listing
from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.samples import Bools, Ints

_SLACK = 0.005


def with_mix(table: OutcomeTable, mix: Mapping[str, float]) -> OutcomeTable:
    """Bouts grow or shrink until the contexts have these shares. The rest keep their ratios."""
    table = table.take_steps(table.truth != BLANK)
    counts = np.bincount(table.truth, minlength=len(table.contexts))
    codes = {table.contexts[code].casefold(): code for code in np.flatnonzero(counts)}
    wanted = np.full(len(counts), np.nan)
    for name, share in mix.items():
        if name.casefold() not in codes:
            known = listing(table.contexts[code] for code in codes.values())
            raise InputError(f"mix: '{name}' is never true in the table, which has {known}")
        if not 0 <= share <= 1:
            raise InputError(f"mix: the share of '{name}' must be from 0 to 1, not {share:g}")
        wanted[codes[name.casefold()]] = share
    free, total = np.isnan(wanted), np.nansum(wanted)
    if total > 1 + _SLACK or (total < 1 - _SLACK and not counts[free].any()):
        raise InputError(f"mix: the shares add up to {total:g}, not 1")
    wanted[free] = max(0, 1 - total) * counts[free] / max(1, counts[free].sum())
    copies = np.zeros(len(table.truth), np.int64)
    for code in codes.values():
        # Rounding the running total spreads the extra or missing steps evenly.
        ends = np.linspace(0, wanted[code] * len(copies), counts[code] + 1).round()
        copies[table.truth == code] = np.diff(ends)
    segments = np.repeat(table.starts.cumsum(), copies)
    return with_sequence(table, np.repeat(table.truth, copies), np.diff(segments, prepend=0) > 0)


def with_sequence(table: OutcomeTable, truth: Ints, starts: Bools) -> OutcomeTable:
    """These true contexts, with answers from the table's own steps of each context.

    A bout takes steps that follow each other, so errors still come in runs. Early bouts take
    early steps, so blocks of time still differ as they did.
    """
    rows = np.zeros(len(truth), np.int64)
    opens = starts | (np.diff(truth, prepend=BLANK) != 0)
    for code in np.unique(truth):
        pool, steps = np.flatnonzero(table.truth == code), np.flatnonzero(truth == code)
        places = np.arange(len(steps))
        bout_starts = np.maximum.accumulate(places * opens[steps])
        taken = bout_starts * len(pool) // len(steps) + places - bout_starts
        rows[steps] = pool[taken % len(pool)]
    return replace(table.take_steps(rows), starts=starts)
