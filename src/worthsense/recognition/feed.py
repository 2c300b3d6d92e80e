"""One sensor as a recogniser sees it from step to step: warm-up, periods and held values."""

from worthsense.modes import OFF, Mode, Sensor
from worthsense.recognition.features import Recipe
from worthsense.samples import Floats, Kind, Samples


class Feed:
    def __init__(self, sensor: Sensor, recipe: Recipe) -> None:
        self._kind, self._recipe = sensor.kind, recipe
        self._warmup_steps = sensor.warmup_steps(recipe.step_s)
        self._on_steps = 0
        # The last step in which the sensor was on and warm.
        self._held: Samples | None = None
        self._held_mode = OFF
        self.age_steps = 0

    def due(self, mode: Mode) -> Mode:
        """What the device must do in the coming step to serve `mode`."""
        fresh_enough = self.age_steps + 1 + self._warmup_steps < mode.every_steps
        return OFF if fresh_enough and self._held_mode.demand >= mode.demand else mode.steady

    def advance(self, ran: Mode, samples: Samples | None) -> None:
        """Ends a step. `samples` is None if the sensor was off or has failed."""
        self._on_steps = self._on_steps + 1 if ran.demand > OFF.demand else 0
        if self._on_steps > self._warmup_steps:
            self._held, self._held_mode, self.age_steps = samples, ran, 0
        else:
            self.age_steps += 1

    def is_ready(self, mode: Mode) -> bool:
        """Whether the sensor has had its chance to deliver what `mode` needs now."""
        return self.age_steps < mode.every_steps and self._held_mode.demand >= mode.demand

    @property
    def is_silent(self) -> bool:
        """Whether the sensor delivered nothing at all when it last had the chance."""
        if self._held is None:
            return self._held_mode != OFF
        return self._kind is not Kind.GPS and not len(self._held) and self._held.moved is None

    def reading(self, mode: Mode) -> Floats | None:
        if self._held is None or not self.is_ready(mode):
            return None
        return self._recipe.reading(self._kind, mode, self._held)
