"""What the drivers of real devices share: a life cycle, background work and a sample buffer."""

import asyncio
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager, suppress
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from worthsense.drivers.base import (
    DeviceError,
    DeviceLost,
    DeviceSilent,
    Driver,
    Hookup,
    unexpected,
)
from worthsense.formats.documents import Strict
from worthsense.modes import OFF, RATE_TOLERANCE, Mode
from worthsense.samples import Floats, Samples, to_ns

Row = tuple[float, ...]

# The longest step, an hour, at eight batches a second.
_MOST_BATCHES = 30_000
# Fast enough to see a step or a jolt, for a device without a motion detector.
MOTION_RATE_HZ = 10.0
_CLOSE_S = 1.0

_Options = TypeVar("_Options", bound=Strict)
_Result = TypeVar("_Result")


class DeviceDriver(Driver[_Options]):
    """A subclass switches its device in `_start` and `_stop`, and hands rows to `_put`."""

    # The fix for a device that is lost or silent.
    advice: ClassVar[str]
    silence_s: float = 5.0

    def __init__(self, options: _Options, hookup: Hookup) -> None:
        super().__init__(options, hookup)
        self._asked: Mode | None = None
        self._mode = OFF
        self._batches: deque[Samples] = deque(maxlen=_MOST_BATCHES)
        self._heard_ns = self._last_row_ns = 0
        self._background: list[asyncio.Task[None]] = []
        self._opened = AsyncExitStack()
        # A thread of its own keeps calls in order, and a stuck one away from other devices.
        self._thread = ThreadPoolExecutor(1, f"worthsense-{hookup.name}")
        self._poller = ThreadPoolExecutor(1, f"worthsense-{hookup.name}-poll")
        self._turn = threading.Lock()
        for executor in (self._thread, self._poller):
            self._opened.callback(executor.shutdown, wait=False)

    @property
    @abstractmethod
    def where(self) -> str:
        """Names the device in messages."""

    async def _open(self) -> None:
        """Puts whatever must be closed again on `_opened`."""

    @abstractmethod
    async def _start(self, mode: Mode) -> Mode:
        """Switches from any mode to one that is on, and returns the one in force."""

    async def _stop(self) -> None:
        """Switches off, and sets `off_effect`."""

    async def _collect(self) -> None:
        """Fetches what is waiting in the device or the kernel, just before a read."""

    async def _leave(self) -> None:
        await self._stop()

    async def __aenter__(self) -> Self:
        try:
            with self._explained():
                await self._open()
        except BaseException:
            await self._opened.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._mode = OFF
        # A device that is gone cannot be told anything.
        with suppress(DeviceError, OSError):
            async with self._opened:
                await self._end_background()
                await self._leave()

    async def apply(self, mode: Mode) -> Mode:
        self.check()
        if mode != self._asked:
            self._asked = None
            await self._end_background()
            self._mode, self._last_row_ns = mode, self._now_ns()
            with self._explained():
                if mode == OFF:
                    self._batches.clear()
                    await self._stop()
                else:
                    self._mode = await self._start(mode)
            self._asked, self._heard_ns = mode, self._now_ns()
        return self._mode

    async def read(self, until_ns: int) -> Samples | None:
        if self._mode == OFF:
            return None
        if not self.fault:
            with self._explained():
                await self._collect()
        if (samples := self.buffered()) is not None:
            return samples
        self.check()
        if self._now_ns() - self._heard_ns > to_ns(self.silence_s):
            cause = self.notice or f"no data for {self.silence_s:g} s; {self.advice}"
            raise DeviceSilent(f"{self.where}: {cause}")
        return None

    def buffered(self) -> Samples | None:
        # A polling thread may be adding to them.
        batches = [self._batches.popleft() for _ in range(len(self._batches))]
        return Samples.join(batches) if batches else None

    def _now_ns(self) -> int:
        return self.hookup.clock.now_ns()

    def _put(
        self, rows: Sequence[Row] | Floats, period_s: float = 0.0, at_ns: int | None = None
    ) -> None:
        """Stamps the last row now, and the others `period_s` apart, or closer if they must be."""
        self._heard_ns = now_ns = max(self._now_ns() if at_ns is None else at_ns, self._last_row_ns)
        if len(rows) and self._mode != OFF:
            period_ns = min(to_ns(period_s), (now_ns - self._last_row_ns) // len(rows))
            t_ns = now_ns - period_ns * np.arange(len(rows) - 1, -1, -1)
            self._batches.append(Samples(t_ns, np.array(rows, np.float64)))
            self._last_row_ns = now_ns

    def _nearest_rate_hz(self, mode: Mode, rates_hz: Sequence[float]) -> float:
        """The slowest rate that serves a mode, or else the fastest there is."""
        wanted_hz = mode.rate_hz or MOTION_RATE_HZ
        if max(rates_hz) * RATE_TOLERANCE < mode.rate_hz:
            self.notice = f"{mode} is asked for, and the device gives {max(rates_hz):g}hz"
        return min((each for each in rates_hz if each >= wanted_hz), default=max(rates_hz))

    async def _blocking(self, call: Callable[..., _Result], *arguments: object) -> _Result:
        def in_turn() -> _Result:
            with self._turn:
                return call(*arguments)

        # Shielded, so that a cancellation cannot drop a queued close or power-down.
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(in_turn)))

    def _close_later(self, close: Callable[[], object]) -> None:
        """On leaving, `close` runs in the driver's thread. A stuck thread is not waited for."""

        async def closing() -> None:
            with suppress(OSError):
                async with asyncio.timeout(_CLOSE_S):
                    await self._blocking(close)

        self._opened.push_async_callback(closing)

    def _spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Runs `work` until the mode changes."""

        async def reporting() -> None:
            try:
                with self._explained():
                    await work()
            except DeviceError as fault:
                self.report(fault)
            except Exception as error:
                self.report(unexpected(error))

        self._background = [task for task in self._background if not task.done()]
        self._background.append(asyncio.create_task(reporting()))

    def _poll(self, work: Callable[[], None], period_s: float) -> None:
        """Repeats blocking work until the mode changes, and never wakes the event loop for it."""
        ended = threading.Event()

        def polling() -> None:
            due_s = time.monotonic() + period_s
            while not ended.wait(due_s - time.monotonic()):
                with self._turn:
                    if not ended.is_set():
                        work()
                due_s = max(due_s + period_s, time.monotonic())

        async def waiting() -> None:
            try:
                await asyncio.wrap_future(self._poller.submit(polling))
            finally:
                ended.set()

        self._spawn(waiting)

    async def _end_background(self) -> None:
        tasks, self._background = self._background, []
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)

    def _lost(self, error: OSError) -> DeviceError:
        cause = error.strerror or str(error) or "no answer"
        return DeviceLost(f"{self.where}: {cause}; {self.advice}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._lost(error) from error
