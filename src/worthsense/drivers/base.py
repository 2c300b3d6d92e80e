"""The contract between the daemon and a driver."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from worthsense.currents import Currents
from worthsense.drivers.clock import Clock
from worthsense.errors import WorthsenseError
from worthsense.formats.documents import Strict
from worthsense.labels import Span
from worthsense.modes import Mode, Sensor
from worthsense.samples import Kind, Samples


class DeviceError(WorthsenseError):
    """The daemon closes the driver and opens a new one later. Drivers never retry themselves."""


class DeviceUnavailable(DeviceError):
    """The device cannot be opened. The message gives the cause and the fix."""


class DeviceLost(DeviceError):
    """The device stopped answering."""


class Origin(StrEnum):
    LIVE = "live"
    REPLAYED = "replayed"
    SIMULATED = "simulated"


@dataclass(frozen=True)
class Hookup:
    """Where a driver stands in the daemon."""

    name: str
    sensor: Sensor
    clock: Clock
    currents: Currents
    # Relative paths in a driver's options start here.
    folder: Path = Path()
    # One for the whole daemon, for drivers that have something in common.
    shared: dict[object, Any] = field(default_factory=dict)


_Options = TypeVar("_Options", bound=Strict)


class Driver(ABC, Generic[_Options]):
    """Entering opens the device, in the mode `off`. Leaving, for any reason, releases it."""

    kinds: ClassVar[frozenset[Kind]]
    options_model: ClassVar[type[Strict]] = Strict
    origin: Origin = Origin.LIVE

    def __init__(self, options: _Options, hookup: Hookup) -> None:
        """Raises `InputError` if the options can never work. It does not touch the device."""
        self.options, self.hookup = options, hookup

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        return None

    @abstractmethod
    async def apply(self, mode: Mode) -> Mode:
        """Switches to a mode, which is never periodic, and returns the one really in force.

        It is safe to repeat. A device that lacks the mode takes a more demanding one.
        """

    @abstractmethod
    async def read(self, until_ns: int) -> Samples | None:
        """All that was measured since the last read, without waiting for more.

        `until_ns` is the end of the step that has just passed. Later rows may come along, and
        go to the next step. None means a gap: the device cannot say what happened.
        """

    def spans(self, task: str, start_ns: int, end_ns: int) -> list[Span]:
        """The true labels, which only recorded and simulated input knows."""
        return []
