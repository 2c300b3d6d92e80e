"""The units of acceleration, told or checked by gravity."""

import numpy as np

from worthsense.errors import InputError
from worthsense.samples import GRAVITY_MPS2, Floats

MPS2_PER_UNIT = {"g": GRAVITY_MPS2, "m/s2": 1.0, "mg": GRAVITY_MPS2 / 1000}
_PLAUSIBLE_G = (0.6, 1.5)
_AVERAGED_SAMPLES = 50


def gravity_in(values: Floats) -> float:
    """Averaging over about a second leaves gravity, whatever the person does."""
    length = min(_AVERAGED_SAMPLES, len(values))
    means = values[: len(values) // length * length].reshape(-1, length, 3).mean(axis=1)
    return float(np.quantile(np.linalg.norm(means, axis=1), 0.75))


def units_by_gravity(values: Floats) -> str | None:
    gravity = gravity_in(values)
    low, high = _PLAUSIBLE_G
    return next(
        (
            name
            for name, mps2 in MPS2_PER_UNIT.items()
            if low < gravity * mps2 / GRAVITY_MPS2 < high
        ),
        None,
    )


def acceleration_units(values: Floats, declared: str | None, source: object) -> str:
    gravity, found = gravity_in(values), units_by_gravity(values)
    if found is None:
        raise InputError(
            f"{source}: acceleration averages {gravity:.3g}, which is not 1 g in g, m/s2 or mg; "
            "it must include gravity, and raw counts need --zero-count"
        )
    if declared not in (None, found):
        raise InputError(
            f"{source}: acceleration is declared as {declared}, but at rest it is {gravity:.3g}, "
            f"so its units are {found}"
        )
    return found
