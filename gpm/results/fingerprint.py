"""Telling whether a result came from a given design."""

import numpy as np
import xarray as xr

from gpm.data.design import Design
from gpm.results.layout import coefficient_names, figures_of


def fingerprint(design: Design) -> float:
    """A number that changes with the data, its units and its weights, but not with rounding.

    It is a fixed, irregular sum of each column's scale, offset and correlation with the response.
    Interactions count as plain products, as they did in format 1.
    """
    statistics = (design.centring or design).statistics
    forced_scales = np.abs(np.diag(statistics.forced_factor))
    scales = np.r_[forced_scales, statistics.column_scales, statistics.response_scale]
    offsets = np.r_[
        statistics.forced_factor[0] / statistics.forced_factor[0, 0],
        statistics.columns_on_forced[0],
        statistics.response_on_forced[0],
    ]
    correlations = statistics.columns @ statistics.response
    features = np.r_[np.log(scales), np.arcsinh(offsets / scales), correlations]
    return float(features @ np.cos(np.arange(len(features)) ** 2))


def require_same_design(design: Design, idata: xr.DataTree) -> None:
    """Refuse a result that was fitted with other columns or to other data."""
    figures_of(idata)
    if tuple(coefficient_names(idata).tolist()) != design.terms.columns:
        raise ValueError("this result is from another model: its columns differ")
    if abs(idata.attrs["fingerprint"] - fingerprint(design)) > 1e-7:
        raise ValueError(
            "this result is from another model: its data, weights or forced terms differ"
        )
