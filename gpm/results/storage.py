"""Saving and loading results."""

import io
import os
from pathlib import Path

import xarray as xr

from gpm.basics.files import replacing
from gpm.results import seal
from gpm.results.consistency import require_consistent
from gpm.results.layout import FORMAT_VERSION, figures_of
from gpm.results.migration import migrated

_COMPRESSED_FROM_BYTES = 4096


def save(idata: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Write a result as compressed netCDF, with a checksum.

    If that fails, a file already at `path` stays whole.
    """
    figures_of(idata)
    encoding = {
        node.path: {
            name: {"zlib": True, "complevel": 1, "shuffle": False}
            for name, variable in node.data_vars.items()
            if variable.dtype.kind in "if" and variable.nbytes >= _COMPRESSED_FROM_BYTES
        }
        for node in idata.subtree
    }
    with replacing(path) as draft, draft.open("wb") as file:
        # HDF5 crashes the process when a write fails, so it gets only memory to write to.
        content = idata.to_netcdf(None, engine="h5netcdf", encoding=encoding)
        file.write(content)
        file.write(seal.seal_of(content))


def load(path: str | os.PathLike[str]) -> xr.DataTree:
    """Read a saved result of any format into memory. Nothing in the file is run."""
    with Path(path).expanduser().open("rb") as file:
        if file.read(len(seal.SIGNATURE)) != seal.SIGNATURE:
            raise ValueError(f"{path} is damaged, or is not a netCDF-4 file")
        file.seek(0)
        content = file.read()
    sealed = seal.is_sealed(content)
    if not (seal.matches_seal(content) if sealed else seal.heaps_are_whole(content)):
        raise ValueError(f"{path} is damaged: it has changed since it was saved")
    try:
        idata = _parsed(content)
        if idata is not None and not sealed and idata.attrs["gpm_format"] <= FORMAT_VERSION:
            require_consistent(migrated(idata))
    except MemoryError:
        raise
    except Exception as error:  # HDF5, h5py and xarray each fail in their own ways
        raise ValueError(f"{path} is damaged: {error}") from error
    if idata is None:
        raise ValueError(f"{path} is not a result saved by gpm")
    figures_of(idata)
    return migrated(idata)


def _parsed(content: bytes) -> xr.DataTree | None:
    """None if the file holds something other than a result."""
    import h5py

    with h5py.File(io.BytesIO(content)) as stored:
        if "gpm_format" not in stored.attrs:
            return None
    with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as idata:
        return idata.load()
