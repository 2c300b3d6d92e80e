"""Trials a second of XCS and of xcsf, with the same parameters on the same 117-bit rows.

usage: python benchmarks/xcs_speed.py    (after: uv sync --inexact --group benchmark)
"""

import time

import numpy as np
import xcsf

from worthsense.reminders.xcs.parameters import REWARD, Parameters
from worthsense.reminders.xcs.population import as_integer
from worthsense.reminders.xcs.system import Xcs

WIDTH, ACTIONS, ROWS, TURNS, TURN_TRIALS = 117, 4, 948, 5, 2000
# xcsf runs its GA on exploring trials only, so both explore on every trial.
PARAMETERS = Parameters.paper().model_copy(update={"explore": 1.0})


def their_system(p):
    """xcsf adapts each rule's mutation rate by itself: that alone cannot be set."""
    return xcsf.XCS(
        x_dim=WIDTH,
        y_dim=1,
        n_actions=ACTIONS,
        omp_num_threads=1,
        random_state=1,
        pop_init=False,
        pop_size=p.population_cap,
        p_explore=p.explore,
        e0=p.accurate_error / REWARD,
        alpha=p.accuracy_fall,
        nu=p.accuracy_power,
        beta=p.learning_rate,
        delta=p.deletion_fitness,
        theta_del=p.deletion_experience,
        theta_sub=p.subsumption_experience,
        set_subsumption=False,
        ea={
            "select_type": p.selection,
            "theta_ea": p.ga_interval,
            "p_crossover": p.crossover,
            "subsumption": True,
        },
        action={"type": "integer"},
        condition={"type": "ternary", "args": {"bits": 1, "p_dontcare": p.dont_care}},
        prediction={"type": "constant"},
    )


def main():
    rng = np.random.default_rng(0)
    bits = rng.random((ROWS, WIDTH)) < 0.5
    labels, floats = (2 * bits[:, 0] + bits[:, 1]).tolist(), bits.astype(float)
    ours, theirs = Xcs(WIDTH, ACTIONS, PARAMETERS), their_system(PARAMETERS)

    def our_trial(row):
        ours.trial(as_integer(bits[row]), labels[row])

    def their_trial(row):
        theirs.init_trial()
        theirs.init_step()
        theirs.update(float(theirs.decision(floats[row], True) == labels[row]), True)
        theirs.end_step()
        theirs.end_trial()

    # They take turns, so that a busy machine slows both alike.
    for turn in rng.integers(ROWS, size=(TURNS, TURN_TRIALS)).tolist():
        rates = []
        for trial in (our_trial, their_trial):
            start_s = time.process_time()
            for row in turn:
                trial(row)
            rates.append(TURN_TRIALS / (time.process_time() - start_s))
        print(
            f"to trial {ours.trials:>5}: worthsense {rates[0]:.0f}/s ({len(ours.population)} rules)"
            f", xcsf {rates[1]:.0f}/s ({theirs.pset_size()} rules), ratio {rates[0] / rates[1]:.1f}"
        )


if __name__ == "__main__":
    main()
