"""Appointments that the user enters, and the moments that people type for them."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil.relativedelta import relativedelta

from worthsense.errors import InputError
from worthsense.formats.documents import Strict
from worthsense.samples import DAY_S

MAX_TEXT_CHARS = 500

Every = Literal["day", "weekday", "week", "month", "year"]

_STEPS = {
    "day": relativedelta(days=1),
    "weekday": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY_S, "w": 7 * DAY_S}
_UNIT = "s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?"
_SPAN = rf"(\d{{1,6}}(?:\.\d+)?) ?({_UNIT}) ?"
_DAY_AND_TIME = re.compile(
    r"(?:([a-z]+|\d{4}-\d\d-\d\d),? (?:at )?)?(\d\d?)(?::(\d\d)(?::(\d\d))?|(?= ?[ap]m)) ?([ap]m)?"
)
_SPELLINGS = "14:30, tomorrow 9am, tuesday 12:00, 2027-03-01 14:30 or in 20m"


class Occurrence(NamedTuple):
    """Times are seconds since 1970."""

    series: str
    text: str
    start_s: float
    due_s: float

    def described(self, **more: object) -> dict[str, object]:
        start, due = (
            datetime.fromtimestamp(moment_s, UTC).isoformat("T", "milliseconds")
            for moment_s in (self.start_s, self.due_s)
        )
        return {"text": self.text, "start": start, "due": due, **more}


class Appointment(Strict):
    text: str
    # On the clocks of `zone`, or of this machine, so that 12:00 stays 12:00 in summer and winter.
    first: datetime
    zone: str | None = None
    every: Every | None = None
    lead_s: float = 0.0
    # The start of the last occurrence that has had its reminder.
    done_s: float = 0.0

    def coming(self, series: str) -> Iterator[Occurrence]:
        zone = named_zone(self.zone)
        for index in count() if self.every else [0]:
            # Counting from the first keeps the 31st from becoming the 28th for good.
            start = self.first + _STEPS[self.every or "day"] * index
            start_s = start.replace(tzinfo=start.tzinfo or zone).timestamp()
            if start_s > self.done_s and (self.every != "weekday" or start.weekday() < 5):
                yield Occurrence(series, self.text, start_s, start_s - self.lead_s)


def calendar_files(path: Path) -> list[Path]:
    """A folder is a calendar too, with a file for each event, as sync programs keep them."""
    if not path.is_dir():
        return [path]
    return sorted(each for each in path.rglob("*") if each.suffix.lower() == ".ics")


def one_line(text: str) -> str:
    """Without control characters, which a terminal or a speech program might obey."""
    joiners = "\u200c\u200d"  # they belong to Persian words and to emoji
    plain = "".join(each if each.isprintable() or each in joiners else " " for each in text)
    return " ".join(plain.split())


def named_zone(name: str | None) -> tzinfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"'{name}' is no time zone; give one such as Europe/Berlin") from None


def parse_span_s(text: str) -> float:
    """Such as `10m`, `1h30m` or `2 days`."""
    spelled = " ".join(text.lower().split())
    if spelled != "0" and not re.fullmatch(f"(?:{_SPAN})+", spelled):
        raise InputError(f"'{text}' is no length of time; give one such as 10m, 1h30m or 2 days")
    return sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_SPAN, spelled))


def parse_moment(text: str, now_s: float, zone: tzinfo | None) -> datetime:
    """The time that the zone's clocks will show. A time or a weekday alone means the next."""
    spelled = " ".join(text.lower().split())
    now = datetime.fromtimestamp(now_s, zone).replace(tzinfo=None)
    try:
        if spelled == "now" or spelled.startswith("in "):
            ahead_s = 0 if spelled == "now" else parse_span_s(spelled.removeprefix("in "))
            return _on_clocks(now_s + ahead_s, zone)
        if found := _DAY_AND_TIME.fullmatch(spelled):
            return _next_such(now, *found.groups())
        if not re.match(r"\d{4}-\d\d-\d\d[t ]\d\d:", spelled):
            raise ValueError
        moment = datetime.fromisoformat(spelled.upper())
        return _on_clocks(moment.timestamp(), zone) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise InputError(f"'{text}' is no day and time; give one such as {_SPELLINGS}") from None


def _on_clocks(moment_s: float, zone: tzinfo | None) -> datetime:
    moment = datetime.fromtimestamp(moment_s, zone)
    if moment.fold:  # the clocks show this time twice, and only the offset tells which is meant
        return datetime.fromisoformat(moment.astimezone(zone).isoformat())
    return moment.replace(tzinfo=None)


def _next_such(
    now: datetime, day: str | None, hour: str, minute: str | None, second: str | None, half: str
) -> datetime:
    if half and not 1 <= int(hour) <= 12:
        raise ValueError
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    today = datetime.combine(now, time(hours, int(minute or 0), int(second or 0)))
    if day is None or day == "at":
        return today + timedelta(days=today <= now)
    if day in ("today", "tomorrow"):
        return today + timedelta(days=day == "tomorrow")
    for weekday, name in enumerate(_WEEKDAYS):
        if len(day) >= 3 and name.startswith(day):
            moment = today + timedelta(days=(weekday - now.weekday()) % 7)
            return moment + timedelta(weeks=moment <= now)
    return datetime.combine(date.fromisoformat(day), today.time())
