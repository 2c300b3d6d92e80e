"""Modes, the sensors that run in them, and settings: one mode for each sensor."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Annotated, Self

from pydantic import PlainSerializer, PlainValidator

from worthsense.errors import InputError
from worthsense.samples import Kind

SLEEP = "sleep"
MAX_RATE_HZ = 1000
# A sensor sold as "50 Hz" may run a little slower or faster.
RATE_TOLERANCE = 1.1

_MODE = re.compile(
    r"(?:(?P<word>on|scan|connected|cached|wake_on_motion)|(?P<rate>\d+(?:\.\d+)?) ?hz)"
    r"(?:_every_(?P<every>\d{1,6}))?"
)
_SPELLINGS = {"scan": "on", "connected": "on"}


@dataclass(frozen=True)
class Mode:
    """One way to run one sensor. A periodic mode is on for one step in `every_steps`."""

    word: str
    rate_hz: float = 0.0
    every_steps: int = 1

    @classmethod
    def parse(cls, text: object) -> Self:
        spelled = str(text).strip().lower() if isinstance(text, str | Mode) else ""
        if spelled == "off":
            return cls("off")
        match = _MODE.fullmatch(spelled)
        if not match:
            raise InputError(
                f"'{spelled}' is not a mode; allowed: off, on, cached, wake_on_motion, "
                "a rate such as 5hz, or a periodic mode such as on_every_15"
            )
        rate_hz, every_steps = float(match["rate"] or 0), int(match["every"] or 1)
        if every_steps < 1 or (match["rate"] and not 0 < rate_hz <= MAX_RATE_HZ):
            raise InputError(
                f"'{spelled}' is out of range; allowed: rates above 0 up to {MAX_RATE_HZ}hz, "
                "and periods of 1 step or more"
            )
        word = _SPELLINGS.get(match["word"], match["word"])
        return cls(word or f"{rate_hz:g}hz", rate_hz, every_steps)

    @classmethod
    def at(cls, rate_hz: float) -> Self:
        return cls(f"{rate_hz:g}hz", rate_hz)

    def __str__(self) -> str:
        return f"{self.word}_every_{self.every_steps}" if self.periodic else self.word

    @property
    def periodic(self) -> bool:
        return self.every_steps > 1

    @cached_property
    def steady(self) -> "Mode":
        """The mode that the device is in while it is on."""
        return replace(self, every_steps=1) if self.periodic else self

    @cached_property
    def demand(self) -> tuple[bool, float]:
        """Orders the modes of one sensor: each delivers all that a lesser one does."""
        return self.word != "off", -1.0 if self.word == "cached" else self.rate_hz


OFF, ON, WAKE_ON_MOTION = Mode("off"), Mode("on"), Mode("wake_on_motion")
# The networks that the system has seen by itself, without a scan of ours.
CACHED = Mode("cached")

ModeField = Annotated[Mode, PlainValidator(Mode.parse), PlainSerializer(str)]

# The modes of the sensors that are on; every other sensor is off.
Setting = Mapping[str, Mode]

DEFAULT_WARMUP_S = {Kind.GPS: 5.0, Kind.HEART_RATE: 3.0}


def check_mode(kind: Kind, mode: Mode) -> None:
    if mode == OFF:
        return
    if kind is Kind.ACCELEROMETER:
        if mode.steady in (ON, CACHED):
            raise InputError(
                f"'{mode}' is no mode of an accelerometer; "
                "allowed: off, wake_on_motion, or a rate such as 50hz"
            )
    elif mode.steady != ON and (kind, mode.steady) != (Kind.WIFI, CACHED):
        allowed = f"off, on, on_every_N{', cached' if kind is Kind.WIFI else ''}"
        raise InputError(f"'{mode}' is no mode of a {kind} sensor; allowed: {allowed}")


def usual_modes(kind: Kind) -> tuple[Mode, ...]:
    """The modes worth trying where a config lists none, the most demanding last."""
    if kind is Kind.ACCELEROMETER:
        return WAKE_ON_MOTION, Mode.at(10), Mode.at(25), Mode.at(50)
    return (CACHED, ON) if kind is Kind.WIFI else (ON,)


@dataclass(frozen=True)
class Sensor:
    """What a device or a recording offers. Without `modes`, any mode of its kind will do."""

    kind: Kind
    warmup_s: float = 0.0
    modes: tuple[Mode, ...] = ()
    max_rate_hz: float = math.inf

    @property
    def steady_modes(self) -> list[Mode]:
        """The states that the device can be on in, the most demanding last."""
        listed = {mode.steady for mode in self.modes or usual_modes(self.kind)} - {OFF}
        return sorted(listed, key=lambda mode: mode.demand)

    def allows(self, mode: Mode) -> bool:
        listed = not self.modes or mode in self.modes
        return listed and mode.rate_hz <= self.max_rate_hz * RATE_TOLERANCE

    def warmup_steps(self, step_s: float) -> int:
        """Steps after waking that are mostly warm-up, and so give no answer."""
        return math.ceil(self.warmup_s / step_s - 0.5)

    def on_share(self, mode: Mode, step_s: float) -> float:
        """The share of steps in which a mode has the device on, warm-up included."""
        return min(1.0, (1 + self.warmup_steps(step_s)) / mode.every_steps)


def setting_name(setting: Setting) -> str:
    return "+".join(name if mode == ON else f"{name}_{mode}" for name, mode in setting.items())


def every_setting(sensors: Mapping[str, Sensor]) -> dict[str, Setting]:
    """Each combination of the sensors' listed modes that has something on."""
    settings = (
        {name: mode for name, mode in zip(sensors, modes, strict=True) if mode != OFF}
        for modes in product(*(sensor.modes or (OFF,) for sensor in sensors.values()))
    )
    return {setting_name(setting): setting for setting in settings if setting}


def covers(running: Setting, wanted: Setting) -> bool:
    """Whether the sensors that run deliver at least the data that `wanted` asks for."""
    return all(
        name in running
        and running[name].demand >= mode.demand
        and running[name].every_steps <= mode.every_steps
        for name, mode in wanted.items()
    )


def merged(*settings: Setting) -> dict[str, Mode]:
    """Each sensor in the most demanding mode that any of the settings asks for."""
    modes: dict[str, Mode] = {}
    for setting in settings:
        for name, mode in setting.items():
            if mode.demand > modes.get(name, OFF).demand:
                modes[name] = mode
    return modes
