"""Each setting's view of a whole recording, as if it ran throughout. This is the bulk path."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from worthsense.formats.outcomes import BLANK
from worthsense.modes import Mode, Sensor, Setting
from worthsense.recognition.features import Recipe
from worthsense.recognition.feed import Feed
from worthsense.recognition.recogniser import Recogniser, match_sensors
from worthsense.recording import Recording
from worthsense.samples import Bools, Floats, Ints, to_ns
from worthsense.sim.playback import Playback

Channel = tuple[str, Mode]
# Large enough to spread numpy's overhead, and small enough to stay in the processor's cache.
_BLOCK_S = 1200


@dataclass(frozen=True)
class Readings:
    """One sensor in one mode over some steps. `values` and `ages_steps` cover the present ones."""

    present: Bools
    values: Floats
    ages_steps: Ints


@dataclass(frozen=True)
class Features:
    """One sensor in one mode over some steps. `values` covers the present ones."""

    present: Bools
    values: Floats

    @classmethod
    def of(cls, readings: Readings, mode: Mode, recipe: Recipe) -> "Features":
        if not readings.present.any():
            return cls(readings.present, np.empty((0, 0), np.float32))
        return cls(readings.present, recipe.describe(mode, readings.values, readings.ages_steps))

    @classmethod
    def for_setting(cls, setting: Setting, by_channel: Mapping[Channel, "Features"]) -> "Features":
        parts = [by_channel[channel] for channel in setting.items()]
        present = np.logical_and.reduce([part.present for part in parts])
        return cls(present, np.hstack([part.values[present[part.present]] for part in parts]))


class Answers(NamedTuple):
    """Both are [steps, settings]."""

    contexts: Ints
    confidences: Floats

    @classmethod
    def blank(cls, *shape: int) -> "Answers":
        return cls(np.full(shape, BLANK, np.int16), np.full(shape, np.nan, np.float32))


def sweep(
    recording: Recording,
    sensors: Mapping[str, Sensor],
    settings: Iterable[Setting],
    recipe: Recipe,
    wanted: Bools | None = None,
) -> Iterator[tuple[Ints, dict[Channel, Readings]]]:
    """Blocks of steps with their readings; only the `wanted` steps, if those are given."""
    if wanted is None:
        wanted = np.ones(recording.step_count(recipe.step_s), bool)
    channels = dict.fromkeys(channel for setting in settings for channel in setting.items())
    recorded = match_sensors(sensors, recording.sensors)
    runs = {
        (name, mode): _Run(recording, recorded.get(name), sensors[name], mode, recipe)
        for name, mode in channels
    }
    block_steps = max(16, round(_BLOCK_S / recipe.step_s))
    all_steps = np.flatnonzero(wanted)
    for first in range(0, len(all_steps), block_steps):
        steps = all_steps[first : first + block_steps]
        # Step by step across the channels, so that each part of the recording is loaded once.
        rows = [[run.at(step) for run in runs.values()] for step in steps.tolist()]
        columns = zip(*rows, strict=True)
        yield steps, {key: _stacked(column) for key, column in zip(runs, columns, strict=True)}
    recording.release()


def fixed_answers(
    recording: Recording, recogniser: Recogniser, wanted: Bools | None = None
) -> Answers:
    """What each setting answers, for the `wanted` steps or else for all."""
    settings, recipe = recogniser.settings.values(), recogniser.recipe
    answers = Answers.blank(recording.step_count(recipe.step_s), len(settings))
    modes = [trained.modes for trained in settings]
    for steps, readings in sweep(recording, recogniser.sensors, modes, recipe, wanted):
        by_channel = {key: Features.of(each, key[1], recipe) for key, each in readings.items()}
        for column, trained in enumerate(settings):
            features = Features.for_setting(trained.modes, by_channel)
            if features.present.any():
                probabilities = trained.classifier.probabilities(features.values)
                answers.contexts[steps[features.present], column] = probabilities.argmax(axis=1)
                answers.confidences[steps[features.present], column] = probabilities.max(axis=1)
    return answers


def _stacked(column: tuple[tuple[Floats | None, int], ...]) -> Readings:
    present = [(reading, age) for reading, age in column if reading is not None]
    return Readings(
        np.array([reading is not None for reading, _ in column]),
        np.array([reading for reading, _ in present]),
        np.array([age for _, age in present], np.int64),
    )


class _Run:
    """One sensor in one mode, driven just as the engine drives it."""

    def __init__(
        self, recording: Recording, name: str | None, sensor: Sensor, mode: Mode, recipe: Recipe
    ) -> None:
        self._mode, self._step_ns = mode, to_ns(recipe.step_s)
        self._feed = Feed(sensor, recipe)
        self._playback = None
        if name is not None and recording.sensors[name].allows(mode):
            self._playback = Playback(recording, name, sensor.warmup_s)
        self._warmup_steps = sensor.warmup_steps(recipe.step_s)
        self._next_step = 0

    def at(self, step: int) -> tuple[Floats | None, int]:
        """The reading at a step, and its age. Steps must come in order."""
        if self._playback is None:
            return None, 0
        if not self._mode.periodic and self._next_step > self._warmup_steps:
            # A warm sensor in a steady mode has no memory, so unwanted steps can be skipped.
            self._playback.skip_to(step * self._step_ns)
            self._next_step = step
        for each in range(self._next_step, step + 1):
            due = self._feed.due(self._mode)
            self._playback.apply(due, each * self._step_ns)
            self._feed.advance(due, self._playback.read((each + 1) * self._step_ns))
        self._next_step = step + 1
        return self._feed.reading(self._mode), self._feed.age_steps
