"""A serial port on the event loop, read in bursts."""

import asyncio
import errno
import os
import termios
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import serial

from worthsense.drivers.base import DeviceUnavailable

# The size of the kernel's line buffer.
_CHUNK_BYTES = 4096
# Bounds the time that a device which floods the port takes from the others.
_MOST_CHUNKS = 4

_IN_USE = "another program is using the port; stop it, or use the gpsd driver if it is gpsd"
_FIXES = {
    errno.ENOENT: "no such port; plug the device in, and look in /dev/serial/by-id",
    errno.EACCES: "permission denied; run 'sudo usermod -aG dialout $USER', then log in again",
    errno.EBUSY: _IN_USE,
    errno.EAGAIN: _IN_USE,
}


class _Port(serial.Serial):
    def _reset_input_buffer(self) -> None:
        """pyserial empties the port as it opens it, which loses a recording that is piped in."""


def open_port(path: Path, baud: int, stop_bits: int = 1, rts: bool = True) -> serial.Serial:
    """Blocks. DTR is on; handheld meters also want RTS off, as the two lines feed their cable."""
    port = _Port(baudrate=baud, stopbits=stop_bits, exclusive=True)
    port.port, port.rts = str(path), rts
    try:
        port.open()
    except (OSError, ValueError, termios.error) as error:
        otherwise = f"not a serial port that runs at {baud} baud; check the path"
        cause = _FIXES.get(getattr(error, "errno", None) or 0, otherwise)
        raise DeviceUnavailable(f"{path}: {cause}") from error
    return port


class SerialLink:
    """After each read it looks away for `batch_s`, and a quiet port costs no wake-up at all."""

    def __init__(
        self,
        port: serial.Serial,
        receive: Callable[[bytes], None],
        lost: Callable[[OSError], None],
        batch_s: float,
    ) -> None:
        self._port, self._receive, self._lost, self._batch_s = port, receive, lost, batch_s
        self._loop = asyncio.get_running_loop()
        self._descriptor = port.fileno()
        self._timer: asyncio.TimerHandle | None = None
        self._listening = self._stale = False

    def listen(self) -> None:
        """What came in during a pause is dropped, since nobody knows how old it is."""
        if not self._listening:
            if self._stale:
                self._control(termios.tcflush, self._descriptor, termios.TCIFLUSH)
            self._listening = True
            self._watch()

    def pause(self) -> None:
        self._listening, self._stale = False, True
        self._loop.remove_reader(self._descriptor)
        if self._timer:
            self._timer.cancel()

    def send(self, data: bytes) -> None:
        os.write(self._descriptor, data)

    def set_baud(self, baud: int) -> None:
        self._control(setattr, self._port, "baudrate", baud)

    def set_rts(self, rts: bool) -> None:
        with suppress(OSError):  # not every port has the line
            self._port.rts = rts

    def drain(self, *, signalled: bool = False) -> None:
        chunks: list[bytes] = []
        failure = None
        try:
            while self._listening and len(chunks) < _MOST_CHUNKS:
                if not (chunk := os.read(self._descriptor, _CHUNK_BYTES)):
                    break
                chunks.append(chunk)
            if signalled and not chunks:
                # An unplugged port is always ready and always empty; a live one answers this.
                self._control(termios.tcgetattr, self._descriptor)
        except BlockingIOError:
            pass
        except OSError as error:
            failure = error
        if chunks:
            self._receive(b"".join(chunks))
        if failure:
            self.pause()
            self._lost(failure)

    def _watch(self) -> None:
        self._loop.add_reader(self._descriptor, self._ready)

    def _ready(self) -> None:
        if self._batch_s:
            self._loop.remove_reader(self._descriptor)
            self._timer = self._loop.call_later(self._batch_s, self._watch)
        self.drain(signalled=True)

    @staticmethod
    def _control(call: Callable[..., object], *arguments: object) -> None:
        try:
            call(*arguments)
        except termios.error as error:
            raise OSError(*error.args) from error
