"""What the GPS drivers share: no fix is an answer, and the search for one has a time limit."""

import asyncio
from collections.abc import Sequence
from typing import TypeVar

from pydantic import PositiveFloat

from worthsense.drivers.device import DeviceDriver, Row
from worthsense.formats.documents import Strict
from worthsense.modes import OFF, Mode
from worthsense.samples import NS_PER_S, Floats, Kind, Samples


class ReceiverOptions(Strict):
    # Long enough for a cold start. Indoors a search never ends, and it is the dearest state.
    search_s: PositiveFloat = 90.0
    rest_s: PositiveFloat = 180.0


_Options = TypeVar("_Options", bound=ReceiverOptions)


def position(lat: float, lon: float, speed_mps: float, accuracy_m: float) -> list[Row]:
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise ValueError("not on Earth")
    # Receivers fill in zeros while they know nothing, some even under a valid status.
    return [(lat, lon, speed_mps, accuracy_m)] if lat or lon else []


class Receiver(DeviceDriver[_Options]):
    """Samples carry the host's time. The receiver's date can be 1024 weeks off, and is not read."""

    kinds = frozenset({Kind.GPS})
    silence_s = 8.0
    _talked = _resting = False

    async def apply(self, mode: Mode) -> Mode:
        switched = mode != self._asked
        in_force = await super().apply(mode)
        if switched:
            self._talked = self._resting = False
            if mode != OFF:
                self._spawn(self._limit_search)
        return in_force

    async def read(self, until_ns: int) -> Samples | None:
        if self._resting:
            self._put([])
        samples = await super().read(until_ns)
        talked, self._talked = self._talked and self._mode != OFF, False
        return Samples.empty(Kind.GPS) if samples is None and talked else samples

    def _put(
        self, rows: Sequence[Row] | Floats, period_s: float = 0.0, at_ns: int | None = None
    ) -> None:
        self._talked = True
        super()._put(rows, period_s, at_ns)

    async def _limit_search(self) -> None:
        while True:
            left_s = self.options.search_s - (self._now_ns() - self._last_row_ns) / NS_PER_S
            if left_s > 0:
                await asyncio.sleep(left_s)
                continue
            self._resting = True
            await self._stop()
            await asyncio.sleep(self.options.rest_s)
            await self._start(self._mode)
            self._resting = False
            self._heard_ns = self._last_row_ns = self._now_ns()
