"""Models of assignment tables (Janko and Luštrek, section 3.1), with sleeps and wake-up costs.

A cycle starts with a reading, whose answer is held while the device sleeps and then warms up the
next setting. Without sleep or warm-up a cycle is one step, and this is the paper's chain.
"""

from typing import NamedTuple

import numpy as np

from worthsense.errors import InputError
from worthsense.formats.outcomes import OutcomeTable
from worthsense.lab.optimiser.chain import Chains, invert_series, reading_rates, stationary
from worthsense.lab.optimiser.estimates import estimate
from worthsense.lab.optimiser.objectives import Performance, on_shares
from worthsense.policies.base import ASLEEP
from worthsense.policies.table import by_novelty
from worthsense.samples import Floats, Ints

MAX_CONTEXTS = 40
MAX_CYCLE_STEPS = 10_000
EXACT = 1e-12
# Batches are cut so that their arrays stay in the processor's cache.
_CELLS_AT_ONCE = 2**17


class _States(NamedTuple):
    """A table's states, as [states, batch]: the last answer, and the warm-up that follows it."""

    settings: Ints
    sleep_steps: Ints
    on_steps: Ints


class _Spans(NamedTuple):
    """By a cycle's length, on the last axis: what follows from each true context at its start."""

    moves: Floats  # the context at the next reading
    steps: Floats  # the steps spent in each context


