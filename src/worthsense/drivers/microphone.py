"""Speech near a microphone. arecord listens briefly, and no sound outlives the sample."""

from importlib.util import find_spec
from typing import Annotated

import numpy as np
from pydantic import Field

from worthsense.drivers.base import DeviceLost, DeviceUnavailable
from worthsense.drivers.presence import PresenceDriver, PresenceOptions
from worthsense.drivers.programs import output_of

RATE_HZ = 16_000
_FRAME_S = 0.03
_FRAME_SAMPLES = round(RATE_HZ * _FRAME_S)
_STRICTEST = 3
_LEAST_SPEECH_S = 0.3
_ABOVE_BACKGROUND_DB = 6


class Options(PresenceOptions):
    # An ALSA name, from `arecord -L`.
    device: str = "default"
    listen_s: Annotated[int, Field(ge=1, le=10)] = 3


def holds_speech(sound: bytes) -> bool:
    """For 16-bit mono. WebRTC's detector takes a loud fan for a voice, but a fan is steady."""
    from webrtcvad import Vad

    samples = np.frombuffer(sound, "<i2", len(sound) // 2 // _FRAME_SAMPLES * _FRAME_SAMPLES)
    frames, detector = samples.reshape(-1, _FRAME_SAMPLES), Vad(_STRICTEST)
    voiced = np.array([detector.is_speech(frame.tobytes(), RATE_HZ) for frame in frames])
    # Differences weigh down a rumble, whose level wanders from frame to frame.
    level_db = 10 * np.log10(np.diff(frames.astype(float)).var(axis=1) + 1)
    stands_out = level_db > np.percentile(level_db, 10) + _ABOVE_BACKGROUND_DB
    return bool((voiced & stands_out).sum() * _FRAME_S >= _LEAST_SPEECH_S)


class Microphone(PresenceDriver[Options]):
    options_model = Options
    port_option = "device"
    advice = "'arecord -L' lists the microphones"

    @property
    def where(self) -> str:
        return f"microphone {self.options.device}"

    async def _open(self) -> None:
        if not find_spec("webrtcvad"):
            raise DeviceUnavailable(
                f"{self.where}: no speech detector; install the extra 'desktop'"
            )

    async def _is_active(self) -> bool:
        sound = await output_of(
            *("arecord", "--quiet", f"--device={self.options.device}", "--file-type=raw"),
            *("--format=S16_LE", "--channels=1", f"--rate={RATE_HZ}"),
            f"--duration={self.options.listen_s}",
            advice=self.advice,
            patience_s=self.options.listen_s + 10,
        )
        if len(sound) < RATE_HZ:
            raise DeviceLost(f"{self.where}: the sound broke off; {self.advice}")
        return holds_speech(sound)
