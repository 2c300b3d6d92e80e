"""Plain CSV: a row for each moment, with a time, sensor channels, and perhaps a label."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from worthsense.errors import InputError
from worthsense.formats.sheets import Block, open_sheet
from worthsense.lab.importers.columns import (
    SENSOR_ROLES,
    Column,
    find_columns,
    parse_choices,
    sensor_kinds,
    unambiguous,
)
from worthsense.lab.importers.stretches import Rows, Stretches
from worthsense.lab.importers.timestamps import Timestamps
from worthsense.lab.importers.units import MPS2_PER_UNIT, acceleration_units
from worthsense.labels import UNKNOWN
from worthsense.progress import Progress, quietly
from worthsense.samples import CHANNELS, NS_PER_S, Floats, Ints, Kind

_LIMITS = {"lat": 90, "lon": 180, "bpm": 300} | dict.fromkeys("xyz", 1e6)


@dataclass(frozen=True)
class CsvOptions:
    """Whatever is left out is found from the header and the data."""

    columns: str | None = None
    units: str | None = None
    time_unit: str | None = None
    time_format: str | None = None
    rate_hz: float | None = None
    person: str | None = None


def import_csv(
    source: Path, folder: Path, task: str, options: CsvOptions, progress: Progress = quietly
) -> None:
    """`source` is a file, or a folder of them."""
    paths = [source]
    if source.is_dir():
        paths = sorted(p for p in source.iterdir() if p.name.lower().endswith((".csv", ".csv.gz")))
        if not paths:
            raise InputError(f"{source}: holds no .csv files")
    for path in paths:
        _import_file(path, folder, task, options, progress)


def _import_file(
    path: Path, folder: Path, task: str, options: CsvOptions, progress: Progress
) -> None:
    choices = parse_choices(options.columns)

    def is_header(names: list[str]) -> bool:
        found = find_columns(names, choices)
        return bool(sensor_kinds(found)) and choices.keys() <= found.keys()

    wanted = (
        f"the columns {options.columns} and a whole sensor"
        if choices
        else "x, y and z, lat and lon, bpm or current_ma; name the columns with --columns"
    )
    by_number = bool(choices) and all(map(str.isdecimal, choices.values()))
    with open_sheet(path, is_header, wanted, header_optional=by_number) as sheet:
        columns = unambiguous(find_columns(sheet.names, choices), sheet.header, path)
        blocks = sheet.blocks()
        first = next(blocks)
        reader = _RowReader(first, columns, options)
        with Stretches(path, folder, task, reader.utc_offset_s) as stretches:
            for block in progress(chain([first], blocks), f"importing {path.name}", None):
                stretches.add(reader.read(block))
            stretches.finish()
    if not reader.found_samples:
        raise InputError(f"{path}: the sensor columns are empty")


class _RowReader:
    def __init__(self, first: Block, columns: dict[str, Column], options: CsvOptions) -> None:
        self._columns, self._options = columns, options
        self._kinds = sensor_kinds(columns)
        self._units = options.units or (columns["x"].unit if "x" in columns else None)
        self._units_checked = self.found_samples = False
        self._spellings = {"": "", UNKNOWN: ""}
        self._rows_read = 0
        self._times = None if options.rate_hz else self._timestamps(first)
        self.utc_offset_s = self._times.utc_offset_s if self._times else None

    def read(self, block: Block) -> Rows:
        person = self._options.person
        people = self._texts(block, "person") if person is None else [person] * len(block.lines)
        labels = [self._spellings.setdefault(t.casefold(), t) for t in self._texts(block, "label")]
        return Rows(
            np.array(block.lines),
            self._times_ns(block),
            {kind: self._values(block, kind) for kind in self._kinds},
            np.array(labels, object),
            np.array(people, object),
        )

    def _timestamps(self, first: Block) -> Timestamps:
        time, date = self._columns.get("time"), self._columns.get("date")
        if time is None:
            time, date = date, None
        if time is None:
            raise InputError(
                f"{first.path}: found no time column; give --columns time=NAME, or --rate-hz"
            )
        dated_already = len(first.columns[time.position][0].strip().partition(":")[0]) > 2
        return Timestamps(
            first,
            time.position,
            None if date is None or dated_already else date.position,
            unit=self._options.time_unit or time.unit,
            pattern=self._options.time_format,
            has_acceleration=Kind.ACCELEROMETER in self._kinds,
        )

    def _times_ns(self, block: Block) -> Ints:
        if self._times:
            return self._times.read_ns(block)
        rows = self._rows_read + np.arange(len(block.lines))
        self._rows_read += len(rows)
        return np.round(rows * (NS_PER_S / (self._options.rate_hz or 1))).astype(np.int64)

    def _texts(self, block: Block, role: str) -> list[str]:
        column = self._columns.get(role)
        return block.texts(column.position) if column else [""] * len(block.lines)

    def _values(self, block: Block, kind: Kind) -> Floats:
        roles, needed = SENSOR_ROLES[kind]
        values = np.full((len(block.lines), len(CHANNELS[kind])), np.nan)
        for channel, role in enumerate(roles):
            if column := self._columns.get(role):
                values[:, channel] = block.numbers(column.position)
                block.refuse(
                    np.abs(values[:, channel]) > _LIMITS.get(role, np.inf),
                    column.position,
                    f"is out of range for '{role}'",
                )
                if column.unit == "km/h":
                    values[:, channel] /= 3.6
        missing = np.isnan(values[:, :needed]).any(axis=1)
        if kind in (Kind.GPS, Kind.HEART_RATE):
            # Loggers write zeros for "no fix" and "no contact".
            missing |= ~values[:, :needed].any(axis=1)
        values[missing] = np.nan
        self.found_samples |= not missing.all()
        if kind is Kind.ACCELEROMETER and not missing.all():
            if not self._units_checked:
                self._units = acceleration_units(values[~missing], self._units, block.path)
                self._units_checked = True
            values *= MPS2_PER_UNIT[str(self._units)]
        return values
