"""Block-tridiagonal systems, by cyclic reduction.

Each round removes every second block row in one batch, so n rows take log2(n) rounds of numpy
calls. There is no pivoting between blocks; `I - discount * P` needs none.
"""

import numpy as np

from worthsense.samples import Floats


class Tridiagonal:
    """The system `middle[i] x[i] = below[i] x[i - 1] + above[i] x[i + 1] + given[i]`."""

    def __init__(self, below: Floats, middle: Floats, above: Floats) -> None:
        """All are [rows, size, size]. `below[0]` and `above[-1]` must be zero."""
        self._blocks = below, middle, above
        self._rounds: list[tuple[Floats, ...]] = []
        while len(middle) > 1:
            inverse = np.linalg.inv(middle[1::2])
            odd_below, odd_above = inverse @ below[1::2], inverse @ above[1::2]
            to_next, to_previous = above[:-1:2], below[2::2]
            self._rounds.append((inverse, odd_below, odd_above, to_next, to_previous))
            middle = middle[::2].copy()
            middle[: len(to_next)] -= to_next @ odd_below
            middle[1:] -= to_previous @ odd_above[: len(to_previous)]
            below, above = np.zeros_like(middle), np.zeros_like(middle)
            below[1:] = to_previous @ odd_below[: len(to_previous)]
            above[: len(to_next)] = to_next @ odd_above
        self._last = middle

    def transposed(self) -> "Tridiagonal":
        below, middle, above = (blocks.swapaxes(1, 2) for blocks in self._blocks)
        return Tridiagonal(np.roll(above, 1, axis=0), middle, np.roll(below, -1, axis=0))

    def solve(self, given: Floats) -> Floats:
        """`given` and the result are [rows, size, right-hand sides]."""
        result = given.copy()
        rows, strides = result, []
        for inverse, _, _, to_next, to_previous in self._rounds:
            strides.append(rows)
            odd, rows = rows[1::2], rows[::2]
            odd[:] = inverse @ odd
            rows[: len(to_next)] += to_next @ odd
            rows[1:] += to_previous @ odd[: len(to_previous)]
        rows[:] = np.linalg.solve(self._last, rows)
        for (_, below, above, _, _), rows in zip(self._rounds[::-1], strides[::-1], strict=True):
            odd, even = rows[1::2], rows[::2]
            odd += below @ even[: len(odd)]
            odd[: len(even) - 1] += above[: len(even) - 1] @ even[1:]
        return result

    def solve_closely(self, given: Floats) -> Floats:
        """Solves again for the residual, as the inverses of nearly singular blocks lose digits."""
        below, middle, above = self._blocks
        result = self.solve(given)
        residual = given - middle @ result
        residual[1:] += below[1:] @ result[:-1]
        residual[:-1] += above[:-1] @ result[1:]
        return result + self.solve(residual)
