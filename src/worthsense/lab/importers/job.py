"""What every import of an app's or a device's export is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from worthsense.labels import DEFAULT_TASK
from worthsense.progress import Progress, quietly


@dataclass(frozen=True)
class Job:
    folder: Path
    # Asked for only if there are identifiers to hash.
    key: Callable[[], str]
    task: str = DEFAULT_TASK
    person: str | None = None
    # For the whole of each recording, in place of its own labels.
    label: str | None = None
    progress: Progress = quietly
    # What the user should know of how the source was read.
    notes: list[str] = field(default_factory=list)
