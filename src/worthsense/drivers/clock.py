"""The clock that drivers and the daemon are handed."""

import asyncio
import time
from abc import ABC, abstractmethod

from worthsense.samples import NS_PER_S


class Clock(ABC):
    @abstractmethod
    def now_ns(self) -> int:
        """Time since the clock was made. It counts suspend, and never steps."""

    @abstractmethod
    def wall_ns(self, t_ns: int) -> int | None:
        """A moment as time since 1970, if that is known. A label, never used for durations."""

    @abstractmethod
    async def sleep_until(self, t_ns: int) -> None: ...

    async def advance_to(self, t_ns: int) -> None:
        """The daemon's own wait for a step's end. A virtual clock jumps ahead here."""
        await self.sleep_until(t_ns)


def _uptime_ns() -> int:
    # Linux's monotonic clock stands still in suspend.
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    return time.monotonic_ns()


class SystemClock(Clock):
    def __init__(self) -> None:
        self._origin_ns = _uptime_ns()

    def now_ns(self) -> int:
        return _uptime_ns() - self._origin_ns

    def wall_ns(self, t_ns: int) -> int:
        return time.time_ns() - (self.now_ns() - t_ns)

    async def sleep_until(self, t_ns: int) -> None:
        await asyncio.sleep(max(0, t_ns - self.now_ns()) / NS_PER_S)
