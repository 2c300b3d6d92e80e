"""Choosing between families by what their picks do on steps that they have not seen."""

import numpy as np

from worthsense.lab.optimiser.forecast import Trial, standard_error
from worthsense.lab.optimiser.objectives import ENERGY, QUALITY, Objectives
from worthsense.samples import Floats

# Prices of the whole range of energy, in shares of quality.
_PRICES = np.geomspace(0.05, 1.5, 8)
_CLEAR_STANDARD_ERRORS = 2.0


def lead(rival: list[Trial], favourite: list[Trial], objectives: Objectives) -> float:
    """How many standard errors the rival is ahead. Both were tried on the same folds."""
    if not rival:
        return 0.0
    scale = np.ptp(np.vstack([objectives.costs(t.own) for t in (*rival, *favourite)]), axis=0)
    if objectives.quality.is_share:
        scale[QUALITY] = 1
    weights = np.ones((len(_PRICES), 2)) / (scale + 1e-12)
    weights[:, ENERGY] *= _PRICES

    def losses(trial: Trial) -> Floats:
        """Of the picks on all of the held-out part, and then without each block of it."""
        picks = (objectives.costs(trial.own) @ weights.T).argmin(axis=0)
        each = (trial.held_out, *trial.held_out_without)
        return np.array([(objectives.costs(figures)[picks] * weights).sum() for figures in each])

    leads = [losses(own) - losses(other) for own, other in zip(favourite, rival, strict=True)]
    variance = sum(standard_error(each[1:]) ** 2 for each in leads)
    return float(sum(each[0] for each in leads) / (np.sqrt(variance) + 1e-12))


def is_clearly_better(rival: list[Trial], favourite: list[Trial], objectives: Objectives) -> bool:
    """A few bouts cannot tell families apart, and then the one that usually wins is kept."""
    return lead(rival, favourite, objectives) > _CLEAR_STANDARD_ERRORS
