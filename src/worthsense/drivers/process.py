"""Whether one of the chosen programs runs. Only names are read, never arguments."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from worthsense.drivers.presence import PresenceDriver, PresenceOptions

# The kernel keeps this much of a name.
_NAME_BYTES = 15


class Options(PresenceOptions):
    names: Annotated[tuple[str, ...], Field(min_length=1)]
    proc: Path = Path("/proc")


class Process(PresenceDriver[Options]):
    """Other users' processes say nothing about this one, and do not count."""

    options_model = Options
    advice = "check that /proc is mounted"

    @property
    def where(self) -> str:
        return str(self.options.proc)

    async def _is_active(self) -> bool:
        return await self._blocking(self._any_runs)

    def _any_runs(self) -> bool:
        wanted = {os.fsencode(Path(name).name)[:_NAME_BYTES].lower() for name in self.options.names}
        with os.scandir(self.hookup.path(self.options.proc)) as entries:
            for entry in entries:
                with suppress(OSError):  # it has just ended
                    own = entry.name.isdecimal() and entry.stat().st_uid == os.getuid()
                    if own and Path(entry, "comm").read_bytes().rstrip(b"\n").lower() in wanted:
                        return True
        return False
