"""Saving and loading results, and writing any file so that a failure loses nothing."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from gpm.basics.files import replacing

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
