from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from worthsense.cli.times import length_s


def record(
    *,
    config: Path,
    out: Path,
    person: str = "me",
    length: Annotated[str | None, Parameter(name="--for")] = None,
    mqtt: str | None = None,
    state: Path | None = None,
) -> None:
    """Run all sensors into a new trace, until Ctrl-C. `label` says what is going on meanwhile.

    Example: `worthsense record --config my.yaml --out traces`

    Args:
        config: The YAML config. Its recognisers and policies need not exist yet.
        out: The folder that the trace is added to. None is ever overwritten.
        person: Whose trace this is. Training validates across people.
        length: Stop after this long, as in `30min`.
        mqtt: A broker to take labels from. By default the config's, or else an embedded one.
        state: The folder for the labels and the key. By default your user's state folder.
    """
    import asyncio

    from worthsense.config import Address
    from worthsense.daemon.control import default_state
    from worthsense.daemon.recorder import record_trace
    from worthsense.formats.trace import Trace
    from worthsense.lab.importers.summary import summary

    for_s = length_s(length, "--for") if length else None
    broker = Address.parse(mqtt) if mqtt else None
    path = asyncio.run(record_trace(config, state or default_state(), broker, out, person, for_s))
    print(f"{summary([Trace(path)])}\nSaved in {path}")
