"""Learning places from the user's labels, for each task whose recogniser is `places`."""

import asyncio
from pathlib import Path

from worthsense.daemon.feature import Feature
from worthsense.daemon.labelbook import LABELS_FILE, read_labels
from worthsense.daemon.record import StepRecord
from worthsense.daemon.service import Service
from worthsense.errors import InputError
from worthsense.formats.atomic import replace_private
from worthsense.formats.documents import Strict, check_version, read_text_mapping, validated
from worthsense.recognition.places import Mark, Places
from worthsense.tasks import PlaceEngine

_VERSION = 1
_RETRY_S = 60


class _Stored(Strict):
    version: int = _VERSION
    marks: list[Mark]


class PlaceLearning(Feature):
    """Only the user's labels teach it, never those of a simulated or replayed person."""

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._places: dict[Path, Places] = {}
        self._labels_seen: dict[Path, object] = {}
        self._unsaved = asyncio.Event()

    def on_load(self) -> None:
        self.on_report()

    def on_report(self) -> None:
        """A reload or a chosen policy brings new engines, which know no places yet."""
        for task, engine in self.service.daemon.engines.items():
            if isinstance(engine, PlaceEngine):
                self._teach(task, engine)

    def on_step(self, step: StepRecord) -> None:
        engine = self.service.daemon.engines[step.task]
        if isinstance(engine, PlaceEngine):
            self._teach(step.task, engine, step.wall_ns)

    async def run(self) -> None:
        while await self._unsaved.wait():
            await asyncio.sleep(_RETRY_S)
            self._unsaved.clear()
            for path in self._places:
                self._save(path)

    def _teach(self, task: str, engine: PlaceEngine, seen_wall_ns: int | None = None) -> None:
        service = self.service
        path = service.state.path / f"places-{service.daemon.origin}-{task}.json"
        if path not in self._places:
            self._places[path] = Places(service.state.key(), _read(path))
        places, now_wall_ns = self._places[path], service.logbook.wall_now_ns()
        if not self._take_labels(task, path):
            return
        if seen_wall_ns and engine.finder.sighting:
            places.see(seen_wall_ns, engine.finder.sighting)
        renamed = engine.recogniser.contexts != places.names
        engine.know(places, places.is_learning(now_wall_ns))
        if renamed:
            service.discover()
        self._save(path)

    def _take_labels(self, task: str, path: Path) -> bool:
        """Whether they have ever been read. Without them, every mark would count as withdrawn."""
        state = self.service.state.path
        try:
            files = (state / LABELS_FILE, state / f"{LABELS_FILE}-wal")
            seen = [(f.stat().st_mtime_ns, f.stat().st_size) for f in files if f.exists()]
            if seen != self._labels_seen.get(path):
                self._places[path].label(read_labels(state, self.service.daemon.origin, task))
                self._labels_seen[path] = seen
                self.service.state.worked("place labels")
        except (InputError, OSError) as error:
            self.service.state.failed("place labels", error)
        return path in self._labels_seen

    def _save(self, path: Path) -> None:
        places = self._places[path]
        if places.changed and not self._unsaved.is_set():
            try:
                replace_private(path, _Stored(marks=places.marks).model_dump_json().encode())
            except OSError as error:
                self.service.state.failed("places", error)
                self._unsaved.set()
            else:
                self.service.state.worked("places")
                places.changed = False


def _read(path: Path) -> list[Mark]:
    if not path.exists():
        return []
    given = read_text_mapping(path, "file of places")
    check_version(path, "file of places", given.get("version"), _VERSION)
    return validated(_Stored, given, path).marks
