from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from worthsense.cli.output import progress_bar
from worthsense.errors import InputError


def import_(
    format: Literal["hapt", "csv"],  # noqa: A002
    source: Path,
    /,
    *,
    out: Path,
    task: str = "activity",
    person: str | None = None,
    columns: str | None = None,
    units: Literal["g", "m/s2", "mg"] | None = None,
    time_unit: Literal["s", "ms", "us", "ns"] | None = None,
    time_format: str | None = None,
    rate_hz: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lte=1e5))] = None,
) -> None:
    """Turn a recording into traces.

    Example: `worthsense import csv walk.csv --person anna --out traces`

    Args:
        format: What the source is.
        source: A file or a folder.
        out: The folder that the traces are added to. None is ever overwritten.
        task: The task that the labels belong to.
        person: CSV: whose recording it is.
        columns: CSV: columns by name or number, as in `time=ts,x=2,y=3,z=4,label=5`.
        units: CSV: the units of acceleration. By default, gravity tells.
        time_unit: CSV: the unit of times that are numbers.
        time_format: CSV: a `strptime` pattern for dates that are not ISO.
        rate_hz: CSV: the rate of the rows, in place of a time column.
    """
    from worthsense.formats.atomic import staged
    from worthsense.formats.trace import open_traces
    from worthsense.lab.importers.hapt import import_hapt
    from worthsense.lab.importers.plain_csv import CsvOptions, import_csv
    from worthsense.lab.importers.summary import summary

    options = CsvOptions(columns, units, time_unit, time_format, rate_hz, person)
    if format != "csv" and options != CsvOptions():
        raise InputError(f"import {format} takes only --out and --task")
    with staged(out, overwrite=False) as scratch:
        if format == "hapt":
            import_hapt(source, scratch, task, progress_bar)
        else:
            import_csv(source, scratch, task, options, progress_bar)
        found = summary(open_traces(scratch))
    print(f"{found}\nSaved in {out}")
