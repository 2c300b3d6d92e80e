"""Keeps a calendar's occurrences at hand, and reads it again when it changes."""

import asyncio
import json
import logging
import sys
from pathlib import Path

from worthsense.drivers.base import DeviceError
from worthsense.drivers.programs import output_of
from worthsense.reminder_config import RemindersConfig
from worthsense.reminders.appointments import Occurrence, calendar_files
from worthsense.samples import DAY_S

AHEAD_S = 32 * DAY_S
_PATIENCE_S = 120
_RETRY_S = 3600
_MOST_PROBLEMS = 20

logger = logging.getLogger(__name__)


class WatchedCalendar:
    """If a file turns bad, as it does in mid-download, what it held before still fires."""

    def __init__(self, path: Path, settings: RemindersConfig) -> None:
        self.path, self._settings = path, settings
        self.occurrences: list[Occurrence] = []
        self.problems: list[str] = []
        # Whether `occurrences` is what the file holds now.
        self.current = False
        self._versions: object = None
        self._good_s = (0.0, 0.0)

    async def refresh(self, from_s: float, now_s: float) -> bool:
        """Whether it was read."""
        try:
            versions = await asyncio.to_thread(self._look)
        except OSError as error:
            self._versions = None
            self._take(None, [f"{self.path}: {error.strerror}"])
            return False
        if versions == self._versions and self._good_s[0] <= now_s <= self._good_s[1]:
            return False
        lead_s, all_day_at = self._settings.lead_s, self._settings.all_day_at.isoformat()
        wish = [list(versions), from_s, now_s + AHEAD_S, lead_s, all_day_at]
        try:
            answer = await output_of(
                *(sys.executable, "-P", "-m", f"{__package__}.reader"),
                given=json.dumps(wish).encode(),
                advice="look for a repetition that never comes true",
                patience_s=_PATIENCE_S,
            )
            self._take(*json.loads(answer))
        except DeviceError as error:
            self._take(None, [f"{self.path}: {error}"])
        self._versions = versions
        self._good_s = (now_s, now_s + (DAY_S if self.current else _RETRY_S))
        return True

    def _look(self) -> dict[str, tuple[int, int, int]]:
        stats = {str(each): each.stat() for each in calendar_files(self.path)}
        return {name: (each.st_ino, each.st_mtime_ns, each.st_size) for name, each in stats.items()}

    def _take(self, rows: list[tuple[str, str, float, float]] | None, problems: list[str]) -> None:
        self.current = rows is not None
        if rows is not None:
            self.occurrences = [Occurrence(*row) for row in rows]
        for problem in problems[:_MOST_PROBLEMS]:
            if problem not in self.problems:
                logger.warning("%s", problem)
        self.problems = problems[:_MOST_PROBLEMS]
