"""From a stream of bytes to rows, however the stream is cut up. It does no I/O."""

import math
import re
from abc import ABC, abstractmethod
from typing import ClassVar

from worthsense.drivers.device import Row


class Decoder(ABC):
    # It must match only a frame that is complete, and no more than `longest_bytes`.
    frame: re.Pattern[bytes]
    longest_bytes: ClassVar[int]

    def __init__(self) -> None:
        self.frames = self.bad_frames = 0
        self.notice: str | None = None
        self.unread = b""

    @abstractmethod
    def decode(self, frame: bytes) -> list[Row]:
        """Raises `ValueError` for a damaged frame."""

    def feed(self, data: bytes) -> list[Row]:
        stream, rows, position = self.unread + data, [], 0
        while found := self.frame.search(stream, position):
            try:
                rows += self.decode(found[0])
            except ValueError:
                self.bad_frames += 1
                position = found.start() + 1  # a real frame may begin inside a false one
            else:
                self.frames += 1
                position = found.end()
        self.unread = stream[max(position, len(stream) - self.longest_bytes) :]
        return rows

    def flush(self) -> list[Row]:
        """The rows held back for frames that have not come, now that the line is quiet."""
        return []


def finite(text: str | bytes) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError("not a finite number")
    return number
