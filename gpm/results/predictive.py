"""The posterior predictive and the pointwise log likelihood of the rows that were fitted."""

import math

import numpy as np
import xarray as xr

from gpm.data.design import Design, Rows
from gpm.families.gaussian.offsets import OFFSET
from gpm.results.fingerprint import require_same_design
from gpm.results.prediction import Regressions

MOST_CELLS = 100_000_000
"""The limit on chains × draws × rows. Each takes sixteen bytes."""


def add_predictive(design: Design, idata: xr.DataTree, rng: np.random.Generator) -> xr.DataTree:
    """Add "y" to the groups posterior_predictive and log_likelihood, as ArviZ expects them."""
    rows = kept_rows(design)
    require_same_design(design, idata)
    if not np.allclose(idata["observed_data/y"], rows.y, rtol=1e-12, atol=0):
        raise ValueError("this result is from another model: its rows are in another order")
    steps = idata["posterior/sigma"]
    _refuse_oversized(steps.size, len(rows.y))
    regressions = Regressions.of_result(idata)
    root_weights = np.ones(len(rows.y)) if rows.weights is None else np.sqrt(rows.weights)
    replicates, log_likelihood = np.empty((2, steps.size, len(rows.y)))
    for block in regressions.blocks(rows.X):
        means = regressions.means(rows.X[block])
        if OFFSET in idata["posterior"]:
            means += idata["posterior"][OFFSET].to_numpy()[..., block].reshape(steps.size, -1).T
        scales = regressions.sigma / root_weights[block, None]
        replicates[:, block] = (means + scales * rng.standard_normal(means.shape)).T
        z = (rows.y[block, None] - means) / scales
        log_likelihood[:, block] = (-(z**2 + math.log(2 * math.pi)) / 2 - np.log(scales)).T
    coords = {**steps.coords, "row": idata["observed_data/row"].to_numpy()}
    for group, values in ("posterior_predictive", replicates), ("log_likelihood", log_likelihood):
        variable = (*steps.dims, "row"), values.reshape(*steps.shape, -1)
        idata[group] = xr.DataTree(xr.Dataset({"y": variable}, coords))
    return idata


def kept_rows(design: Design) -> Rows:
    if design.rows is None:
        raise ValueError(
            "predictive checks need the data's rows, and this model's were streamed and not kept. "
            "Use model.predict on rows that fit in memory"
        )
    return design.rows


def _refuse_oversized(draws: int, rows: int) -> None:
    if draws * rows > MOST_CELLS:
        raise ValueError(
            f"{draws:,} draws × {rows:,} rows is over the limit of {MOST_CELLS:,} predictive "
            f"values. Keep at most {MOST_CELLS // rows:,} draws in all chains together, with "
            "idata.isel(draw=slice(n), missing_dims='ignore')"
        )
