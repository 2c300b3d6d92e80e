"""Sensor Logger's JSON export, one long array of readings, as the CSV files of its zip."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import ijson

from worthsense.errors import InputError
from worthsense.progress import Progress

MAX_DEPTH = 16
_BATCH = 10_000


def split_json(
    path: Path,
    folder: Path,
    columns: Mapping[str, Sequence[str]],
    optional: Sequence[str],
    spelled: Callable[[str], str],
    progress: Progress,
) -> list[Path]:
    """Writes the `columns` of each sensor to a file of its own. Names are `spelled` first.

    An `optional` column is left out if the sensor's first reading lacks it.
    """
    spelled = lru_cache(1024)(spelled)
    writers: dict[str, csv.DictWriter[str]] = {}
    with ExitStack() as stack:
        readings = _readings(stack.enter_context(path.open("rb")), path, spelled)
        batches = iter(lambda: list(islice(readings, _BATCH)), [])
        for batch in progress(batches, f"reading {path.name}", None):
            for reading in batch:
                name = str(reading.get("sensor"))
                sensor = spelled(name)
                if sensor not in columns:
                    continue
                if sensor not in writers:
                    part = folder / f"{name if name.isalpha() else sensor}.csv"
                    stream = stack.enter_context(part.open("w", encoding="utf-8", newline=""))
                    header = [
                        each for each in columns[sensor] if each in reading or each not in optional
                    ]
                    writers[sensor] = csv.DictWriter(stream, header, extrasaction="ignore")
                    writers[sensor].writeheader()
                writers[sensor].writerow(reading)
    return sorted(folder.iterdir())


def _readings(
    stream: BinaryIO, path: Path, spelled: Callable[[str], str]
) -> Iterator[dict[str, Any]]:
    """The plain values of each object in the array. What is nested deeper is passed over."""
    if stream.read(3) != "\N{BYTE ORDER MARK}".encode():
        stream.seek(0)
    depth, key = 0, ""
    reading: dict[str, Any] = {}
    try:
        for event, value in ijson.basic_parse(stream):
            if event == "map_key":
                key = value
            elif event in ("start_map", "start_array"):
                depth += 1
                if depth > MAX_DEPTH:
                    raise InputError(f"{path}: nested deeper than the limit of {MAX_DEPTH}")
            elif event in ("end_map", "end_array"):
                depth -= 1
                if depth == 1:
                    yield reading
                    reading = {}
            elif depth == 2:
                reading[spelled(key)] = value
    except (ijson.JSONError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: the file is empty, cut off or not JSON") from error
