"""The last steps of building a design, which arrays, data frames and streams share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from gpm.basics.arrays import Flags, Floats
from gpm.basics.messages import listed
from gpm.data.columns import match_name, numeric
from gpm.data.design import Rows
from gpm.data.rank import PerfectFitError, check_rank
from gpm.data.statistics import Moments, Statistics, project
from gpm.data.terms import Terms

_BLOCK_CELLS = 130_000
"""A block of rows this large stays in the processor's cache during its QR factorisation."""


def row_values(name: str, values: Any, rows: pd.Index, labelled: bool = True) -> Floats:
    """A new array of one number for each of `rows`."""
    return numeric(row_series(name, values, rows, labelled), name, rows).copy()


def row_series(name: str, values: Any, rows: pd.Index, labelled: bool = True) -> pd.Series:
    """One value for each of `rows`, which a series must not have reordered."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Categorical):
        values = pd.Series(values)
    elif not isinstance(values, pd.Series):
        values = np.asanyarray(values)
        if values.ndim == 0 or values.size != len(values):
            raise ValueError(f"{name} must have one value for each row; got shape {values.shape}")
        values = pd.Series(values.ravel())
    elif labelled and not values.index.equals(rows) and set(values.index) == set(rows):
        raise ValueError(
            f"{name} has the data's row labels in another order. "
            "Reorder it, or pass its values as an array to match rows by position"
        )
    if len(values) != len(rows):
        raise ValueError(f"{name} has {len(values):,} values, but the data has {len(rows):,} rows")
    return values


def checked_weights(weights: Floats, rows: pd.Index) -> Floats:
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights > 0)))
    if len(bad):
        row, weight = rows[bad[0]], weights[bad[0]]
        cure = ". Leave out the rows that count for nothing" if weight == 0 else ""
        raise ValueError(f"weights must be positive and finite; row {row} has {weight:g}{cure}")
    return weights


def forced_flags(always: Sequence[str], names: Sequence[str], role: str = "always") -> Flags:
    wanted = {always} if isinstance(always, str) else set(map(str, always))
    known = dict.fromkeys(names)
    wanted = {match_name(name, known) for name in wanted}
    if unknown := sorted(wanted.difference(names)):
        raise ValueError(f"{role} names {listed(unknown)}, but the terms are {listed(names)}")
    return np.array([name in wanted for name in names], dtype=bool)


def refuse_few_rows(n: int, forced_columns: int = 0, dropped: int = 0) -> None:
    """A model needs a row for the intercept, each forced column, one candidate and the noise."""
    if n < (least := forced_columns + 3):
        after = f" after dropping {dropped:,} with missing values" if dropped else ""
        raise ValueError(
            f"too few rows: at least {least:,} are needed, and the data has {n:,}{after}"
        )


def refuse_overflow(moments: Moments) -> None:
    if not (np.isfinite(moments.total_weight) and np.isfinite(moments.root).all()):
        raise ValueError(
            "some values or weights are so large that their sums overflow. Rescale them"
        )


def moments_of(rows: Rows) -> Moments:
    """Compressed moments, taken a block of rows at a time."""
    X, weights = rows.X, rows.weights
    y = rows.less_offset()
    step = max(_BLOCK_CELLS // (X.shape[1] + 1), 8 * X.shape[1])
    blocks = (slice(start, start + step) for start in range(0, len(y), step))
    each = (
        Moments.of_rows(X[at], y[at], None if weights is None else weights[at]) for at in blocks
    )
    with np.errstate(over="ignore", invalid="ignore"):
        return reduce(Moments.merged, each).compressed()


def checked_statistics(response: str, terms: Terms, moments: Moments, normal: bool) -> Statistics:
    """Check that the regression can be fitted. This uses up `moments`.

    A constant or perfectly fitted response is a fault only if it is to be `normal`.
    """
    refuse_overflow(moments)
    if normal and not moments.root[-1].any() and not moments.absorbed:
        raise PerfectFitError(
            f"the response {response!r} is constant: every row has {moments.means[-1]:g}"
        )
    statistics = project(moments, terms, overwrite=True)
    if normal and not statistics.response.any():
        raise PerfectFitError("the intercept and the forced terms leave nothing of the response")
    return replace(statistics, dependent=check_rank(statistics, terms, normal))