class MarkovModel:
    """Tables are given as `TablePolicy` takes them.

    Only with `rechecks`, which doubles the states, does a new answer get entries of its own.
    """

    def __init__(self, table: OutcomeTable, *, doubt: bool = False, rechecks: bool = False) -> None:
        if len(table.contexts) > MAX_CONTEXTS:
            raise InputError(
                f"the Markov model takes up to {MAX_CONTEXTS} contexts, and the table has "
                f"{len(table.contexts)}; merge some, or replay fixed settings with --method static"
            )
        self._table, self._on_shares = table, on_shares(table)
        self.true_contexts, self.transitions, self.confusions = estimate(table, doubt=doubt)
        self.shares = stationary(self.transitions)
        self.answer_count: int = self.confusions.shape[2]
        self._by_answer = np.ascontiguousarray(self.confusions.T)
        self._warmup_kinds, self._warmup_steps = _warm_ups(table)
        self.rechecks = rechecks
        shape = (len(self._warmup_steps), 1 + rechecks, self.answer_count)
        self._kind_of, self._is_new, self._answer_of = np.indices(shape).reshape(3, -1)
        self._spans = _spans(self.transitions, 1)

    @property
    def work(self) -> int:
        """Roughly the multiplications that one evaluation takes."""
        return len(self.shares) * len(self._answer_of) ** 3

    def evaluate(
        self,
        settings: Ints,
        sleep_steps: Ints | None = None,
        *,
        delays: bool = False,
        tolerance: float = EXACT,
    ) -> Performance:
        """Long-run figures. Delays are NaN unless they are asked for."""
        sleep_steps = np.zeros_like(settings) if sleep_steps is None else sleep_steps
        settings, sleep_steps = by_novelty(settings), by_novelty(sleep_steps)
        longest = int(sleep_steps.max() + self._table.warmup_steps.max()) + 1
        if longest > MAX_CYCLE_STEPS:
            raise InputError(
                f"a sleep and a warm-up take {longest} steps; the limit is {MAX_CYCLE_STEPS}"
            )
        if longest >= self._spans.moves.shape[-1]:
            self._spans = _spans(self.transitions, longest)
        size = max(4, _CELLS_AT_ONCE * len(self._answer_of) // self.work)
        return Performance.join(
            self._evaluate(
                settings[at : at + size].T, sleep_steps[at : at + size].T, delays, tolerance
            )
            for at in range(0, len(settings), size)
        )

    def evaluate_naively(self, settings: Ints) -> Performance:
        """Section 3.1.1: as if each context always ran in its own setting."""
        own = by_novelty(settings)[:, 0, self.true_contexts]
        confusion = self.confusions[own, np.arange(own.shape[1])] * self.shares[:, None]
        return Performance(
            self._with_all_contexts(confusion),
            self._table.current_ma[own] @ self.shares,
            self.shares @ self._on_shares[own],
            np.full(len(own), np.nan),
        )

    def _evaluate(
        self, settings: Ints, sleep_steps: Ints, delays: bool, tolerance: float
    ) -> Performance:
        states, chains = self._chains(settings, sleep_steps)
        rates = reading_rates(chains, self.transitions.diagonal() > 0, tolerance)
        if chains.cycle_steps.max() > 1:
            held = np.einsum("mcb,cdmb->mdb", rates, self._spans.steps.take(chains.cycle_steps, -1))
        else:
            held = rates
        confusion = held.reshape(-1, self.answer_count, *held.shape[1:]).sum(axis=0).T
        cycles = rates.sum(axis=1)
        above_sleep_ma = self._table.current_ma[states.settings] - self._table.sleep_ma
        sensing_ma = (cycles * states.on_steps * above_sleep_ma).sum(axis=0)
        return Performance(
            self._with_all_contexts(confusion),
            self._table.sleep_ma + sensing_ma + self._waking_ma(states, chains, rates),
            np.einsum("mb,mbs->bs", cycles * states.on_steps, self._on_shares[states.settings]),
            self._delay_steps(chains, rates) if delays else np.full(len(confusion), np.nan),
        )

    def _chains(self, settings: Ints, sleep_steps: Ints) -> tuple[_States, Chains]:
        own, sleeps = (each[self._answer_of, self._is_new] for each in (settings, sleep_steps))
        kind_of = self._kind_of[:, None]
        states = _States(own, sleeps, self._warmup_steps[kind_of, own] + 1)
        # The start is one more row: a state that no answer leads to.
        running = np.vstack([own, settings[-1, 0]])
        answers = self._by_answer.take(running, -1).transpose(2, 0, 1, 3).take(self._answer_of, 1)
        if self.rechecks:
            differs = (
                np.append(self._answer_of, len(self._table.contexts))[:, None] != self._answer_of
            )
            answers *= (differs == self._is_new)[:, :, None, None]
        if len(self._warmup_steps) > 1:
            kinds = self._warmup_kinds[np.where(sleeps > 0, ASLEEP, running[:, None]), own]
            answers *= (kinds == kind_of)[:, :, None]
        cycle_steps = sleeps + states.on_steps
        moves = np.ascontiguousarray(self._spans.moves.take(cycle_steps, -1).transpose(2, 0, 1, 3))
        return states, Chains(moves, answers[:-1], answers[-1] * self.shares[:, None], cycle_steps)

    def _waking_ma(self, states: _States, chains: Chains, rates: Floats) -> Floats | float:
        """A wake-up is paid on the way from one state to the next."""
        if not self._table.wake_mas.any():
            return 0.0
        found = np.einsum("mcb,mcdb->mdb", rates, chains.moves)
        flows = np.einsum("mdb,mndb->mnb", found, chains.answers)
        before = np.where(states.sleep_steps > 0, ASLEEP, states.settings[:, None])
        waking_ma: Floats = np.einsum(
            "mnb,mnb->b", flows, self._table.switch_ma[before, states.settings]
        )
        return waking_ma

    def _with_all_contexts(self, confusion: Floats) -> Floats:
        count = len(self._table.contexts)
        whole = np.zeros((len(confusion), count, count + 1))
        whole[:, self.true_contexts, : self.answer_count] = confusion
        return whole

    def _delay_steps(self, chains: Chains, rates: Floats) -> Floats:
        """Steps in bouts that have not been reported yet, for each change of context."""
        stay = self.transitions.diagonal()
        wrong = (self._answer_of[:, None] != self.true_contexts)[:, :, None]
        lasts = wrong * stay[:, None] ** chains.cycle_steps[:, None]
        in_cycle = (wrong - lasts) / (1 - stay[:, None])
        paths = invert_series(lasts[:, None] * chains.answers)
        from_reading = np.einsum("mncb,ncb->mcb", paths, in_cycle)
        from_next = np.einsum("mncb,ncb->mcb", chains.answers, from_reading)
        at_reading, pending, waited = (
            np.einsum("mcb,cdmb->mdb", rates, each.take(chains.cycle_steps, -1))
            for each in self._changes
        )
        unnoticed = wrong * (waited + pending * from_next) + at_reading * from_next
        delay_steps: Floats = unnoticed.sum(axis=(0, 1)) / (self.shares @ (1 - stay))
        return delay_steps

    @property
    def _changes(self) -> Floats:
        """By a cycle's length: the bouts that start at its closing reading, those that started
        earlier and last until then, and the steps of all bouts that started within it."""
        stay = self.transitions.diagonal()
        changes = np.zeros((3, *self._spans.moves.shape))
        at_reading, pending, waited = np.moveaxis(changes, -1, 1)
        at_reading[1:] = np.moveaxis(self._spans.moves, -1, 0)[:-1] @ (
            self.transitions - np.diag(stay)
        )
        for steps in range(2, len(pending)):
            running = pending[steps - 1] + at_reading[steps - 1]
            pending[steps], waited[steps] = running * stay, waited[steps - 1] + running
        return changes


def _spans(transitions: Floats, longest_steps: int) -> _Spans:
    powers = [np.eye(len(transitions))]
    for _ in range(longest_steps):
        powers.append(powers[-1] @ transitions)
    moves = np.stack(powers, axis=-1)
    return _Spans(moves, moves.cumsum(axis=-1) - moves)


def _warm_ups(table: OutcomeTable) -> tuple[Ints, Ints]:
    """A setting's warm-up depends on what ran before, but takes only a few values.

    Gives which of them applies to [before, after], and their steps as [kinds, after].
    """
    count = len(table.settings)
    kinds = np.zeros((count + 1, count), np.int64)
    if not table.warmup_steps.any():
        return kinds, np.zeros((1, count), np.int64)
    distinct = []
    for after in range(count):
        steps, kinds[:, after] = np.unique(table.switch_delay_steps[:, after], return_inverse=True)
        distinct.append(steps)
    return kinds, np.column_stack([np.resize(each, kinds.max() + 1) for each in distinct])
