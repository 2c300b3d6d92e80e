"""The labels that a user gives. Rows are only added: where two overlap, the later one holds."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from worthsense.formats.database import Schema
from worthsense.labels import Span

LABELS_FILE = "labels.sqlite"

SCHEMA = Schema(
    "label file",
    application_id=int.from_bytes(b"wsLB"),
    version=1,
    tables="""
    CREATE TABLE labels (id INTEGER PRIMARY KEY, origin TEXT NOT NULL, task TEXT NOT NULL,
                         label TEXT, start_wall_ns INTEGER NOT NULL, end_wall_ns INTEGER NOT NULL,
                         given_wall_ns INTEGER NOT NULL,
                         run_started_wall_ns INTEGER NOT NULL, given_ns INTEGER NOT NULL);
    CREATE INDEX labels_by_end ON labels (end_wall_ns);
    """,
)


class LabelRow(NamedTuple):
    origin: str
    task: str
    label: str | None  # None takes labels off the span
    start_wall_ns: int
    end_wall_ns: int
    given_wall_ns: int
    # With these two, a span can be placed among a run's steps even if the wall clock was wrong.
    run_started_wall_ns: int
    given_ns: int


def store_labels(state: Path, rows: Iterable[LabelRow]) -> int:
    """The id of the last row. When this returns, the rows survive a power cut."""
    path = state / LABELS_FILE
    insert = "INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
    with closing(SCHEMA.open_to_write(path, durable=True)) as database:
        with SCHEMA.explaining(path), database:
            ids = [database.execute(insert, row).lastrowid for row in rows]
        return ids[-1] or 0


def read_labels(state: Path, origin: str, task: str, since_wall_ns: int = 0) -> list[Span]:
    """A task's labels in wall time, in order, with every correction applied."""
    path = state / LABELS_FILE
    spans: list[Span] = []
    if path.exists():
        with closing(SCHEMA.open_to_write(path)) as database, SCHEMA.explaining(path):
            for row in database.execute(
                "SELECT start_wall_ns, end_wall_ns, label FROM labels "
                "WHERE end_wall_ns > ? AND origin = ? AND task = ? ORDER BY id",
                (since_wall_ns, origin, task),
            ):
                overlay(spans, *row)
    return spans


def overlay(spans: list[Span], start_ns: int, end_ns: int, label: str | None) -> None:
    """Lays a label, or a hole, over spans that are in order and do not overlap."""
    first = bisect_right(spans, start_ns, key=lambda span: span.end_ns)
    stop = bisect_left(spans, end_ns, key=lambda span: span.start_ns)
    pieces = [Span(start_ns, end_ns, label)] if label else []
    if first < stop:
        before, after = spans[first], spans[stop - 1]
        pieces = [before._replace(end_ns=start_ns), *pieces, after._replace(start_ns=end_ns)]
    spans[first:stop] = [piece for piece in pieces if piece.start_ns < piece.end_ns]
