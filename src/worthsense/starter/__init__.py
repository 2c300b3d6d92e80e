"""The recogniser and policies that ship with the package. `make starter` rebuilds them."""

from collections.abc import Iterable
from pathlib import Path

from worthsense.samples import Kind

FOLDER = Path(__file__).parent
POLICIES = ("saver", "balanced", "accurate")


def policy_path(folder: Path, name: str, kinds: Iterable[Kind]) -> Path:
    """Each set of sensors has its own policies. WiFi says so little that it is a last resort."""
    useful = sorted(set(kinds) - {Kind.WIFI}) or [Kind.WIFI]
    return folder / f"{name}.{'+'.join(useful)}.json"
