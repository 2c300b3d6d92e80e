"""Where the jobs of a training run: on all cores, or on a Dask cluster."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from joblib import Parallel, parallel_config

from worthsense.errors import InputError
from worthsense.progress import Progress, quietly

CONNECT_TIMEOUT_S = 10.0


@dataclass(frozen=True)
class Workers:
    progress: Progress = quietly
    backend: str = "loky"

    def run(self, jobs: Iterable[Any], what: str, total: int) -> list[Any]:
        """The results of joblib's `delayed` jobs, in their order."""
        with parallel_config(self.backend, n_jobs=-1):
            return list(self.progress(Parallel(return_as="generator")(jobs), what, total))


@contextmanager
def on_cluster(address: str, progress: Progress = quietly) -> Iterator[Workers]:
    from distributed import Client

    try:
        client: Any = Client(address, timeout=CONNECT_TIMEOUT_S)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there: {error}") from error
    with client:
        if not client.nthreads():
            raise InputError(f"{address}: the Dask cluster has no workers")
        try:
            client.submit(_is_installed).result()
        except Exception as error:
            raise InputError(
                f"{address}: the scheduler and its workers need worthsense with the 'cluster' "
                f"extra: {error}"
            ) from error
        yield Workers(progress, "dask")


def _is_installed() -> None:
    """A worker can load this only if it has the package."""
