"""What one sensor of a recording would have delivered in each mode."""

from worthsense.modes import OFF, RATE_TOLERANCE, WAKE_ON_MOTION, Mode
from worthsense.recording import Recording
from worthsense.samples import NS_PER_S, Kind, Samples, to_ns


class Playback:
    def __init__(self, recording: Recording, sensor: str, warmup_s: float) -> None:
        self._recording, self._sensor, self._warmup_ns = recording, sensor, to_ns(warmup_s)
        self._kind = recording.sensors[sensor].kind
        self._mode = OFF
        self._from_ns = 0

    def apply(self, mode: Mode, now_ns: int) -> None:
        if mode != self._mode:
            ready_ns = now_ns + (self._warmup_ns if self._mode == OFF else 0)
            self._mode, self._from_ns = mode, max(self._from_ns, ready_ns)

    def skip_to(self, t_ns: int) -> None:
        self._from_ns = max(self._from_ns, t_ns)

    def read(self, until_ns: int) -> Samples | None:
        start_ns, self._from_ns = self._from_ns, max(self._from_ns, until_ns)
        if self._mode == OFF:
            return None
        if start_ns >= until_ns:
            return Samples.empty(self._kind)
        recorded_hz = self._recording.sensors[self._sensor].max_rate_hz
        if 0 < self._mode.rate_hz * RATE_TOLERANCE < recorded_hz:
            return self._thinned(start_ns, until_ns)
        samples = self._recording.read(self._sensor, start_ns, until_ns)
        if self._mode == WAKE_ON_MOTION:
            return Samples.empty(self._kind, samples.motion_flag())
        no_fix = self._kind is Kind.GPS and not len(samples)
        return None if no_fix and not self._recording.was_running(start_ns, until_ns) else samples

    def _thinned(self, start_ns: int, until_ns: int) -> Samples:
        """The first sample after each tick of the slower rate, with no filter: it aliases.

        The ticks count from the recording's start, so that they do not depend on earlier modes.
        """
        period_ns = round(NS_PER_S / self._mode.rate_hz)
        samples = self._recording.read(self._sensor, start_ns // period_ns * period_ns, until_ns)
        ticks = samples.t_ns // period_ns
        kept = samples.t_ns >= start_ns
        kept[1:] &= ticks[1:] != ticks[:-1]
        return samples[kept]
