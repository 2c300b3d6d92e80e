"""Finding drivers by entry point. A driver's module is imported only when it is chosen."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from worthsense.drivers.base import Driver, Hookup
from worthsense.errors import InputError, concerning, listing
from worthsense.formats.documents import validated

GROUP = "worthsense.drivers"

DriverFactory = Callable[[], Driver[Any]]


@cache
def installed_drivers() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in sorted(entry_points(group=GROUP))}


def load_driver(name: str) -> type[Driver[Any]]:
    entry = installed_drivers().get(name)
    if entry is None:
        raise InputError(f"'{name}' is not installed; allowed: {', '.join(installed_drivers())}")
    try:
        loaded = entry.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"'{name}' cannot be loaded: {error}") from error
    if not (isinstance(loaded, type) and issubclass(loaded, Driver)):
        raise InputError(f"'{name}' cannot be loaded: {entry.value} is no subclass of Driver")
    return loaded


def driver_factory(
    driver: str, options: Mapping[str, object], hookup: Hookup, source: object
) -> DriverFactory:
    """Checks a sensor's driver and options, as the file `source` gives them."""
    key = f"sensors.{hookup.name}"
    with concerning(f"{source}: {key}.driver"):
        driver_class = load_driver(driver)
    if hookup.sensor.kind not in driver_class.kinds:
        raise InputError(
            f"{source}: {key}.kind: the driver '{driver}' reads no {hookup.sensor.kind}; "
            f"allowed: {listing(sorted(driver_class.kinds))}"
        )
    checked = validated(driver_class.options_model, dict(options), source, key, "options")
    return partial(driver_class, checked, hookup)
