"""Bringing a result of an earlier format up to date."""

import xarray as xr

from gpm.families.gaussian.offsets import OFFSET
from gpm.results.layout import CENTRED, FLAG, FORMAT_VERSION, OFFSETS, offset_of, offsets_group


def migrated(idata: xr.DataTree) -> xr.DataTree:
    """The result in today's format. The argument is not changed."""
    if idata.attrs["gpm_format"] == FORMAT_VERSION:
        return idata
    groups = {node.path: _renamed(node.to_dataset(inherit=False)) for node in idata.subtree}
    groups["/"] = groups["/"].assign_attrs(gpm_format=FORMAT_VERSION, family="gaussian")
    posterior = groups["/posterior"]
    if any(":" in term for term in posterior["term"].values):
        posterior[CENTRED] = xr.zeros_like(posterior["intercept"], dtype=FLAG)
    if "gamma" in posterior:
        posterior["gamma"] = posterior["gamma"].astype(FLAG)
    if (offsets := offset_of(idata)) is not None:
        groups["/posterior"] = posterior.drop_vars(OFFSET)
        groups[OFFSETS] = offsets_group(offsets, posterior)
    return xr.DataTree.from_dict(groups)


def _renamed(group: xr.Dataset) -> xr.Dataset:
    """Format 1 said "column", and left "coefficient" free for a user's own PyMC model."""
    if "column" not in group.dims:
        return group
    if "coefficient" in group.dims or "coefficient" in group.variables:
        group = group.rename(coefficient="own_coefficient")
    return group.rename(column="coefficient")
