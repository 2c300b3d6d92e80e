"""The far end of a serial cable: a pseudo-terminal behind a symlink."""

import os
import select
import termios
import tty
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path

from worthsense.sim.emulators.rig import Emulator, Pace, Ticker


class SerialEmulator(Emulator):
    """At the wrong speed both sides hear noise, and nothing is kept for a port that is closed."""

    baud = 9600
    rate_hz = 1.0
    bytes_sent = 0
    _master: int | None = None

    @abstractmethod
    def burst(self) -> bytes:
        """What it sends once in each period, while it is awake."""

    def hear(self, data: bytes) -> bytes:
        """Takes bytes from the host, and returns the answer."""
        return b""

    @property
    def port(self) -> Path:
        return self.rig.root / f"dev/serial/by-id/usb-{type(self).__name__}"

    @property
    def options(self) -> dict[str, object]:
        return {"port": str(self.port), "baud": self.baud}

    @property
    def opened(self) -> bool:
        """Whether a program has the port open."""
        if self._master is None:
            return False
        poller = select.poll()
        poller.register(self._master, select.POLLHUP)
        return not poller.poll(0)

    async def plug(self) -> None:
        self._master, slave = os.openpty()
        tty.setraw(slave)
        self.rig.folder("dev/serial/by-id")
        self.port.symlink_to(os.ttyname(slave))
        os.close(slave)
        os.set_blocking(self._master, False)
        self._pace, self._ticker = Pace(), Ticker(self._tick)

    async def unplug(self) -> None:
        if self._master is not None:
            self._ticker.stop()
            self.port.unlink()
            os.close(self._master)
            self._master = None

    def send(self, data: bytes) -> None:
        if data and self._master is not None and self.opened:
            self.bytes_sent += len(data)
            with suppress(BlockingIOError):  # the host's buffer is full
                os.write(self._master, self._over_the_line(data))

    def _over_the_line(self, data: bytes) -> bytes:
        assert self._master is not None
        agreed = termios.tcgetattr(self._master)[5] == getattr(termios, f"B{self.baud}")
        return data if agreed else b"\xf8" * len(data)

    def _tick(self) -> None:
        assert self._master is not None
        try:
            heard = os.read(self._master, 4096)
        except OSError:  # nothing has come, or the port is closed
            heard = b""
        if heard:
            self.send(self.hear(self._over_the_line(heard)))
        periods = self._pace.due(self.rate_hz if self.awake else 0)
        self.send(b"".join(self.burst() for _ in range(periods)))
