"""Reads one calendar, in a process of its own.

The daemon is spared the parser's memory, and a repetition rule that never ends can be stopped.
"""

import json
import sys
from datetime import time
from pathlib import Path

from worthsense.errors import InputError
from worthsense.reminders.calendars import Wish, read_calendar

if __name__ == "__main__":
    files, from_s, until_s, lead_s, all_day_at = json.load(sys.stdin)
    wish = Wish(from_s, until_s, lead_s, time.fromisoformat(all_day_at))
    try:
        print(json.dumps(read_calendar([*map(Path, files)], wish)))
    except (InputError, OSError) as error:
        print(json.dumps([None, [str(error)]]))
