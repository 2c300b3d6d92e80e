"""The user's desktop session: its bus, and where its display is."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from dbus_fast import AuthError, DBusError, InvalidAddressError, Message, MessageType
from dbus_fast.aio import MessageBus

Peer = tuple[str, str, str]  # name, path and interface

PATIENCE_S = 10.0
_SYSTEMD = "org.freedesktop.systemd1"
_PROPERTIES = (_SYSTEMD, "/org/freedesktop/systemd1", "org.freedesktop.DBus.Properties")


@asynccontextmanager
async def session_bus() -> AsyncIterator[MessageBus]:
    """Here and in `call`, every failure is an `OSError`."""
    address = os.environ.get("DBUS_SESSION_BUS_ADDRESS")
    if not address and (runtime := os.environ.get("XDG_RUNTIME_DIR")):
        address = f"unix:path={runtime}/bus"
    if not address:
        raise OSError("there is no session bus")
    try:
        async with asyncio.timeout(PATIENCE_S):
            bus = await MessageBus(address).connect()
    except (OSError, EOFError, AuthError, DBusError, InvalidAddressError) as error:
        raise OSError("there is no session bus") from error
    try:
        yield bus
    finally:
        bus.disconnect()
        with suppress(OSError, EOFError):
            await bus.wait_for_disconnect()  # type: ignore[no-untyped-call]


async def call(
    bus: MessageBus, peer: Peer, member: str, signature: str = "", *body: Any
) -> Message:
    if not bus.connected:
        raise OSError("the session bus has closed")
    try:
        async with asyncio.timeout(PATIENCE_S):
            reply = await bus.call(Message(*peer, member, signature=signature, body=list(body)))
    except TimeoutError:
        raise OSError(f"{peer[0]} does not answer") from None
    except EOFError:
        reply = None
    if reply is None:
        raise OSError("the session bus has closed")
    if reply.message_type is MessageType.ERROR:
        raise OSError(f"{peer[0]} is not available ({str(reply.error_name).rpartition('.')[2]})")
    return reply


async def session_environment() -> dict[str, str]:
    """A service starts before the desktop does, which then tells only systemd of its display."""
    own = dict(os.environ)
    if own.get("DISPLAY") or own.get("WAYLAND_DISPLAY"):
        return own
    with suppress(OSError):
        async with session_bus() as bus:
            reply = await call(bus, _PROPERTIES, "Get", "ss", f"{_SYSTEMD}.Manager", "Environment")
            return own | dict(line.partition("=")[::2] for line in reply.body[0].value)
    return own
