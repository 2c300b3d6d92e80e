"""Folds for cross-validation. Neighbouring steps are alike, so steps are never shuffled."""

from collections.abc import Sequence

import numpy as np

from worthsense.formats.outcomes import BLANK
from worthsense.samples import Ints

FOLDS = 5
# Several blocks a fold, so that an activity done only once still shows in other folds.
_BLOCKS = 4 * FOLDS


def assign_folds(people: Sequence[str], truths: Sequence[Ints]) -> tuple[list[Ints], str]:
    """The fold of each step of each recording, and the method in words."""
    labelled_people = dict.fromkeys(
        person for person, truth in zip(people, truths, strict=True) if (truth != BLANK).any()
    )
    if len(labelled_people) > 1:
        fold_of = {person: rank % FOLDS for rank, person in enumerate(labelled_people)}
        folds = [
            np.full(len(truth), fold_of.get(person, 0))
            for person, truth in zip(people, truths, strict=True)
        ]
        return folds, f"by person, over {len(labelled_people)} people"
    labelled = np.concatenate(truths) != BLANK
    blocks = (labelled.cumsum() - labelled) * _BLOCKS // labelled.sum()
    ends = np.cumsum([len(truth) for truth in truths])
    return np.split(blocks % FOLDS, ends[:-1]), "by blocks of time, as there is one person"
