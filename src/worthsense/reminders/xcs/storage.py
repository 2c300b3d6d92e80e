"""A whole XCS as a JSON file. A loaded one goes on exactly as the saved one would have."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from worthsense.errors import InputError
from worthsense.formats.atomic import staged_file
from worthsense.formats.documents import (
    Strict,
    check_version,
    read_text_mapping,
    validated,
    write_json,
)
from worthsense.reminders.encoding import MAX_BITS
from worthsense.reminders.xcs.parameters import Count, Parameters, Positive
from worthsense.reminders.xcs.population import Classifier, Estimates
from worthsense.reminders.xcs.system import Xcs

_VERSION = 1
_WHAT = "saved XCS"
_AS_MASK, _AS_VALUE = str.maketrans("01#", "110"), str.maketrans("#", "0")
_Word128 = Annotated[int, Field(ge=0, lt=2**128)]


class _Rule(Strict):
    condition: Annotated[str, Field(pattern="^[01#]+$")]
    action: Count
    prediction: float
    error: float
    fitness: Positive
    numerosity: Annotated[int, Field(ge=1)]
    experience: Count
    set_size: Positive
    last_ga: Count


class _Stored(Strict):
    version: int
    width: Annotated[int, Field(ge=1, le=MAX_BITS)]
    actions: Annotated[int, Field(ge=1, le=1000)]
    parameters: Parameters
    trials: Count
    random_state: _Word128
    random_increment: _Word128
    rules: tuple[_Rule, ...]


def save_xcs(xcs: Xcs, path: Path) -> None:
    rules = []
    for slot, (mask, value, action) in enumerate(xcs.population.classifiers):
        condition = "".join(
            str(value >> bit & 1) if mask >> bit & 1 else "#" for bit in range(xcs.width)
        )
        estimates = Estimates(*xcs.population.estimates[:, slot].tolist())
        rules.append(_Rule(condition=condition, action=action, **estimates._asdict()))
    random = xcs.rng.bit_generator.state["state"]
    stored = _Stored(
        version=_VERSION,
        width=xcs.width,
        actions=xcs.actions,
        parameters=xcs.parameters,
        trials=xcs.trials,
        random_state=random["state"],
        random_increment=random["inc"],
        rules=tuple(rules),
    )
    with staged_file(path) as scratch:
        write_json(scratch, stored)


def load_xcs(path: Path) -> Xcs:
    given = read_text_mapping(path, _WHAT)
    check_version(path, _WHAT, given.get("version"), _VERSION)
    stored = validated(_Stored, given, path)
    if sum(rule.numerosity for rule in stored.rules) > stored.parameters.population_cap:
        raise InputError(f"{path}: it has more rules than its population cap allows")
    xcs = Xcs(stored.width, stored.actions, stored.parameters)
    xcs.trials = stored.trials
    random = {"state": stored.random_state, "inc": stored.random_increment}
    xcs.rng.bit_generator.state = {**xcs.rng.bit_generator.state, "state": random}
    for number, rule in enumerate(stored.rules, start=1):
        mask, value = (int(rule.condition[::-1].translate(t), 2) for t in (_AS_MASK, _AS_VALUE))
        classifier = Classifier(mask, value, rule.action)
        if len(rule.condition) != stored.width or rule.action >= stored.actions:
            raise InputError(f"{path}: rule {number} does not fit the width or the actions")
        if classifier in xcs.population.slots:
            raise InputError(f"{path}: rule {number} is given twice")
        estimates = Estimates(*(getattr(rule, name) for name in Estimates._fields))
        xcs.population.add(classifier, estimates)
    return xcs
