"""Long-run shares of a batch of chains over pairs of a policy's state and the true context.

From state `m` and true context `c`, the next reading finds the context `d` with probability
`moves[m, c, d]`, and leads to the state `n` with probability `answers[m, n, d]`.

A dense solve costs the sixth power of the contexts. But the truth seldom changes, so the chain is
solved exactly inside each context, and only the flows between contexts are iterated. Chains that
settle slowly get the dense solve, and those that may depend on their start are followed from it.

The batch is the last axis throughout, so that numpy's inner loops are long.
"""

from typing import NamedTuple

import numpy as np

from worthsense.samples import Bools, Floats, Ints

# Below this much work (chains times states cubed), a dense solve beats numpy's cost for each call.
_DENSE_WORK = 1_000_000
_MOST_SQUARINGS = 64


class Chains(NamedTuple):
    moves: Floats  # [states, true, true, batch]
    answers: Floats  # [states, states, true, batch]
    first: Floats  # [states, true, batch]: the shares after the first reading
    cycle_steps: Ints  # [states, batch]: from one reading to the next

    def take(self, members: Ints | Bools) -> "Chains":
        return Chains(*(each[..., members] for each in self))  # type: ignore[arg-type]


def reading_rates(chains: Chains, can_stay: Bools, tolerance: float) -> Floats:
    """[states, true, batch]: readings for each step of time, by the pair that they end in.

    `can_stay` marks the contexts that can last from one step to the next.
    """
    stays = np.einsum("mccb->mcb", chains.moves)
    # Only contexts that alternate like clockwork give a series without end, and none can stay.
    with np.errstate(divide="ignore", invalid="ignore"):
        within = invert_series(stays[:, None] * chains.answers)
    # If a bout can bring every state to the same one, the start is forgotten.
    forgets = (within[:, :, can_stay].min(axis=0) > 0).any(axis=(0, 1))
    shares, settled = _by_bouts(chains, within, tolerance)
    if (slow := forgets & ~settled).any():
        dense = stationary(_matrices(chains.take(slow)))
        shares[..., slow] = dense.T.reshape(*shares.shape[:2], -1)
    for member in np.flatnonzero(~forgets).tolist():
        shares[..., member] = _from_start(chains.take(np.array([member]))).reshape(shares.shape[:2])
    rates: Floats = shares / np.einsum("mcb,mb->b", shares, chains.cycle_steps)
    return rates


def invert_series(matrices: Floats) -> Floats:
    """`(I - M)^-1` over the first two axes, for substochastic `M`, which is overwritten.

    Such systems need no pivoting, and this is several times faster than LAPACK on small ones.
    """
    diagonal = np.arange(len(matrices))
    update = np.empty_like(matrices)
    for pivot in diagonal.tolist():
        # Adds the paths that pass through this state, any number of times.
        np.multiply(
            matrices[:, pivot, None], matrices[pivot] / (1 - matrices[pivot, pivot]), out=update
        )
        matrices += update
    matrices[diagonal, diagonal] += 1
    return matrices


def stationary(matrices: Floats) -> Floats:
    """The stationary distribution of each matrix on the last two axes; each must have only one."""
    count = matrices.shape[-1]
    balance = matrices.swapaxes(-1, -2) - np.eye(count) + 1
    shares: Floats = np.linalg.solve(balance, np.ones(count)).clip(min=0)
    return shares


def _by_bouts(chains: Chains, within: Floats, tolerance: float) -> tuple[Floats, Bools]:
    states, contexts, size = chains.first.shape
    result, settled = chains.first.copy(), np.zeros(size, bool)
    leaves = chains.moves * (1 - np.eye(contexts))[:, :, None]
    # With even cycles, readings find each context as often as it is true, as they do at first.
    uneven = bool(np.ptp(chains.cycle_steps, axis=0).any())
    members, shares, answers = np.arange(size), chains.first, chains.answers
    with np.errstate(divide="ignore", invalid="ignore"):
        for _ in range(20 + states * contexts // 2):
            if len(members) * (states * contexts) ** 3 < _DENSE_WORK:
                break
            arriving = np.einsum("mcb,mcdb->mdb", shares, leaves)
            entering = np.einsum("mcb,mncb->ncb", arriving, answers)
            before, shares = shares, np.einsum("mcb,mncb->ncb", entering, within)
            if uneven:
                shares = _balanced(shares, leaves)
            done = np.abs(shares - before).sum(axis=(0, 1)) < tolerance
            # Dropping members copies the rest, so it waits until that pays.
            if 2 * done.sum() >= len(members):
                result[..., members[done]], settled[members[done]] = shares[..., done], True
                members, shares, leaves, answers, within = (
                    each.compress(~done, axis=-1)
                    for each in (members, shares, leaves, answers, within)
                )
    return result, settled


def _balanced(shares: Floats, leaves: Floats) -> Floats:
    """Rescales each context's shares so that as much flows into it as out of it."""
    flows = np.einsum("mcb,mcdb->cdb", shares, leaves)
    outflow = flows.sum(axis=1)
    jumps = flows / outflow[:, None]
    # Visits to each other context between two visits to the first.
    visits = np.einsum("cb,cdb->db", jumps[0, 1:], invert_series(jumps[1:, 1:]))
    scaled = shares * (np.vstack([np.ones(visits.shape[1]), visits]) / outflow)
    balanced: Floats = scaled / scaled.sum(axis=(0, 1))
    return balanced


def _matrices(chains: Chains) -> Floats:
    """Equation 1 of the paper, as [batch, pairs, pairs]."""
    states, contexts, size = chains.first.shape
    dense: Floats = np.einsum("mcdb,mndb->bmcnd", chains.moves, chains.answers, order="C")
    return dense.reshape(size, states * contexts, -1)


def _from_start(chain: Chains) -> Floats:
    """One chain's mean over the closed classes that its start can lead to."""
    (limit,) = _matrices(chain)
    # Standing still half of the time keeps the limit, and ends any period.
    limit = (limit + np.eye(len(limit))) / 2
    for _ in range(_MOST_SQUARINGS):
        before, limit = limit, limit @ limit
        limit /= limit.sum(axis=1, keepdims=True)
        if np.abs(limit - before).max() < 1e-14:
            break
    cycle_steps = limit @ np.repeat(chain.cycle_steps, chain.first.shape[1])
    rates: Floats = (chain.first.ravel() @ limit / cycle_steps) @ limit
    return rates
