"""Hears from systemd-logind when the host is about to sleep, and holds it up until we are ready."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import ExitStack

from dbus_fast import AuthError, BusType, DBusError, InvalidAddressError, Message, MessageType
from dbus_fast.aio import MessageBus

_LOGIND = ("org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager")
_BUS = ("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus")
_SIGNAL = "PrepareForSleep"

logger = logging.getLogger(__name__)


async def follow_sleep(suspend: Callable[[], Awaitable[None]], resume: Callable[[], None]) -> None:
    """Returns if there is no bus. A sleep is then noticed afterwards, by the clock."""
    try:
        bus = await MessageBus(bus_type=BusType.SYSTEM, negotiate_unix_fd=True).connect()
        try:
            await _follow(bus, suspend, resume)
        finally:
            bus.disconnect()
    except (OSError, EOFError, AuthError, DBusError, InvalidAddressError) as error:
        logger.debug("no warning before a sleep: %s", error)
    resume()


async def _follow(
    bus: MessageBus, suspend: Callable[[], Awaitable[None]], resume: Callable[[], None]
) -> None:
    signals: asyncio.Queue[Message | None] = asyncio.Queue()

    def on_message(message: Message) -> None:
        if message.message_type is MessageType.SIGNAL and message.member == _SIGNAL:
            signals.put_nowait(message)

    async def call(peer: tuple[str, str, str], member: str, *texts: str) -> Message:
        return await bus.call(Message(*peer, member, signature="s" * len(texts), body=list(texts)))

    async def delay_sleep() -> None:
        # If this is refused, there is still the signal, and a moment to act on it.
        reply = await call(_LOGIND, "Inhibit", "sleep", "worthsense", "Signing off", "delay")
        for descriptor in reply.unix_fds:
            delays.callback(os.close, descriptor)

    bus.add_message_handler(on_message)
    lost = asyncio.ensure_future(bus.wait_for_disconnect())  # type: ignore[no-untyped-call]
    lost.add_done_callback(lambda _: signals.put_nowait(None))
    lost.add_done_callback(lambda _: lost.cancelled() or lost.exception())
    await call(_BUS, "AddMatch", f"type='signal',sender='{_LOGIND[0]}',member='{_SIGNAL}'")
    with ExitStack() as delays:
        await delay_sleep()
        while signal := await signals.get():
            # Any user can send a signal straight to us.
            if [signal.sender] != (await call(_BUS, "GetNameOwner", _LOGIND[0])).body:
                continue
            if signal.body == [True]:
                await suspend()
                delays.close()
            else:
                resume()
                await delay_sleep()
