"""What a belief policy may do after a reading: wait for so long, then read such a setting."""

from typing import NamedTuple

import numpy as np

from worthsense.formats.outcomes import OutcomeTable
from worthsense.samples import Floats, Ints

_GAPS = 12


class Actions(NamedTuple):
    """Arrays are [setting just read, gaps, next setting]."""

    gaps_steps: Ints  # from one answer to the next
    sleep_steps: Ints  # the rest of the gap is warm-up and the reading
    charge_ma_steps: Floats  # above sleep; infinite where warm-up does not fit the gap
    start_ma_steps: Floats  # [settings]: of a first reading


def actions_for(table: OutcomeTable, longest_sleep_steps: int) -> Actions:
    delays, switch_ma = table.switch_delay_steps, table.switch_ma
    waking_steps, switching_steps = delays[-1, :-1] + 1, delays[:-1, None, :-1] + 1
    sensing_ma = table.current_ma[:-1] - table.sleep_ma
    spread = np.geomspace(1, longest_sleep_steps + 1, _GAPS).round().astype(np.int64)
    exact = (switching_steps.ravel(), waking_steps + longest_sleep_steps)
    gaps = np.unique(np.concatenate([spread, *exact]))[:, None]
    straight = gaps == switching_steps
    sleep_steps = np.where(straight, 0, gaps - waking_steps)
    from_sleep = waking_steps * sensing_ma + switch_ma[-1, :-1]
    charge = np.where(straight, gaps * sensing_ma + switch_ma[:-1, None, :-1], from_sleep)
    possible = straight | ((sleep_steps > 0) & (sleep_steps <= longest_sleep_steps))
    return Actions(gaps[:, 0], sleep_steps, np.where(possible, charge, np.inf), from_sleep)
