"""Writing any file so that a failure loses nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft's path to write to. The draft becomes `path` only if the block succeeds.

    The draft has the same file name. A replaced file keeps its permissions, and a symbolic link is
    written through.
    """
    target = writable(path)
    with TemporaryDirectory(prefix=".gpm-", dir=target.parent) as folder:
        draft = Path(folder) / Path(path).name
        try:
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        except OSError as error:
            # A full disk's error names no file.
            if error.errno is not None and error.filename is None:
                error.filename = os.fspath(path)
            raise
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def writable(path: str | os.PathLike[str]) -> Path:
    """The file that `path` stands for, or an error that says why it cannot be written."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {target.parent}")
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it is a folder or a device")
    for place in (target, target.parent):
        if place.exists() and not os.access(place, os.W_OK):
            raise ValueError(f"cannot write {path}: {place} is read-only")
    return target
