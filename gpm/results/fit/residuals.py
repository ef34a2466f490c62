"""Quantile residuals (Dunn and Smyth), which are standard normal under any family that holds.

A count, or a censored time, fixes only a range of quantiles. One is drawn from it, always the same.
"""

import numpy as np
import pandas as pd
import xarray as xr

from gpm.basics.arrays import Floats, Ints
from gpm.data.design import Rows
from gpm.families.base import Family
from gpm.families.cox.risk_sets import RiskSets, arranged, events_of
from gpm.families.gaussian.family import Gaussian
from gpm.families.gaussian.residuals import normal_scores
from gpm.results.coefficients.stored import averaged_means
from gpm.results.fingerprint import require_same_design, require_same_order
from gpm.results.layout import offset_of
from gpm.results.predictive import kept_rows
from gpm.results.regressions import as_fitted
from gpm.specification import Specification


def all_residuals(model: Specification, idata: xr.DataTree) -> pd.DataFrame:
    design = as_fitted(model, idata).design
    require_same_design(design, idata)
    rows = kept_rows(design)
    if (offsets := offset_of(idata)) is not None:
        require_same_order(rows, idata)
        rows = rows.plus_offset(offsets.mean(axis=(0, 1)))
    return residuals_of(model.family, rows, idata, np.arange(len(rows.y)))


def residuals_of(family: Family, rows: Rows, idata: xr.DataTree, at: Ints) -> pd.DataFrame:
    """For the rows `at` these places, at the coefficients' posterior means."""
    means = averaged_means(idata)
    index = pd.Index(at) if rows.labels is None else rows.labels[at].to_flat_index()
    uniform, own = np.random.default_rng(0).random(len(at)), rows.taken(at)
    eta, y, sizes = _predictor(own, idata, means), own.y, family.sizes(own)
    shapes = {name: np.median(idata["posterior"][name].values) for name in family.shape_names}
    if not family.has_intercept:
        eta -= (middle := np.average(_predictor(rows, idata, means), weights=rows.weights))
        residual = _of_survival(rows, own, eta, np.append(-middle, means[1:]), idata, uniform)
    elif isinstance(family, Gaussian):
        residual = (y - eta) * np.sqrt(sizes) / shapes["sigma"]
    else:
        distribution = family.distribution(eta, shapes, sizes)
        mass = distribution.pmf(y) if family.discrete else 0
        below = distribution.cdf(y - family.discrete) + uniform * mass
        residual = normal_scores(below, distribution.sf(y) + (1 - uniform) * mass)
    observed = y / np.maximum(sizes, 1) if family.has_trials else y
    columns = {"observed": observed, "fitted": family.mean(eta), "residual": residual}
    return pd.DataFrame(columns, index.rename("row"))


def _predictor(rows: Rows, idata: xr.DataTree, means: Floats) -> Floats:
    eta = means[0] + rows.X @ means[1:] + (0 if rows.offset is None else rows.offset)
    return eta if rows.groups is None else eta + idata["groups/mean"].to_numpy()[rows.groups]


def _of_survival(
    rows: Rows, own: Rows, eta: Floats, means: Floats, idata: xr.DataTree, uniform: Floats
) -> Floats:
    """By Breslow's hazard. A high residual is a long survival."""
    sets = RiskSets.of(arranged(rows))
    fitted = _predictor(sets.rows, idata, means)
    steps = sets.by_tie(sets.weights / sets.sums(sets.risks(fitted)))
    hazard, risk = np.append(0, np.cumsum(steps[::-1])), np.exp(eta - fitted.max())
    before, after = (
        np.exp(-hazard[np.searchsorted(sets.times[::-1], own.y, side)] * risk)
        for side in ("left", "right")
    )
    survival = np.where(events_of(own) == 1, after + uniform * (before - after), uniform * after)
    return normal_scores(1 - survival, survival)
