"""From the names that a user gives for a recogniser and a policy to an engine."""

from collections.abc import Collection, Mapping
from pathlib import Path

from worthsense import starter
from worthsense.config import STARTER
from worthsense.engine import Engine
from worthsense.errors import InputError, concerning, listing
from worthsense.modes import Sensor, Setting
from worthsense.policies.files import load_policy
from worthsense.policies.static import StaticFile
from worthsense.recognition.recogniser import Recogniser, load_recogniser


def find_recogniser(name: str, folder: Path = Path()) -> Recogniser:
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
    usable = recogniser.on(offered, only)
    if policy is None:
        best = next(iter(usable.settings))
        return Engine(usable, StaticFile(contexts=usable.contexts, setting=best))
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
    with concerning(policy):
        return Engine(usable, stored)
