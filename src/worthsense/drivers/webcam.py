"""Motion before a camera. ffmpeg takes a short look, and no picture outlives the sample."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from worthsense.drivers.base import DeviceLost
from worthsense.drivers.presence import PresenceDriver, PresenceOptions
from worthsense.drivers.programs import output_of
from worthsense.samples import Floats

WIDTH, HEIGHT = 32, 24
_FRAMES, _FRAMES_PER_S = 4, 4
_CHANGED_GREY_LEVELS = 12
_DARK_GREY_LEVELS = 4


class Options(PresenceOptions):
    device: Path = Path("/dev/video0")
    # The pictures of this first while are dropped, as the exposure settles.
    settle_s: Annotated[float, Field(ge=0, le=10)] = 1.0
    changed_share: Annotated[float, Field(gt=0, lt=1)] = 0.01


def shows_motion(frames: Floats, changed_share: float) -> bool | None:
    """A row is a grey picture. A change of exposure is no motion, and darkness says nothing."""
    if frames.std(axis=1).min() < _DARK_GREY_LEVELS:
        return None
    levelled = frames * (frames.mean() / frames.mean(axis=1, keepdims=True))
    return bool((np.ptp(levelled, axis=0) > _CHANGED_GREY_LEVELS).mean() > changed_share)


class Webcam(PresenceDriver[Options]):
    options_model = Options
    port_option = "device"
    advice = "check that the camera is attached and free, and that you are in the group video"

    @property
    def where(self) -> str:
        return str(self.options.device)

    async def _is_active(self) -> bool | None:
        device = self.hookup.path(self.options.device).absolute()
        device.stat()
        steps = f"fps={_FRAMES_PER_S},trim=start={self.options.settle_s}"
        pictures = await output_of(
            *("ffmpeg", "-nostdin", "-loglevel", "error"),
            *(("-f", "v4l2", "-video_size", "320x240") if device.is_char_device() else ()),
            *("-i", str(device), "-frames:v", str(_FRAMES), "-threads", "1"),
            *("-vf", f"{steps},scale={WIDTH}:{HEIGHT}:flags=area"),
            *("-f", "rawvideo", "-pix_fmt", "gray", "-"),
            advice=self.advice,
            patience_s=self.options.settle_s + 15,
        )
        if len(pictures) != _FRAMES * WIDTH * HEIGHT:
            raise DeviceLost(f"{self.where}: too few pictures; {self.advice}")
        frames = np.frombuffer(pictures, np.uint8).reshape(_FRAMES, -1).astype(float)
        moved = shows_motion(frames, self.options.changed_share)
        self.notice = "the camera is covered, or it is dark" if moved is None else None
        self._heard_ns = self._now_ns()
        return moved
