"""The command line: one thin module for each command, with its heavy imports inside."""

import logging
import os
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from worthsense.cli import demo, import_, optimize, replay, run, simulate, train
from worthsense.errors import WorthsenseError

FAILED, MISUSED, INTERRUPTED = 1, 2, 130

_EXTRA_OF = dict.fromkeys(
    ("joblib", "matplotlib", "moocore", "scipy", "sklearn"), "lab"
) | dict.fromkeys(("dask", "distributed"), "cluster")

app = App(
    name="worthsense",
    help="Recognises what you are doing, and runs each sensor only when the answer is worth it.",
    version=lambda: version("worthsense"),
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
_COMMANDS: tuple[Callable[..., None], ...] = (
    demo.demo,
    run.run,
    import_.import_,
    simulate.simulate,
    train.train,
    optimize.optimize,
    replay.replay,
)
for _order, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_order)


def main() -> None:
    # The matrices are small: BLAS threads would only spin, and cost energy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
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
