"""Predictions for new rows. One result always gives the same predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import csr_array
from scipy.special import ndtri

from gpm.basics import validate
from gpm.basics.arrays import Floats, Indicators
from gpm.data.assembly import checked_weights, row_values
from gpm.data.design import Design
from gpm.families.gaussian.draws import draw_parameters
from gpm.families.gaussian.offsets import OFFSET
from gpm.problem import Problem
from gpm.results.fingerprint import require_same_design
from gpm.results.kernels.mixture import solve_intervals
from gpm.results.kernels.ranks import rank_intervals
from gpm.results.layout import figures_of

_BLOCK_CELLS = 250_000
_SINGLE_MODEL_DRAWS = 4_000
_DRAWN_CELLS = 10_000_000
_SPARSE_BELOW = 0.05


@dataclass(frozen=True, eq=False)
class Regressions:
    """One regression line and noise level for each draw."""

    columns: np.ndarray | slice
    """The columns of the design that `slopes` refers to."""
    slopes: Any
    """(draws, columns), dense or sparse."""
    intercept: Floats
    sigma: Floats

    @classmethod
    def of_result(cls, idata: xr.DataTree) -> "Regressions":
        beta, intercept, sigma = (
            idata["posterior"][name].to_numpy() for name in ("beta", "intercept", "sigma")
        )
        slopes = beta.reshape(sigma.size, -1)
        sparse = np.count_nonzero(idata["posterior/gamma"].to_numpy()) < _SPARSE_BELOW * slopes.size
        if sparse:
            draws, columns = np.divmod(np.flatnonzero(slopes != 0), slopes.shape[1])
            slopes = csr_array((slopes[draws, columns], (draws, columns)), shape=slopes.shape)
        return cls(slice(None), slopes, intercept.ravel(), sigma.ravel())

    def means(self, X: Floats) -> Floats:
        """The expected response, as (rows, draws)."""
        means = np.ascontiguousarray(X[:, self.columns] @ self.slopes.T)
        means += self.intercept
        return means

    def blocks(self, X: Floats) -> list[slice]:
        """Runs of rows short enough for their means to stay in the processor's cache."""
        step = max(_BLOCK_CELLS // max(len(self.sigma), X.shape[1]), 32)
        return [slice(start, start + step) for start in range(0, len(X), step)]


def predict(
    design: Design,
    problem: Problem,
    idata: xr.DataTree,
    new_data: Any,
    *,
    prob: float,
    estimator: str,
    interval: str,
    weights: Any,
) -> pd.DataFrame:
    """See `Model.predict`. A result's offset, such as random effects, is zero in new rows."""
    tail = (1 - validate.number("prob", prob, above=0, below=1)) / 2
    validate.choice("estimator", estimator, ("average", "best", "median"))
    validate.choice("interval", interval, ("observation", "mean"))
    require_same_design(design, idata)
    if idata.attrs["prior"] != repr(problem.prior):
        raise ValueError(f"this result is from another model: its prior is {idata.attrs['prior']}")
    X = design.encode(new_data)
    index = new_data.index if isinstance(new_data, pd.DataFrame) else pd.RangeIndex(len(X))
    precisions = _weights(weights, new_data, index)
    regressions = _regressions(problem, idata, estimator)
    table = np.full((len(X), 4), np.nan)
    for block in regressions.blocks(X):
        known = np.isfinite(X[block]).all(axis=1)
        if interval == "mean":
            table[block][known] = _for_mean(regressions, X[block][known], tail)
        else:
            known &= ~np.isnan(precisions[block])
            rows, own = X[block][known], precisions[block][known]
            table[block][known] = _for_observation(regressions, rows, own, tail)
    return pd.DataFrame(table, index=index, columns=["mean", "sd", "lower", "upper"])


def _for_mean(regressions: Regressions, X: Floats, tail: float) -> Floats:
    mean, variance, deviations = _moments(regressions, X)
    sd, bounds = np.sqrt(variance), np.empty((2, len(X)))
    rank_intervals(deviations, sd, tail, bounds)
    return np.column_stack([mean, sd, *(mean + bounds)])


def _for_observation(regressions: Regressions, X: Floats, weights: Floats, tail: float) -> Floats:
    """The noise is integrated, not simulated: a row's distribution is a mixture of normals."""
    mean, variance, deviations = _moments(regressions, X)
    sd = np.sqrt(variance + np.mean(regressions.sigma**2) / weights)
    bounds = np.outer([1, -1], ndtri(tail) * sd)
    solve_intervals(deviations, regressions.sigma.copy(), np.sqrt(weights), sd, tail, bounds)
    return np.column_stack([mean, sd, *(mean + bounds)])


def _moments(regressions: Regressions, X: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean and variance of each row's expected response, and its draws less that mean."""
    deviations = regressions.means(X)
    mean = deviations.mean(axis=1)
    deviations -= mean[:, None]
    return mean, np.vecdot(deviations, deviations) / deviations.shape[1], deviations


def _regressions(problem: Problem, idata: xr.DataTree, estimator: str) -> Regressions:
    if estimator == "average":
        return Regressions.of_result(idata)
    if OFFSET in idata["posterior"]:
        raise ValueError(f"a result with an offset predicts by 'average' only; got {estimator!r}")
    figures = figures_of(idata)
    gamma = figures["top_gamma"][0] if estimator == "best" else figures["median_gamma"]
    return _single_model(problem, gamma.values.astype(np.int8))


def _single_model(problem: Problem, gamma: Indicators) -> Regressions:
    """Fresh draws for one model, given over all terms, moved so as to have the exact mean."""
    terms, rng = problem.terms, np.random.default_rng(0)
    columns, chosen = np.flatnonzero(gamma[terms.term_of_column]), gamma[~terms.forced]
    batches = 1 + _SINGLE_MODEL_DRAWS * len(terms.columns) // _DRAWN_CELLS
    models = np.tile(chosen, (1, -(-_SINGLE_MODEL_DRAWS // batches), 1))
    parts = []
    for _ in range(batches):
        draws = draw_parameters(problem, models, rng)
        parts.append((draws.beta[0][:, columns], draws.intercept[0], draws.sigma[0], draws.g[0]))
    slopes, intercept, sigma, g = map(np.concatenate, zip(*parts, strict=True))
    exact_intercept, exact = _shrunk_fit(problem, chosen, 1 - np.mean(1 / (1 + g)))
    slopes += exact[columns] - slopes.mean(axis=0)
    return Regressions(columns, slopes, intercept + (exact_intercept - intercept.mean()), sigma)


def _shrunk_fit(problem: Problem, chosen: Indicators, shrinkage: float) -> tuple[float, Floats]:
    """The intercept and all slopes by least squares, with those of the chosen terms shrunk."""
    statistics, forced = problem.statistics, problem.terms.forced_columns
    columns = np.repeat(chosen != 0, statistics.widths)
    slopes = shrinkage * np.linalg.lstsq(statistics.columns[columns].T, statistics.response)[0]
    slopes *= statistics.response_scale / statistics.column_scales[columns]
    on_forced = statistics.response_on_forced - statistics.columns_on_forced[:, columns] @ slopes
    beta = np.zeros(len(forced))
    beta[forced], beta[np.flatnonzero(~forced)[columns]] = on_forced[1:], slopes
    return on_forced[0], beta


def _weights(weights: Any, new_data: Any, rows: pd.Index) -> Floats:
    """The new rows' precisions, from one number, a number a row, or a column's name."""
    if isinstance(weights, str):
        if weights not in getattr(new_data, "columns", ()):
            raise ValueError(f"the new data has no column {weights!r} to take the weights from")
        weights = new_data[weights]
    if weights is None or np.isscalar(weights):
        same = 1.0 if weights is None else validate.number("weights", weights, above=0)
        return np.full(len(rows), same)
    values = row_values("weights", weights, rows, isinstance(new_data, pd.DataFrame))
    known = ~np.isnan(values)
    checked_weights(values[known], rows[known])
    return values
