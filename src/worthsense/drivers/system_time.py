"""The time of day, from the host's clock and time zone."""

import time

from worthsense.drivers.base import Driver
from worthsense.formats.documents import Strict
from worthsense.modes import OFF, Mode
from worthsense.samples import NS_PER_S, Kind, Samples, time_of_day


class SystemTime(Driver[Strict]):
    kinds = frozenset({Kind.TIME_OF_DAY})
    _mode = OFF

    async def apply(self, mode: Mode) -> Mode:
        self._mode = mode
        return mode

    async def read(self, until_ns: int) -> Samples | None:
        wall_ns = self.hookup.clock.wall_ns(until_ns)
        if wall_ns is None or self._mode == OFF:
            return None
        epoch_s = wall_ns / NS_PER_S
        return time_of_day(until_ns - 1, epoch_s + time.localtime(epoch_s).tm_gmtoff)
