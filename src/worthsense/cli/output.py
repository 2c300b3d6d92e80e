"""What the commands share: results on standard output, progress on standard error."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, TypeVar

from cyclopts import Parameter

_Item = TypeVar("_Item")

JsonFlag = Annotated[
    bool, Parameter(name="--json", help="Print the result as JSON, and nothing else.")
]
People = Annotated[
    str | None, Parameter(help="Use only these people's traces, as in `1-14` or `anna,ben`.")
]


def progress_bar(items: Iterable[_Item], what: str, total: int | None, /) -> Iterable[_Item]:
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(what), total, console=Console(stderr=True), transient=True)


def print_json(result: Mapping[str, object]) -> None:
    print(json.dumps(result))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is set flush left, and the figures flush right."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *figures in lines:
        print(first.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), sep="  ")


FIGURES = ("accuracy", "current", "above sleep")


def figures(accuracy: float | None, current_ma: float, sleep_ma: float) -> tuple[str, str, str]:
    share = "-" if accuracy is None else f"{accuracy:.1%}"
    return share, f"{current_ma:.1f} mA", f"{current_ma - sleep_ma:.1f} mA"


def provenance(simulated: bool) -> str:
    return f"{'The data is simulated, and c' if simulated else 'C'}urrents are modelled."
