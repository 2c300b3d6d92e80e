"""The macroclassifiers, as columns of arrays.

A condition is two integers: `mask` has a 1 for each bit that it tests, and `value` has what those
bits must be. The GA works on the integers; matching works on a copy in 64-bit words.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from worthsense.reminders.xcs.parameters import Parameters
from worthsense.samples import Bools, Floats, Ints


class Classifier(NamedTuple):
    mask: int
    value: int
    action: int

    def is_more_general(self, other: "Classifier") -> bool:
        return (
            self.mask != other.mask
            and self.mask & other.mask == self.mask
            and other.value & self.mask == self.value
        )


class Estimates(NamedTuple):
    prediction: float
    error: float
    fitness: float
    numerosity: float
    experience: float
    set_size: float
    last_ga: float


def as_integer(bits: Bools) -> int:
    """Element 0 is the lowest bit."""
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def set_bits(number: int) -> list[int]:
    found = []
    while number:
        found.append(number.bit_length() - 1)
        number ^= 1 << found[-1]
    return found


def spin(weights: Floats, draws: Floats) -> list[int]:
    """A roulette wheel: one index for each draw from [0, 1)."""
    wheel = weights.cumsum()
    picked: list[int] = wheel[:-1].searchsorted(draws * wheel[-1], side="right").tolist()
    return picked


class Population:
    """Rules fill slots 0 to len - 1. Removing one moves the last into its slot."""

    def __init__(self, width: int, capacity: int) -> None:
        self.classifiers: list[Classifier] = []
        self.slots: dict[Classifier, int] = {}
        self.micro_count = 0
        self._words = -(-width // 64)
        self._conditions = np.zeros((2, self._words, capacity), np.uint64)
        self.action = np.zeros(capacity, np.intp)
        self.estimates = np.zeros((len(Estimates._fields), capacity))
        (
            self.prediction,
            self.error,
            self.fitness,
            self.numerosity,
            self.experience,
            self.set_size,
            self.last_ga,
        ) = self.estimates

    def __len__(self) -> int:
        return len(self.classifiers)

    def _as_words(self, number: int) -> NDArray[np.uint64]:
        return np.frombuffer(number.to_bytes(8 * self._words, "little"), "<u8")

    def matching(self, state: int) -> Ints:
        used = self._conditions[:, :, : len(self.classifiers)]
        tested = used[0] & self._as_words(state)[:, None]
        matches: Bools = np.logical_and.reduce(tested == used[1])
        return matches.nonzero()[0]

    def add(self, classifier: Classifier, estimates: Estimates) -> None:
        slot = self.slots[classifier] = len(self.classifiers)
        self.classifiers.append(classifier)
        self._conditions[0, :, slot] = self._as_words(classifier.mask)
        self._conditions[1, :, slot] = self._as_words(classifier.value)
        self.action[slot] = classifier.action
        self.estimates[:, slot] = estimates
        self.micro_count += int(estimates.numerosity)

    def copy(self, slot: int, copies: int = 1) -> None:
        self.numerosity[slot] += copies
        self.micro_count += copies

    def remove(self, slot: int) -> None:
        self.micro_count -= int(self.numerosity[slot])
        del self.slots[self.classifiers[slot]]
        moved = self.classifiers.pop()
        last = len(self.classifiers)
        if slot != last:
            self.classifiers[slot], self.slots[moved] = moved, slot
            self._conditions[:, :, slot] = self._conditions[:, :, last]
            self.estimates[:, slot] = self.estimates[:, last]
            self.action[slot] = moved.action

    def trim(self, parameters: Parameters, rng: np.random.Generator) -> None:
        """Deletes down to the cap: from crowded niches, and the experienced but unfit first."""
        while (excess := self.micro_count - parameters.population_cap) > 0:
            size = len(self.classifiers)
            numerosity, fitness = self.numerosity[:size], self.fitness[:size]
            votes = self.set_size[:size] * numerosity
            fair_fitness = numerosity * (fitness.sum() / self.micro_count)
            unfit = fitness < parameters.deletion_fitness * fair_fitness
            unfit &= self.experience[:size] > parameters.deletion_experience
            votes *= np.where(unfit, fair_fitness / fitness, 1.0)
            for doomed in [self.classifiers[slot] for slot in spin(votes, rng.random(excess))]:
                if (slot := self.slots.get(doomed)) is None:
                    continue
                if self.numerosity[slot] > 1:
                    self.copy(slot, -1)
                else:
                    self.remove(slot)
