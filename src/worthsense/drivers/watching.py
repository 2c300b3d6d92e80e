"""One driver by itself, for a person who watches. A failure is told, and not tried again."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

from worthsense.drivers.base import HANG_S, DeviceError, DeviceSilent, DeviceUnavailable, Driver
from worthsense.modes import Mode
from worthsense.samples import Samples, to_ns

_READ_EVERY_S = 0.5

_Result = TypeVar("_Result")


def run_until_signal(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Like `asyncio.run`, and SIGTERM or a closed terminal release the devices as Ctrl-C does."""

    async def main() -> _Result:
        task = asyncio.ensure_future(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: task.cancelling() or task.cancel()
            )
        return await task

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


@asynccontextmanager
async def started(driver: Driver[Any], mode: Mode) -> AsyncIterator[Mode]:
    """Gives the mode in force."""
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(HANG_S):
                await stack.enter_async_context(driver)
                in_force = await driver.apply(mode)
        except TimeoutError:
            raise DeviceUnavailable(f"no answer within {HANG_S:g} s") from None
        yield in_force


async def watch(
    driver: Driver[Any], seconds: float, show: Callable[[Samples], bool]
) -> DeviceError | None:
    """Reads until the time is over or `show` has had enough. Returns the fault, if one remains."""
    clock = driver.hookup.clock
    end_ns = clock.now_ns() + to_ns(seconds)
    fault: DeviceError | None = None
    while (now_ns := clock.now_ns()) < end_ns:
        await clock.sleep_until(min(now_ns + to_ns(_READ_EVERY_S), end_ns))
        try:
            samples = await driver.read(clock.now_ns())
        except DeviceSilent as silence:
            fault = silence  # it may yet speak
        except DeviceError as error:
            return error
        else:
            if samples is not None:
                fault = None
                if show(samples):
                    break
    return fault
