"""The posterior predictive and the pointwise log likelihood of the rows that were fitted."""

import numpy as np
import xarray as xr

from gpm.data.design import Design, Rows
from gpm.families.base import Family
from gpm.results.fingerprint import require_same_design, require_same_order
from gpm.results.layout import offset_of
from gpm.results.regressions import Regressions

MOST_CELLS = 100_000_000
"""The limit on chains × draws × rows. Each takes sixteen bytes."""


def add_predictive(
    family: Family, design: Design, idata: xr.DataTree, rng: np.random.Generator
) -> xr.DataTree:
    """Add "y" to the groups posterior_predictive and log_likelihood, as ArviZ expects them."""
    family.require_distribution("a posterior predictive, or the pointwise likelihood for LOO")
    rows = kept_rows(design)
    require_same_design(design, idata)
    require_same_order(rows, idata)
    steps = idata["posterior/g"]
    refuse_oversized(steps.size, len(rows.y))
    regressions, sizes = Regressions.of_result(family, idata), family.sizes(rows)[:, None]
    replicates, log_likelihood = np.empty((2, steps.size, len(rows.y)))
    effects = regressions.in_groups(rows).effects
    by_group = effects.draw(rng) if effects else None
    for block in regressions.blocks(rows.X):
        eta = regressions.predictors(
            rows.X[block], None if rows.offset is None else rows.offset[block]
        )
        if by_group is not None and rows.groups is not None:
            eta += by_group[rows.groups[block]]
        if (offsets := offset_of(idata)) is not None:
            eta += offsets[..., block].reshape(steps.size, -1).T
        given = eta, regressions.shapes, sizes[block]
        replicates[:, block] = family.simulate(*given, rng).T
        log_likelihood[:, block] = family.log_density(rows.y[block, None], *given).T
    if family.weights_count_rows and rows.weights is not None:
        log_likelihood *= rows.weights
    if family.discrete:
        replicates = replicates.astype(np.int64)
    coords = {**steps.coords, "row": idata["observed_data/row"].to_numpy()}
    for group, values in ("posterior_predictive", replicates), ("log_likelihood", log_likelihood):
        variable = (*steps.dims, "row"), values.reshape(*steps.shape, -1)
        idata[group] = xr.DataTree(xr.Dataset({"y": variable}, coords))
    return idata


def kept_rows(design: Design) -> Rows:
    if design.rows is None:
        advice = "" if design.summary else ". Use model.predict on rows that fit in memory"
        raise ValueError(
            f"predictive checks need rows, and this data {design.without_rows}{advice}"
        )
    return design.rows


def refuse_oversized(draws: int, rows: int) -> None:
    if draws * rows > MOST_CELLS:
        raise ValueError(
            f"{draws:,} draws × {rows:,} rows is over the limit of {MOST_CELLS:,} predictive "
            f"values. Keep at most {MOST_CELLS // rows:,} draws in all chains together, with "
            "idata.isel(draw=slice(n), missing_dims='ignore')"
        )
