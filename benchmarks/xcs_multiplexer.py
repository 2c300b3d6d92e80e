"""Trials that XCS needs to answer every input of a multiplexer rightly, and then condensation.

usage: python benchmarks/xcs_multiplexer.py
"""

import numpy as np

from worthsense.reminders.xcs.parameters import Parameters
from worthsense.reminders.xcs.population import as_integer
from worthsense.reminders.xcs.system import Xcs

SEEDS, MOST_TRIALS = 5, 100_000


def multiplexer(bits, address_bits):
    address = bits[:, :address_bits] @ 2 ** np.arange(address_bits)
    return bits[np.arange(len(bits)), address_bits + address].astype(int)


def solve(address_bits, check_interval, seed):
    width, rng = address_bits + 2**address_bits, np.random.default_rng([seed, 1])
    # All 2,048 inputs of the 11-bit one; 20,000 of the 20-bit one's million.
    inputs = rng.permutation(2**width)[:20_000]
    exam = (inputs[:, None] >> np.arange(width) & 1).astype(bool)
    truth = multiplexer(exam, address_bits)
    xcs = Xcs(width, 2, Parameters.for_stream(width), seed)
    parts = list(zip(np.array_split(exam, 40), np.array_split(truth, 40), strict=True))
    while xcs.trials < MOST_TRIALS and not all((xcs.predict(x) == y).all() for x, y in parts):
        bits = rng.random((check_interval, width)) < 0.5
        for row, action in zip(bits, multiplexer(bits, address_bits), strict=True):
            xcs.trial(as_integer(row), action)
    before = xcs.trials, np.mean(xcs.predict(exam) == truth), len(xcs.population)
    bits = rng.random((xcs.parameters.condensation_trials, width)) < 0.5
    xcs.condense(bits, multiplexer(bits, address_bits))
    return *before, np.mean(xcs.predict(exam) == truth), len(xcs.population)


if __name__ == "__main__":
    line = "{:>6.0f} trials: {:.2%} with {:.0f} rules; condensed, {:.2%} with {:.0f}"
    for address_bits, check_interval in ((3, 500), (4, 2000)):
        print(f"{address_bits + 2**address_bits}-bit multiplexer")
        runs = [solve(address_bits, check_interval, seed) for seed in range(SEEDS)]
        for name, run in (*enumerate(runs), ("median", np.median(runs, axis=0))):
            print(f"  {name:<6}", line.format(*run))
