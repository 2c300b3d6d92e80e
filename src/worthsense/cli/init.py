from pathlib import Path

from worthsense.cli.doctor import GpsdPort, Query, Root, print_line
from worthsense.errors import InputError


def init(
    *,
    out: Path = Path("worthsense.yaml"),
    query: Query = False,
    root: Root = Path("/"),
    gpsd_port: GpsdPort = 2947,
) -> None:
    """Write a config for the sensors that are attached.

    Example: `worthsense init`

    Args:
        out: The config to write. One that exists is never overwritten.
    """
    import shlex

    from worthsense.drivers.base import GPSD, Host
    from worthsense.drivers.discovery import discover
    from worthsense.drivers.first_config import choose, config_text
    from worthsense.drivers.watching import run_until_signal
    from worthsense.formats.atomic import staged

    if out.exists() or out.is_symlink():
        raise InputError(f"{out}: exists already, and is not overwritten; choose another --out")
    host = Host(root.absolute(), GPSD._replace(port=gpsd_port), query)
    findings = run_until_signal(discover(host))
    chosen = choose(findings)
    with staged(out.parent, overwrite=False) as scratch:
        (scratch / out.name).write_text(config_text(chosen), encoding="utf-8")
    for kind, each in chosen.items():
        print_line("using", f"{kind}: {each.what} (driver {each.driver})")
    for each in findings:
        if each.problem:
            print_line("problem", f"{each.what}: {each.problem}")
        elif each not in chosen.values():
            print_line("unused", f"{each.kind}: {each.what} (driver {each.driver})")
    print(f"Wrote {out}. Start with: worthsense run --config {shlex.quote(str(out))}")
