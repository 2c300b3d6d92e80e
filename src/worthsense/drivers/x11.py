"""How long X11's keyboard and pointer have been idle, from the counters of the SYNC extension.

The few requests are made here: Xlib ends the process when the server goes away, and xcffib
cannot parse the list of counters. No input event is asked for, so no key arrives.
"""

import asyncio
import io
import re
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

# Devices 2 and 3 are the core pointer and keyboard, which all others feed.
COUNTERS = {"any": b"IDLETIME", "mouse": b"DEVICEIDLETIME 2", "keyboard": b"DEVICEIDLETIME 3"}

_COOKIE = b"MIT-MAGIC-COOKIE-1"
_ANY_HOST = b"\xff\xff"
_QUERY_EXTENSION = 98
_INITIALIZE, _LIST_COUNTERS, _QUERY_COUNTER = 0, 1, 5
_ERROR, _REPLY = 0, 1


def _padded(content: bytes) -> bytes:
    return content + bytes(-len(content) % 4)


def _cookie(authority: Path, display: str) -> bytes:
    """An entry of the file is a family, and four strings that each follow their length."""
    with suppress(OSError):
        entries = io.BytesIO(authority.read_bytes())
        while family := entries.read(2):
            host, number, name, secret = [
                entries.read(int.from_bytes(entries.read(2))) for _ in range(4)
            ]
            here = family == _ANY_HOST or host == socket.gethostname().encode()
            if here and name == _COOKIE and number in (b"", display.encode()):
                return secret
    return b""


class IdleCounters:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.counters: dict[bytes, int] = {}

    async def greet(self, cookie: bytes) -> None:
        method = _COOKIE if cookie else b""
        greeting = struct.pack("<cxHHHHxx", b"l", 11, 0, len(method), len(cookie))
        self._writer.write(greeting + _padded(method) + _padded(cookie))
        accepted, words = struct.unpack("<B5xH", await self._read(8))
        await self._read(4 * words)
        if accepted != 1:
            raise OSError("the X server refuses us (is XAUTHORITY right?)")
        found = await self._ask(_QUERY_EXTENSION, 0, struct.pack("<Hxx4s", 4, b"SYNC"))
        self._sync = found[9]
        await self._ask(self._sync, _INITIALIZE, bytes([3, 1, 0, 0]))
        listed, at = await self._ask(self._sync, _LIST_COUNTERS), 32
        while at < len(listed):
            counter, length = struct.unpack_from("<I8xH", listed, at)
            self.counters[listed[at + 14 : at + 14 + length]] = counter
            at += (14 + length + 3) // 4 * 4
        if COUNTERS["any"] not in self.counters:
            raise OSError("the X server keeps no idle time")

    async def idle_s(self, name: bytes) -> float:
        reply = await self._ask(self._sync, _QUERY_COUNTER, struct.pack("<I", self.counters[name]))
        high, low = struct.unpack_from("<iI", reply, 8)
        return float((high << 32) + low) / 1000

    async def _ask(self, major: int, minor: int, body: bytes = b"") -> bytes:
        self._writer.write(struct.pack("<BBH", major, minor, 1 + len(body) // 4) + body)
        # Every client is told when the keyboard's layout changes.
        while (head := await self._read(32))[0] != _REPLY:
            if head[0] == _ERROR:
                raise OSError("the X server does not tell its idle time")
        return head + await self._read(4 * int.from_bytes(head[4:8], "little"))

    async def _read(self, count: int) -> bytes:
        try:
            return await self._reader.readexactly(count)
        except EOFError:
            raise OSError("the X server has gone") from None


@asynccontextmanager
async def idle_counters(display: str, authority: Path) -> AsyncIterator[IdleCounters]:
    if not (local := re.fullmatch(r"(?:unix)?:(\d+)(?:\.\d+)?", display)):
        raise OSError(f"the display {display} is not on this machine")
    reader, writer = await asyncio.open_unix_connection(f"/tmp/.X11-unix/X{local[1]}")
    with closing(writer):
        counters = IdleCounters(reader, writer)
        await counters.greet(_cookie(authority, local[1]))
        yield counters
