"""The CPU time of choosing a reminder: the first after an answer, which fits, and the next.

usage: OPENBLAS_NUM_THREADS=1 python benchmarks/reminders_latency.py
"""

import time

import numpy as np
from reminders_curve import KINDS, simulated_situation, simulated_user

from worthsense.reminders.chooser import MAX_ANSWERS, Chooser, Reminder

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    situations = [simulated_situation(rng) for _ in range(MAX_ANSWERS)]
    chooser = Chooser({})
    for number, wanted in enumerate(simulated_user(rng, situations)):
        chooser.learn(str(number), situations[number], Reminder(KINDS[wanted]))
        if chooser.answer_count in (20, 350, MAX_ANSWERS):
            for which in ("first", "next"):
                start_s = time.process_time()
                chooser.choose(situations[0])
                print(
                    f"{number + 1} answers, {which}: {1e3 * (time.process_time() - start_s):.1f} ms"
                )
