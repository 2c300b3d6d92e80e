"""Rebuilds the starter recogniser and policies from the simulator alone."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

from worthsense import starter
from worthsense.currents import DEFAULT_PROFILE, Currents, load_profile
from worthsense.formats.atomic import staged
from worthsense.formats.documents import write_json
from worthsense.lab.optimiser.choice import Wish, choose
from worthsense.lab.optimiser.front import optimize
from worthsense.lab.training.plan import Plan
from worthsense.lab.training.trainer import train
from worthsense.labels import DEFAULT_TASK
from worthsense.modes import OFF, ON, WAKE_ON_MOTION, Mode, Sensor, every_setting, setting_name
from worthsense.progress import Progress, quietly
from worthsense.recognition.features import Recipe
from worthsense.recognition.recogniser import save_recogniser
from worthsense.samples import Kind
from worthsense.sim.person import Person

# Far from the small seeds that the demo and users pick, so that those people are unseen.
SEEDS = range(1000, 1015)
STEP_S = 5.0
POINTS_GIVEN_UP = dict(zip(starter.POLICIES, (4.0, 1.0, 0.1), strict=True))

# Below 10 Hz the harmonics of a gait alias, in ways that a simulator cannot foresee.
_SLOW, _FAST = Mode.parse("10hz"), Mode.parse("50hz")
_MIXED = (Kind.ACCELEROMETER, Kind.GPS, Kind.HEART_RATE)


def rebuild(folder: Path = starter.FOLDER, progress: Progress = quietly) -> None:
    people = [Person(seed) for seed in SEEDS]
    plan = _plan({name: people[0].sensors[name] for name in people[0].rates_hz})
    training = train(people, plan, progress)
    sets = [set(kinds) for size in (1, 2, 3) for kinds in combinations(_MIXED, size)]
    with staged(folder) as scratch:
        save_recogniser(training.recogniser, scratch)
        for kinds in progress([*sets, {Kind.WIFI}], "optimising", len(sets) + 1):
            usable = [n for n, each in enumerate(plan.settings.values()) if each.keys() <= kinds]
            front = optimize(training.table.take_settings(usable), "table")
            for name, points in POINTS_GIVEN_UP.items():
                path = starter.policy_path(scratch, name, kinds)
                write_json(path, choose(front, Wish(give_up_points=points)).point.policy)


def _plan(sensors: dict[str, Sensor]) -> Plan:
    modes = {Kind.ACCELEROMETER: (OFF, _SLOW, _FAST)}
    settings = every_setting(
        {kind.value: replace(sensors[kind], modes=modes.get(kind, (OFF, ON))) for kind in _MIXED}
    )
    motion = Kind.ACCELEROMETER.value
    alone = [{motion: mode} for mode in (WAKE_ON_MOTION, Mode.parse("25hz"))]
    everything = dict.fromkeys(sensors, ON) | {motion: _FAST}
    settings |= {setting_name(each): each for each in (*alone, {Kind.WIFI.value: ON}, everything)}
    currents = Currents(load_profile(DEFAULT_PROFILE), sensors)
    return Plan(DEFAULT_TASK, Recipe(STEP_S, portable=True), sensors, settings, currents)


if __name__ == "__main__":
    rebuild()
