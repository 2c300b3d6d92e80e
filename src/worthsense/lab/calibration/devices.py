"""A config's drivers, even before its profile has been measured."""

from worthsense.config import ConfigFile
from worthsense.currents import DEFAULT_PROFILE, Currents, load_profile
from worthsense.daemon.assembly import driver_factories
from worthsense.drivers.clock import Clock
from worthsense.drivers.registry import DriverFactory
from worthsense.errors import InputError


def configured_drivers(file: ConfigFile, clock: Clock) -> dict[str, DriverFactory]:
    try:
        currents = file.currents()
    except InputError:  # only simulated sensors use it
        currents = Currents(load_profile(DEFAULT_PROFILE), file.config.offered)
    return dict(driver_factories(file, clock, currents))
