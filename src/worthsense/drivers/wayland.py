"""Input activity from a Wayland compositor, by ext-idle-notify-v1 or KDE's forerunner of it.

The compositor only says when input stops and resumes. That waits in the socket until a sample
is due, so typing wakes nothing here.
"""

import asyncio
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_DISPLAY, _REGISTRY, _CALLBACK, _SEAT, _NOTIFIER, _NOTIFICATION = range(1, 7)
_STANDARD, _KDE = b"ext_idle_notifier_v1", b"org_kde_kwin_idle"
_RESUMED = 1


def message(target: int, opcode: int, *arguments: int | bytes) -> bytes:
    body = b"".join(
        struct.pack("=I", each)
        if isinstance(each, int)
        else struct.pack("=I", len(each) + 1) + each + bytes(4 - len(each) % 4)
        for each in arguments
    )
    return struct.pack("=II", target, (8 + len(body)) << 16 | opcode) + body


def take_messages(received: bytearray) -> Iterator[tuple[int, int, bytes]]:
    """Removes the whole messages, and gives each one's object, opcode and arguments."""
    while len(received) >= 8:
        target, word = struct.unpack_from("=II", received)
        if len(received) < (size := max(word >> 16, 8)):
            return
        body = bytes(received[8:size])
        del received[:size]
        yield target, word & 0xFFFF, body


class IdleNotices:
    def __init__(self, link: socket.socket) -> None:
        self._link, self._received, self._idle = link, bytearray(), False
        link.setblocking(False)

    async def subscribe(self, path: Path, idle_after_s: float) -> bool:
        """False if the compositor has neither protocol."""
        await asyncio.get_running_loop().sock_connect(self._link, str(path))
        offered = await self._globals()
        protocol = _STANDARD if _STANDARD in offered else _KDE
        if not offered.keys() >= {protocol, b"wl_seat"}:
            return False
        (name, version), timeout_ms = offered[protocol], round(1000 * idle_after_s)
        if protocol == _KDE:
            version, request = 1, message(_NOTIFIER, 0, _NOTIFICATION, _SEAT, timeout_ms)
        else:
            # Version 2 adds request 2, which a playing video does not keep from idling.
            version = min(version, 2)
            request = message(_NOTIFIER, version, _NOTIFICATION, timeout_ms, _SEAT)
        self._link.sendall(
            message(_REGISTRY, 0, offered[b"wl_seat"][0], b"wl_seat", 1, _SEAT)
            + message(_REGISTRY, 0, name, protocol, version, _NOTIFIER)
            + request
        )
        return True

    def was_active(self) -> bool:
        """Whether there has been input since the last call."""
        with suppress(BlockingIOError):
            while True:
                self._keep(self._link.recv(4096))
        resumed = False
        for target, opcode, _ in take_messages(self._received):
            if target == _NOTIFICATION:
                self._idle = opcode != _RESUMED
                resumed |= not self._idle
        return resumed or not self._idle

    async def _globals(self) -> dict[bytes, tuple[int, int]]:
        """The number and version of each interface."""
        self._link.sendall(message(_DISPLAY, 1, _REGISTRY) + message(_DISPLAY, 0, _CALLBACK))
        offered: dict[bytes, tuple[int, int]] = {}
        while True:
            self._keep(await asyncio.get_running_loop().sock_recv(self._link, 4096))
            for target, opcode, body in take_messages(self._received):
                if target == _CALLBACK:
                    return offered
                if (target, opcode) == (_REGISTRY, 0):
                    name, length = struct.unpack_from("=II", body)
                    (version,) = struct.unpack("=I", body[-4:])
                    offered.setdefault(body[8 : 7 + length], (name, version))

    def _keep(self, chunk: bytes) -> None:
        if not chunk:
            raise OSError("the compositor has gone")
        self._received += chunk
