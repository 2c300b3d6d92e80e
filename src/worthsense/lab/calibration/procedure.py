"""A whole calibration, from a config to a profile."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from worthsense.config import ConfigFile
from worthsense.currents import Profile
from worthsense.daemon.supervisor import Supervisor, supervised
from worthsense.drivers.base import OffEffect, Origin
from worthsense.drivers.clock import Clock, SystemClock
from worthsense.errors import InputError, concerning
from worthsense.formats.atomic import staged_file
from worthsense.lab.calibration.bench import Bench, Visit
from worthsense.lab.calibration.devices import configured_drivers
from worthsense.lab.calibration.estimates import doubts, make_profile
from worthsense.lab.calibration.schedule import Timing, settings_to_measure, shuffled
from worthsense.modes import merged
from worthsense.progress import Progress, quietly
from worthsense.samples import Kind
from worthsense.sim.clock import VirtualClock

_USUAL_STEP_S = 5.0


@dataclass(frozen=True)
class Calibration:
    profile: Profile
    notes: list[str]
    simulated: bool

    def save(self, path: Path) -> None:
        head = [f"{'Simulated' if self.simulated else 'Measured'} by `worthsense calibrate`."]
        comments = "".join(f"# {' '.join(line.split())}\n" for line in head + self.notes)
        body = self.profile.model_dump(mode="json", exclude_none=True)
        with staged_file(path) as scratch:
            text = yaml.safe_dump(body, sort_keys=False, default_flow_style=None)
            scratch.write_text(comments + text, encoding="utf-8")


async def calibrate(
    file: ConfigFile, timing: Timing, supply_v: float, progress: Progress = quietly
) -> Calibration:
    with concerning(file.path):
        settings = settings_to_measure(file.config)
    everything = merged(*settings.values())
    clock: Clock = SystemClock()
    meter, *sensors = _supervisors(file, clock, list(everything))
    origins = {each.driver.origin for each in (meter, *sensors)}
    if simulated := Origin.LIVE not in origins:
        clock = VirtualClock()
        meter, *sensors = _supervisors(file, clock, list(everything))
    elif len(origins) > 1:
        raise InputError(f"{file.path}: sensors: some are real, and some simulated or recorded")
    step_s = min(task.step_s or _USUAL_STEP_S for task in file.config.tasks.values())
    bench = Bench(meter, sensors, clock, timing, step_s)
    visits: dict[str, list[Visit]] = {name: [] for name in settings}
    order = shuffled(list(settings), timing.rounds)
    async with supervised([meter, *sensors]):
        await bench.try_out(everything)
        for name in progress(order, "Measuring", len(order)):
            visits[name].append(await bench.visit(settings[name]))
    notes = doubts(settings, visits)
    notes += [
        f"{name}: it found no fix, so this is its current while searching"
        for name in sorted(bench.searching)
    ]
    notes += [
        f"{each.name}: `off` only stops reading, so sleep includes the device's own current"
        for each in sensors
        if each.driver.off_effect is OffEffect.STOPPED_READING and not simulated
    ]
    return Calibration(make_profile(settings, visits, supply_v), notes, simulated)


def _supervisors(file: ConfigFile, clock: Clock, switched: list[str]) -> list[Supervisor]:
    """The meter's, and then those of the switched sensors."""
    offered = file.config.offered
    meter = next((name for name in offered if offered[name].kind is Kind.METER), None)
    if meter is None:
        raise InputError(f"{file.path}: sensors: add a `meter`; docs/calibration.md shows how")
    makers = configured_drivers(file, clock)
    return [Supervisor(n, offered[n].kind, makers[n], clock) for n in (meter, *switched)]
