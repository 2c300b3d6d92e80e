"""What the drivers of serial devices share."""

import asyncio
from abc import abstractmethod
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, ClassVar, TypeVar

from pydantic import Field

from worthsense.drivers.base import OffEffect
from worthsense.drivers.decoder import Decoder
from worthsense.drivers.device import DeviceDriver
from worthsense.drivers.serial_link import SerialLink, open_port
from worthsense.formats.documents import Strict
from worthsense.modes import Mode
from worthsense.samples import to_ns

# A device may finish the burst that it has begun before it falls asleep.
LAST_WORDS_S = 1.5
_QUIET_S = 0.4


class SerialOptions(Strict):
    port: Path
    baud: Annotated[int, Field(ge=50, le=4_000_000)] | None = None


_Options = TypeVar("_Options", bound=SerialOptions)


class SerialDriver(DeviceDriver[_Options]):
    """The device is left awake, because other programs expect it to talk when they connect."""

    options_model: ClassVar[type[Strict]] = SerialOptions
    found_on = True
    longest_retry_s = 2.0
    advice = "check the cable, the device's power and the option `baud`"

    # The usual speeds, the default first.
    bauds: ClassVar[tuple[int, ...]]
    stop_bits: ClassVar[int] = 1
    rts: ClassVar[bool] = True
    batched: ClassVar[bool] = True
    # No two rows of one burst are further apart than this.
    row_period_s: ClassVar[float]
    # False for a device that only answers.
    talks: ClassVar[bool] = True
    # What makes a silent device of this sort speak, for discovery.
    greeting: ClassVar[bytes] = b""

    @classmethod
    @abstractmethod
    def new_decoder(cls, options: _Options) -> Decoder: ...

    async def _power_down(self) -> OffEffect:
        """Nothing may be awaited after the command, or a cancellation would hide that it went."""
        return OffEffect.STOPPED_READING

    async def _power_up(self) -> None:
        """It must be harmless to a device that is awake."""

    @property
    def where(self) -> str:
        return str(self.options.port)

    async def _open(self) -> None:
        path, baud = self.hookup.path(self.options.port), self.options.baud or self.bauds[0]
        # Queued behind the opening, so that it closes the port even if that is cancelled.
        ports = ExitStack()
        self._close_later(ports.close)
        port = await self._blocking(
            lambda: ports.enter_context(open_port(path, baud, self.stop_bits, self.rts))
        )
        batch_s = self.hookup.batch_s if self.batched else 0.0
        self._link = SerialLink(port, self._receive, self._lose, batch_s)
        self._opened.callback(self._link.pause)
        self._decoder = self.new_decoder(self.options)
        self._spoke = asyncio.Event()
        self._received_ns = 0
        self._off_ns: int | None = None
        self._maybe_asleep = True  # an earlier run may have been killed

    async def _start(self, mode: Mode) -> Mode:
        await self._wake()
        return mode

    async def _stop(self) -> None:
        if self._off_ns is None:
            await self._wake()
            self.off_effect = await self._power_down()
            self._off_ns = self._now_ns()
            self._maybe_asleep = self.off_effect is not OffEffect.STOPPED_READING
            if self.off_effect is not OffEffect.POWERED_DOWN:
                self._link.pause()

    async def _leave(self) -> None:
        if self._maybe_asleep and not self.fault:
            await self._wake()

    async def _wake(self) -> None:
        if self._off_ns is not None:
            self._decoder.flush()
            self._decoder.unread, self._off_ns = b"", None
        self._link.listen()
        if self._maybe_asleep:
            await self._power_up()
            self._maybe_asleep = False

    async def _collect(self) -> None:
        self._link.drain()
        if self._now_ns() - self._received_ns > to_ns(_QUIET_S):
            self._flush()

    def _flush(self) -> None:
        if rows := self._decoder.flush():
            self._put(rows, at_ns=self._received_ns)

    def _lose(self, error: OSError) -> None:
        self._flush()
        self.report(self._lost(error))

    async def _speaks_within(self, seconds: float, prompt: bytes = b"") -> bool:
        self._link.drain()
        self._spoke.clear()
        if prompt:
            self._link.send(prompt)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._spoke.wait()
        self._link.drain()
        return self._spoke.is_set()

    def _receive(self, data: bytes) -> None:
        self._received_ns, frames = self._now_ns(), self._decoder.frames
        rows = self._decoder.feed(data)
        self.bad_frames, self.notice = self._decoder.bad_frames, self._decoder.notice
        if self._decoder.frames == frames:
            if not frames and not self.notice:
                self.notice = "bytes arrive, and none make a frame; check the driver and `baud`"
            return
        self._spoke.set()
        if self._off_ns is None:
            if rows or not self.notice:  # or else the notice becomes the cause of a silence
                self._put(rows, self.row_period_s)
        elif self._received_ns - self._off_ns > to_ns(LAST_WORDS_S):
            self.off_effect = OffEffect.STOPPED_READING
            self.notice = "the device ignores the command to sleep; check the wire to its RX pin"
            self._link.pause()
