"""The run log: a row for each step of each task, for offline optimisation."""

import time
from pathlib import Path
from typing import Self

from worthsense.currents import Profile
from worthsense.daemon.record import StepRecord
from worthsense.drivers.base import Origin
from worthsense.formats.database import Schema
from worthsense.samples import to_ns

LOG_FILE = "log.sqlite"
# Each commit wears an SD card, so steps are gathered for this long.
_COMMIT_EVERY_S = 60

SCHEMA = Schema(
    "run log",
    application_id=int.from_bytes(b"wsLG"),
    version=1,
    tables="""
    CREATE TABLE runs (id INTEGER PRIMARY KEY, started_wall_ns INTEGER NOT NULL,
                       origin TEXT NOT NULL, sleep_ma REAL NOT NULL, supply_v REAL NOT NULL);
    CREATE TABLE steps (run INTEGER NOT NULL REFERENCES runs, task TEXT NOT NULL,
                        start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL, wall_ns INTEGER,
                        setting TEXT NOT NULL, context TEXT NOT NULL, confidence REAL NOT NULL,
                        modelled_ma REAL NOT NULL, measured_ma REAL, measured_s REAL NOT NULL,
                        label TEXT, agreed INTEGER);
    """,
)


class RunLog:
    """A listener that adds one run to the log in a state folder."""

    def __init__(self, state: Path, origin: Origin, profile: Profile) -> None:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path = state / LOG_FILE
        self._database = SCHEMA.open_to_write(self._path)
        self._rows: list[tuple[object, ...]] = []
        self._committed_ns = 0
        with SCHEMA.explaining(self._path), self._database:
            self._run = self._database.execute(
                "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?)",
                (time.time_ns(), origin, profile.sleep_ma, profile.supply_v),
            ).lastrowid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._commit()
        finally:
            self._database.close()

    async def __call__(self, step: StepRecord) -> None:
        when = (step.start_ns, step.end_ns, step.wall_ns)
        decision = (step.setting, step.context, step.confidence)
        energy = (step.modelled_ma, step.measured_ma, step.measured_s)
        checks = (step.label, step.agreed)
        self._rows.append((self._run, step.task, *when, *decision, *energy, *checks))
        if step.end_ns - self._committed_ns >= to_ns(_COMMIT_EVERY_S):
            self._commit()
            self._committed_ns = step.end_ns

    def _commit(self) -> None:
        with SCHEMA.explaining(self._path), self._database:
            self._database.executemany(
                "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", self._rows
            )
        self._rows.clear()
