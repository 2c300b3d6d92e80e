"""The state folder: its lock, its secret key, and whether it can be written."""

import fcntl
import logging
import math
import os
import time
from pathlib import Path
from typing import Self

from worthsense.errors import InputError, WorthsenseError
from worthsense.formats.atomic import replace_private

KEY_FILE = "key"
# A disk that is nearly full fails and recovers by turns.
_WARN_EVERY_S = 3600

logger = logging.getLogger(__name__)


class StateFolder:
    """Entering takes the lock, which the kernel gives back however the process ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults: dict[str, str] = {}
        self._warned_at_s, self._warned = -math.inf, False

    def __enter__(self) -> Self:
        if self.path.is_file():
            raise InputError(f"{self.path}: this is a file, and a folder is needed")
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise WorthsenseError(
                f"{self.path}: another worthsense runs on this state; stop it, or give --state"
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    def key(self) -> str:
        """The secret under which identifiers are hashed. It is made on first use."""
        path = self.path / KEY_FILE
        if not path.exists():
            replace_private(path, f"{os.urandom(32).hex()}\n".encode())
        if not (key := path.read_text("ascii", "replace").strip()):
            raise InputError(f"{path}: the key is empty; restore it, or delete it for a new one")
        return key

    def failed(self, part: str, error: Exception) -> None:
        if not self.faults and time.monotonic() - self._warned_at_s > _WARN_EVERY_S:
            self._warned_at_s, self._warned = time.monotonic(), True
            logger.warning(
                "cannot write to %s (%s); publishing goes on, and writing resumes by itself",
                *(self.path, error.__cause__ or error),
            )
        self.faults[part] = str(error)

    def worked(self, part: str) -> None:
        if self.faults.pop(part, None) and not self.faults and self._warned:
            self._warned = False
            logger.info("writing to %s again", self.path)
