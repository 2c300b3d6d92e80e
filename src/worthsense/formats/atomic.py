"""Writing that leaves either the whole result or nothing."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from worthsense.errors import InputError


@contextmanager
def staged(folder: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` only if the block ends well."""
    # The nearest folder that exists is on the same file system, so a rename is atomic.
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest}: this is a file, and a folder is needed")
    with tempfile.TemporaryDirectory(dir=nearest, prefix=".worthsense-") as scratch:
        yield Path(scratch)
        moves = [(path, folder / path.name) for path in sorted(Path(scratch).iterdir())]
        for path, target in moves:
            if target.exists() and not (overwrite and target.is_file()):
                raise InputError(f"{target}: exists already, and is not overwritten")
            with path.open("rb+") as written:
                os.fsync(written.fileno())
        folder.mkdir(parents=True, exist_ok=True)
        for path, target in moves:
            path.replace(target)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """A scratch file that replaces `path` only if the block ends well."""
    with staged(path.parent) as scratch:
        yield scratch / path.name


def replace_private(path: Path, content: bytes) -> None:
    """For a file with one writer, which only its owner may read. A kill leaves no litter behind."""
    draft = path.with_name(f"{path.name}.new")
    with open(draft, "wb", opener=open_private) as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(path)


def open_private(path: str, flags: int) -> int:
    """An opener for `open`."""
    return os.open(path, flags, 0o600)
