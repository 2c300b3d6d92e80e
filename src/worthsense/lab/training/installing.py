"""Pointing a config's task at a recogniser and a policy, with every other character kept."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from worthsense.config import STARTER, Config, ConfigFile
from worthsense.daemon.assembly import task_engine
from worthsense.errors import InputError
from worthsense.formats.atomic import staged_file
from worthsense.formats.documents import read_text_mapping, validated
from worthsense.formats.outcomes import OutcomeTable
from worthsense.lab.optimiser import front, saving
from worthsense.lab.optimiser.choice import Wish, choose
from worthsense.lab.optimiser.family import Search, longest_sleep_for
from worthsense.lab.training.plan import Plan
from worthsense.progress import Progress
from worthsense.tasks import PLACES

POLICIES_FOLDER = "policies"
_PLAIN = re.compile(r"[A-Za-z/][\w./-]*")


@dataclass(frozen=True)
class Installed:
    policy: str
    reason: str
    accuracy: float
    current_ma: float
    backup: str


class Installer:
    """From a training's table to a policy in the config. It refuses before the training."""

    def __init__(self, file: ConfigFile, plan: Plan, wish: Wish) -> None:
        self._path, self._task, self._wish = file.path, plan.task, wish
        if file.config.tasks[plan.task].step_s not in (None, plan.recipe.step_s):
            raise InputError(f"{file.path}: tasks.{plan.task}.step_s differs from --step-s")
        _edited(file.path, plan.task, {"recogniser": "model", "policy": "policy.json"})

    def optimise(self, table: OutcomeTable, progress: Progress) -> None:
        search = Search(longest_sleep_steps=longest_sleep_for(table, None), progress=progress)
        self._front = front.optimize(table, "auto", search)

    def install(self, model: Path) -> Installed:
        point, reason, _ = choose(self._front, self._wish)
        saving.save_front(self._front, point, model / POLICIES_FOLDER)
        policy = model / POLICIES_FOLDER / saving.file_name(point)
        backup = point_config(self._path, self._task, model, policy)
        return Installed(str(policy), reason, point.accuracy, point.current_ma, str(backup))


def point_config(path: Path, task: str, recogniser: Path, policy: Path) -> Path:
    """Gives the copy of the config as it was. A config that would not run is never written."""
    values = {"recogniser": _named(recogniser, path), "policy": _named(policy, path)}
    text, config = _edited(path, task, values)
    file = ConfigFile(path, config)
    task_engine(file, config.tasks[task], file.currents(), values["policy"])
    target = path.resolve()
    copies = (target.with_name(f"{target.name}.{number}.bak") for number in count(1))
    copy = next(each for each in copies if not each.exists())
    shutil.copy2(target, copy)
    with staged_file(target) as scratch:
        shutil.copy(target, scratch)  # for its permissions
        scratch.write_bytes(text.encode())
    return copy


def _named(path: Path, config: Path) -> str:
    """Relative if it lies beside the config, so that the two can move together."""
    path, folder = path.resolve(), config.parent.resolve()
    name = str(path.relative_to(folder) if path.is_relative_to(folder) else path)
    return f"./{name}" if name in (STARTER, PLACES) or name.startswith("~") else name


def _edited(path: Path, task: str, values: dict[str, str]) -> tuple[str, Config]:
    wanted = read_text_mapping(path, "config")
    tasks = wanted.get("tasks", {})
    wanted["tasks"] = tasks | {task: tasks.get(task, {}) | values}
    try:
        text = path.read_bytes().decode()
        for key, value in values.items():
            text = _with_value(text, ("tasks", task, key), value, path.suffix.lower() == ".json")
        with TemporaryDirectory() as folder:
            (draft := Path(folder, path.name)).write_bytes(text.encode())
            found = read_text_mapping(draft, "config")
    except (InputError, yaml.YAMLError, UnicodeDecodeError):
        found = {}
    if found != wanted:
        raise InputError(
            f"{path}: tasks.{task} cannot be changed without changing more, as with a YAML anchor; "
            "leave out --install, run 'worthsense optimize', and set recogniser and policy by hand"
        )
    return text, validated(Config, found, path)


def _with_value(text: str, keys: Sequence[str], value: str, is_json: bool) -> str:
    def scalar(word: str) -> str:
        is_plain = not is_json and _PLAIN.fullmatch(word) and word.lower() != "null"
        return word if is_plain else json.dumps(word, ensure_ascii=False)

    root: Any = yaml.compose(text, yaml.SafeLoader)
    node = root
    while keys and (inner := _child(node, keys[0])) is not None:
        node, keys = inner, keys[1:]
    start = node.start_mark.index
    if not keys:
        return f"{text[:start]}{' ' * (not node.value)}{scalar(value)}{text[node.end_mark.index :]}"
    entry = f"{scalar(keys[-1])}: {scalar(value)}"
    for key in reversed(keys[:-1]):
        entry = f"{scalar(key)}: {{{entry}}}"
    newline = "\r\n" if "\r\n" in text else "\n"
    if node.flow_style:
        return f"{text[: start + 1]}{entry}{', ' * bool(node.value)}{text[start + 1 :]}"
    first = node.value[0][0].start_mark
    if node is root:
        return f"{text}{newline * (not text.endswith(newline))}{' ' * first.column}{entry}{newline}"
    return f"{text[: first.index]}{entry}{newline}{' ' * first.column}{text[first.index :]}"


def _child(node: Any, key: str) -> Any:
    return next((value for name, value in node.value if name.value == key), None)
