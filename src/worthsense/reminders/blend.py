"""The default learner: crisp rules where the answers follow some, and likeness where not."""

from collections.abc import Iterator

import numpy as np

from worthsense.reminders.encoding import Condition
from worthsense.reminders.likeness import Likeness
from worthsense.reminders.trees import Trees
from worthsense.samples import Bools, Floats, Ints

_SHARES = np.linspace(0, 1, 21)


class Blend:
    """Weighs its two models by how well each foresees an answer that it was not shown."""

    def __init__(self, bits: Bools, labels: Ints, classes: int) -> None:
        self.trees = Trees(bits, labels, classes)
        self.likeness = Likeness(bits, labels, classes)
        mixed = np.outer(_SHARES, self.trees.held_out())
        mixed += np.outer(1 - _SHARES, self.likeness.held_out())
        evidence = np.log(mixed + 1e-12).sum(axis=1)
        self.trees_share = float(np.average(_SHARES, weights=np.exp(evidence - evidence.max())))

    def conditions(self) -> Iterator[tuple[Condition, int]]:
        return self.trees.conditions()

    def scores(self, bits: Bools) -> Floats:
        from_trees = self.trees_share * self.trees.probabilities(bits)
        return from_trees + (1 - self.trees_share) * self.likeness.probabilities(bits)
