"""The command line: one thin module for each command, with its heavy imports inside."""

import io
import logging
import os
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from worthsense.errors import WorthsenseError

FAILED, MISUSED, INTERRUPTED = 1, 2, 130

_MODULES_OF_EXTRA = {
    "lab": ("jinja2", "joblib", "matplotlib", "moocore", "scipy", "sklearn"),
    "cluster": ("dask", "distributed"),
    "desktop": ("dateutil", "icalendar", "webrtcvad"),
    "ui": ("aiohttp",),
}
_EXTRA_OF = {module: extra for extra, modules in _MODULES_OF_EXTRA.items() for module in modules}


def _version() -> str:
    from importlib.metadata import version

    return version("worthsense")


app = App(
    name="worthsense",
    help="Recognises what you are doing, and runs each sensor only when the answer is worth it.",
    version=_version,
    help_format="plaintext",  # for the list of commands, which Markdown would slow by half
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
# A command is the function or group that has its module's name.
for _found in iter_modules(__path__):
    if _command := getattr(import_module(f"{__name__}.{_found.name}"), _found.name, None):
        app.command(_command)
        app[_found.name.rstrip("_")].help_format = "markdown"


def main() -> None:
    # The matrices are small: BLAS threads would only spin, and cost energy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="worthsense: %(message)s")
    logging.getLogger("worthsense").setLevel(logging.INFO)
    try:
        app(exit_on_error=False, print_error=False)
    except CycloptsError as error:
        _fail(f"{error} See 'worthsense --help'.", MISUSED)
    except WorthsenseError as error:
        _fail(str(error))
    except BrokenPipeError:
        # The reader has gone. Python would report that again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(FAILED)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        extra = _EXTRA_OF.get(str(error.name).partition(".")[0])
        if extra is None:
            raise
        _fail(f"this command needs the '{extra}' extra; in the checkout: pip install '.[{extra}]'")
    except KeyboardInterrupt:
        _fail("interrupted", INTERRUPTED)


def _fail(message: str, status: int = FAILED) -> NoReturn:
    printable = "".join(each if each.isprintable() else " " for each in message)
    print(f"worthsense: {printable}", file=sys.stderr)
    sys.exit(status)
