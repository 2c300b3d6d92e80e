"""Finding drivers by entry point. A driver's module is imported only when it is chosen."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from worthsense.drivers.base import Driver, Hookup
from worthsense.errors import InputError, listing
from worthsense.formats.documents import validated

GROUP = "worthsense.drivers"

DriverFactory = Callable[[], Driver[Any]]


@cache
def installed_drivers() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in sorted(entry_points(group=GROUP))}


def driver_factory(
    driver: str, options: Mapping[str, object], hookup: Hookup, source: object
) -> DriverFactory:
    """Checks a sensor's driver and options, as the file `source` gives them."""
    key = f"sensors.{hookup.name}"
    entry = installed_drivers().get(driver)
    if entry is None:
        raise InputError(
            f"{source}: {key}.driver: '{driver}' is not installed; "
            f"allowed: {', '.join(installed_drivers())}"
        )
    try:
        driver_class: type[Driver[Any]] = entry.load()
    except ImportError as error:
        raise InputError(f"{source}: {key}.driver: '{driver}' cannot be loaded: {error}") from error
    if hookup.sensor.kind not in driver_class.kinds:
        raise InputError(
            f"{source}: {key}.kind: the driver '{driver}' reads no {hookup.sensor.kind}; "
            f"allowed: {listing(sorted(driver_class.kinds))}"
        )
    checked = validated(driver_class.options_model, dict(options), source, key, "options")
    return partial(driver_class, checked, hookup)
