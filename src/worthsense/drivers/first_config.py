"""A config for the devices that were found."""

from collections.abc import Sequence

import yaml

from worthsense.drivers.base import Finding
from worthsense.errors import WorthsenseError
from worthsense.samples import MONITORS, Kind

# These are taken only where nothing else of their kind works.
_SECOND_CHOICES = ("gpsd", "iw", "hwmon")

_HEAD = "# Written by `worthsense init`. docs/drivers.md describes each driver's options.\n"
_TAIL = """
# A phone's currents, until `worthsense calibrate` has measured this device's.
currents: galaxy-s4

tasks:
  activity:
    recogniser: starter
    policy: balanced  # or saver, accurate, or a file from `worthsense optimize`
"""
_PLACES = """\
  # Say once where you are: worthsense label home --task place
  place:
    recogniser: places
"""


def choose(findings: Sequence[Finding]) -> dict[Kind, Finding]:
    """One working device of each kind."""
    working = [each for each in findings if not each.problem]
    working.sort(key=lambda each: each.driver in _SECOND_CHOICES)
    chosen = {}
    for kind in Kind:
        alike = [each for each in working if each.kind is kind]
        # Of several straps in range, all but one are other people's.
        if alike and not (kind is Kind.HEART_RATE and len(alike) > 1):
            chosen[kind] = alike[0]
    if chosen.keys() <= MONITORS:
        raise WorthsenseError(
            "no working sensor was found; 'worthsense doctor' says why, and "
            "'worthsense demo' needs none"
        )
    return chosen


def config_text(chosen: dict[Kind, Finding]) -> str:
    sensors = {
        str(kind): {"driver": finding.driver, "options": dict(finding.options)}
        for kind, finding in chosen.items()
    }
    tail = _TAIL + (_PLACES if chosen.keys() & {Kind.WIFI, Kind.GPS} else "")
    return _HEAD + yaml.safe_dump({"sensors": sensors}, sort_keys=False) + tail
