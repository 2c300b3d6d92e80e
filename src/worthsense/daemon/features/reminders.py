"""Reminders. Unless the config has that section, nothing more is imported, and nothing runs."""

import asyncio
import logging
from collections.abc import Iterable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from worthsense.daemon.commands import Private
from worthsense.daemon.discovery import Entity
from worthsense.daemon.feature import Feature, Sections
from worthsense.daemon.record import StepRecord
from worthsense.daemon.service import Service
from worthsense.errors import InputError
from worthsense.reminder_config import RemindersConfig

if TYPE_CHECKING:
    from worthsense.daemon.reminders.commands import ReminderCommands
    from worthsense.daemon.reminders.secretary import Secretary

logger = logging.getLogger(__name__)


class Reminders(Feature):
    def __init__(self, service: Service) -> None:
        super().__init__(service)
        # The first is None while reminders are off. The second keeps the agenda meanwhile.
        self.secretary: Secretary | None = None
        self._known: Secretary | None = None
        self._commands: ReminderCommands | None = None
        self._basis: object = None
        self._work: asyncio.Task[None] | None = None
        self._changed, self._started = asyncio.Event(), False

    def on_load(self) -> None:
        service, settings = self.service, self.service.config.reminders
        contexts = {task: each.recogniser.contexts for task, each in service.daemon.engines.items()}
        basis = settings and (settings, contexts)
        if basis == self._basis:
            return
        try:
            self._switch_to(settings)
        except (InputError, OSError, ModuleNotFoundError) as error:
            if not self._started:
                raise
            logger.warning("reminders stay as they were: %s", error)
            return
        self._basis = basis
        # A second cancellation would cut short the release of the devices.
        if self._work and not self._work.cancelling():
            self._work.cancel()
        self._changed.set()

    async def run(self) -> None:
        self._started = True
        while await self._changed.wait():
            self._changed.clear()
            if self.secretary:
                async with asyncio.TaskGroup() as group:
                    self._work = group.create_task(self.secretary.run())

    def on_step(self, step: StepRecord) -> None:
        self.on_report()

    def on_report(self) -> None:
        if self.secretary:
            self.secretary.keep_up()

    def topics(self) -> Sections:
        return {"reminder/summary": self.secretary.summary()} if self.secretary else {}

    def status(self) -> Sections:
        if not self.secretary:
            return {}
        problems = "; ".join(self.secretary.problems()) or None
        sections = {
            "reminders": Private(self.secretary.summary(), problems=problems),
            "presence": Private(self.secretary.senses.status()),
        }
        return {name: section for name, section in sections.items() if section}

    def entities(self) -> Iterable[Entity]:
        return self._commands.entities() if self._commands else ()

    def _switch_to(self, settings: RemindersConfig | None) -> None:
        served = self.service.dispatcher.commands
        if settings is None:
            for command in self._commands or ():
                del served[command.name]
            self.secretary = self._commands = None
            return
        if settings.calendars and not find_spec("icalendar"):
            raise ModuleNotFoundError("calendars need the extra 'desktop'", name="icalendar")
        from worthsense.daemon.reminders.commands import ReminderCommands
        from worthsense.daemon.reminders.secretary import Secretary

        secretary = self._known or Secretary(self.service)
        secretary.configure(settings)
        self.secretary = self._known = secretary
        self._commands = ReminderCommands(secretary)
        served |= {command.name: command for command in self._commands}
