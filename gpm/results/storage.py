"""Saving and loading results, and writing any file so that a failure loses nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr

_COMPRESSED_FROM_BYTES = 4096


def save(idata: "xr.DataTree", path: str | os.PathLike[str]) -> None:
    """Write a result as compressed netCDF. If that fails, a file already at `path` stays whole."""
    from gpm.results.layout import figures_of

    figures_of(idata)
    encoding = {
        node.path: {
            name: {"zlib": True, "complevel": 1, "shuffle": False}
            for name, variable in node.data_vars.items()
            if variable.dtype.kind in "if" and variable.nbytes >= _COMPRESSED_FROM_BYTES
        }
        for node in idata.subtree
    }
    with replacing(path) as draft:
        idata.to_netcdf(draft, engine="h5netcdf", encoding=encoding)


def load(path: str | os.PathLike[str]) -> "xr.DataTree":
    """Read a saved result into memory and close the file. Nothing in the file is run."""
    import h5py
    import xarray as xr

    from gpm.results.layout import figures_of
    from gpm.results.migration import migrated

    with Path(path).expanduser().open("rb") as file:
        try:
            with h5py.File(file) as stored:
                if "gpm_format" not in stored.attrs:
                    raise ValueError(f"{path} is not a result saved by gpm")
            with xr.open_datatree(file, engine="h5netcdf") as idata:
                figures_of(idata)
                idata.load()
        except OSError as error:
            raise ValueError(f"{path} is damaged, or is not a netCDF file: {error}") from error
    return migrated(idata)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft's path to write to. The draft becomes `path` only if the block succeeds.

    The draft has the same file name. A replaced file keeps its permissions, and a symbolic link is
    written through.
    """
    target = writable(path)
    with TemporaryDirectory(prefix=".gpm-", dir=target.parent) as folder:
        draft = Path(folder) / Path(path).name
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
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
