"""From the names that a user gives for a recogniser and a policy to an engine."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from worthsense import starter
from worthsense.config import STARTER
from worthsense.engine import Decision, Engine
from worthsense.errors import InputError, concerning, listing
from worthsense.modes import SLEEP, Sensor, Setting, setting_name
from worthsense.policies.files import load_policy
from worthsense.policies.static import StaticFile
from worthsense.policies.stored import PolicyFile
from worthsense.recognition.place_finder import PlaceFinder, PlaceRecogniser
from worthsense.recognition.places import Places
from worthsense.recognition.recogniser import Recogniser, load_recogniser
from worthsense.samples import Samples
from worthsense.starter.stand_ins import with_stand_ins

# As a config's recogniser: the places that are labelled while the daemon runs.
PLACES = "places"


class PlaceEngine(Engine):
    """Its finder is recogniser and policy in one: a scan that does not tell calls for GPS."""

    def __init__(self, recogniser: Recogniser) -> None:
        self.finder = PlaceFinder(recogniser, Places())
        usual = next(iter(recogniser.settings))
        super().__init__(recogniser, StaticFile(contexts=recogniser.contexts, setting=usual))

    def know(self, places: Places, learning: bool) -> None:
        self.finder.places, self.finder.learning = places, learning
        if places.names != self.recogniser.contexts:
            self.recogniser = replace(self.recogniser, contexts=places.names)

    def restart(self) -> None:
        self.finder.restart()

    def plan(self) -> Setting:
        return self.finder.plan()

    def decide(self, samples: Mapping[str, Samples]) -> Decision:
        finder = self.finder
        finder.look(samples)
        setting = setting_name(finder.running) or SLEEP
        return Decision(setting, finder.place, finder.confidence, finder.reason)


def find_recogniser(name: str, folder: Path = Path()) -> Recogniser:
    if name == PLACES:
        return PlaceRecogniser.unplaced()
    return load_recogniser(starter.FOLDER if name == STARTER else folder / Path(name).expanduser())


def make_engine(
    recogniser: Recogniser,
    policy: str | None,
    offered: Mapping[str, Sensor],
    *,
    only: Collection[Setting] = (),
    folder: Path = Path(),
) -> Engine:
    """`policy` is a file or a starter policy's name. Without one, the best fixed setting runs."""
    if isinstance(recogniser, PlaceRecogniser):
        if policy:
            raise InputError(
                f"'{PLACES}' takes no policy; to look less often, give the sensor a mode such as "
                "on_every_30"
            )
        return PlaceEngine(recogniser.with_sensors(offered))
    usable = recogniser.on(offered, only)
    stored = find_policy(usable, policy, folder)
    with concerning(policy):
        return Engine(usable, stored)


def find_policy(usable: Recogniser, policy: str | None, folder: Path = Path()) -> PolicyFile:
    if policy is None:
        return StaticFile(contexts=usable.contexts, setting=next(iter(usable.settings)))
    if policy in starter.POLICIES:
        kinds = (sensor.kind for sensor in usable.sensors.values())
        path = starter.policy_path(starter.FOLDER, policy, kinds)
    else:
        path = folder / Path(policy).expanduser()
    if not path.exists():
        raise InputError(
            f"{policy}: no such policy; give a file that 'worthsense optimize' wrote or, "
            f"with the starter recogniser, one of {listing(starter.POLICIES)}"
        )
    stored = load_policy(path)
    if policy in starter.POLICIES:
        stored = with_stand_ins(stored, usable.whole or usable, usable)
    return stored
