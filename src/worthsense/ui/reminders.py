"""The page's section for appointments, and for answers to reminders."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from worthsense.ui.sections import Shown, Source

REMINDER_COMMANDS = ("remind_add", "remind_remove", "remind_answer", "remind_speech")
_LISTED_FIRED = 3


def reminders(source: "Source") -> "Shown":
    if "reminders" not in source.status:
        return None
    listed = source.ask("remind_list")
    agenda = listed["agenda"]
    # One that was put off has no form yet, so there is nothing to answer.
    fired = [each for each in agenda["fired"] if each["time"]]
    put_off = [each | {"every": None} for each in agenda["fired"] if not each["time"]]
    return {
        "fired": fired[:_LISTED_FIRED],
        "coming": put_off + agenda["coming"],
        "problems": agenda["problems"],
        "speech_allowed": listed["speech_allowed"],
    }
