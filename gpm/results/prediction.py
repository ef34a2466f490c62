"""Predictions for new rows. One result always gives the same predictions."""

from typing import Any

import numpy as np
import pandas as pd

from gpm.basics import validate
from gpm.basics.arrays import Floats
from gpm.data.assembly import checked_weights, row_values
from gpm.data.design import NewRows
from gpm.families.base import Family
from gpm.families.counts import LOG_LARGEST_COUNT
from gpm.results.regressions import Regressions

_LARGEST_LOG = 300.0
"""Of a mean, whose square must still be a float."""
_WIDE = np.log(1_000)
"""Draws of a log mean that reach this far above their centre may leave its average to a few."""


def predict(
    family: Family,
    regressions: Regressions,
    new: NewRows,
    new_data: Any,
    *,
    prob: float,
    interval: str | None,
    weights: Any,
) -> pd.DataFrame:
    """See `Model.predict`. A PyMC model's own offset, such as random effects, is zero here."""
    tail = (1 - validate.number("prob", prob, above=0, below=1)) / 2
    interval = family.usual_interval if interval is None else interval
    validate.choice("interval", interval, ("observation", "mean"))
    index = new_data.index if isinstance(new_data, pd.DataFrame) else pd.RangeIndex(len(new.X))
    known, sizes = np.isfinite(new.X).all(axis=1), _sizes(family, new, weights, new_data, index)
    if interval == "observation":
        family.require_distribution("an interval for an observation")
        if sizes is None:
            raise ValueError("an interval for an observation needs the new rows' numbers of trials")
        known &= sizes > 0
    table = np.full((len(new.X), 4), np.nan)
    for block in regressions.blocks(new.X):
        if len(rows := block.start + np.flatnonzero(known[block])):
            eta = regressions.predictors(new.X[rows], new.offset[rows], new.groups[rows])
            if family.link == "log":
                _refuse_far_rows(family, eta, index[rows])
            if interval == "mean" or sizes is None:
                table[rows] = describe(family.mean(eta), tail)
            else:
                table[rows] = family.forecast(eta, regressions.shapes, sizes[rows], tail)
    return pd.DataFrame(table, index=index, columns=["mean", "sd", "lower", "upper"])


def _refuse_far_rows(family: Family, eta: Floats, labels: pd.Index) -> None:
    """Refuse a row whose mean e^η overflows, or is set by a few draws and so by the seed."""
    top = eta.max(axis=1)
    far = top > LOG_LARGEST_COUNT if family.discrete else np.abs(eta).max(axis=1) > _LARGEST_LOG
    # Under separation, even a fitted row's relative hazard has so long a tail.
    if family.name != "cox":
        wide = ~far & (top - eta.mean(axis=1) > _WIDE)
        means = family.mean(eta[wide])
        far[wide] = means.mean(axis=1) > np.quantile(means, 0.95, axis=1)
    if far.any():
        low, high = np.quantile(eta[far.argmax()], [0, 1]) / np.log(10)
        raise ValueError(
            f"row {labels[far.argmax()]} is too far from the fitted rows to predict: the "
            f"draws of its mean run from 1e{low:.0f} to 1e{high:.0f}. Check its values and their "
            "units, or leave it out"
        )


def describe(draws: Floats, tail: float) -> Floats:
    """The mean, sd and central interval of each row of (row, draw), which this overwrites."""
    from gpm.results.kernels.ranks import rank_intervals

    mean = draws.mean(axis=1)
    draws -= mean[:, None]
    sd, bounds = np.sqrt(np.vecdot(draws, draws) / draws.shape[1]), np.empty((2, len(draws)))
    rank_intervals(draws, sd, tail, bounds)
    return np.column_stack([mean, sd, *(mean + bounds)])


def _sizes(
    family: Family, new: NewRows, weights: Any, new_data: Any, index: pd.Index
) -> Floats | None:
    """The new rows' precisions or numbers of trials, if they are known."""
    if not family.weights_count_rows:
        return _weights(weights, new_data, index)
    if weights is not None:
        raise ValueError(f"under family {family.name!r} weights count rows, and new rows have none")
    if new.trials is None:
        return None if family.has_trials else np.ones(len(index))
    if np.any((new.trials < 0) | (new.trials % 1 > 0)):
        raise ValueError("the new rows' trials must be whole numbers of at least 0")
    return new.trials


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
