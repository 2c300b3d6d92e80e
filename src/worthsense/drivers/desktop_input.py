"""Keyboard and mouse activity. Only idle times are read, so no key ever enters the process."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Literal

from worthsense.drivers.base import DeviceUnavailable
from worthsense.drivers.presence import PresenceDriver, PresenceOptions
from worthsense.drivers.wayland import IdleNotices
from worthsense.drivers.x11 import COUNTERS, idle_counters
from worthsense.modes import Mode

MUTTER = (
    "org.gnome.Mutter.IdleMonitor",
    "/org/gnome/Mutter/IdleMonitor/Core",
    "org.gnome.Mutter.IdleMonitor",
)
_PATIENCE_S = 10.0

_Question = Callable[[], Awaitable[bool | None]]


class Options(PresenceOptions):
    watch: Literal["keyboard", "mouse", "any"] = "any"
    # Such as `:0` or `wayland-0`. By default, the session's.
    display: str | None = None


class DesktopInput(PresenceDriver[Options]):
    options_model = Options
    port_option = "display"
    advice = "run worthsense as the user who is logged in to the desktop"
    _links: AsyncExitStack | None = None

    @property
    def where(self) -> str:
        return f"display {self.options.display}" if self.options.display else "desktop"

    async def _start(self, mode: Mode) -> Mode:
        from worthsense.drivers.session import session_environment  # dbus-fast is Linux's alone

        await self._stop()
        self._links = links = AsyncExitStack()
        session = await session_environment()
        # Under Wayland there is an X server too, but it sees only its own windows' input.
        display = self.options.display or session.get("WAYLAND_DISPLAY") or session.get("DISPLAY")
        if not display:
            raise DeviceUnavailable(f"{self.where}: there is no display; {self.advice}")
        connect = self._x11 if ":" in display and "/" not in display else self._wayland
        async with asyncio.timeout(_PATIENCE_S):
            self._ask = await connect(links, display, session)
        return await super()._start(mode)

    async def _stop(self) -> None:
        if self._links:
            await self._links.aclose()

    async def _is_active(self) -> bool | None:
        async with asyncio.timeout(_PATIENCE_S):
            return await self._ask()

    async def _x11(
        self, links: AsyncExitStack, display: str, session: Mapping[str, str]
    ) -> _Question:
        authority = Path(session.get("XAUTHORITY") or Path.home() / ".Xauthority")
        server = await links.enter_async_context(idle_counters(display, authority))
        if (counter := COUNTERS[self.options.watch]) not in server.counters:
            counter = COUNTERS["any"]
            self._note_one_bit()

        async def ask() -> bool:
            return await server.idle_s(counter) < self.options.period_s

        return ask

    async def _wayland(
        self, links: AsyncExitStack, display: str, session: Mapping[str, str]
    ) -> _Question:
        from worthsense.drivers.session import call, session_bus

        self._note_one_bit()
        notices = IdleNotices(links.enter_context(socket.socket(socket.AF_UNIX)))
        path = Path(session.get("XDG_RUNTIME_DIR", "/"), display)
        # A new subscription counts as active until it has had the time to idle.
        first_answer = iter([None])

        async def ask_compositor() -> bool | None:
            return next(first_answer, notices.was_active())

        async def ask_gnome() -> bool:
            (idle_ms,) = (await call(bus, MUTTER, "GetIdletime")).body
            return bool(idle_ms < 1000 * self.options.period_s)

        if await notices.subscribe(path, self.options.period_s / 10):
            return ask_compositor
        await links.aclose()
        bus = await links.enter_async_context(session_bus())
        return ask_gnome

    def _note_one_bit(self) -> None:
        if self.options.watch != "any":
            self.notice = "this desktop cannot tell keyboard from mouse, so either counts"
