"""A design from arrays, in which each column is a term."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe
from scipy.sparse import issparse

from gpm.basics.arrays import Floats
from gpm.data import assembly, limits
from gpm.data.columns import Columns, as_frame, refuse_infinite, refuse_repeated
from gpm.data.design import Design, Rows
from gpm.data.formula.factors import Labels, codes_of
from gpm.data.formula.roles import Outcomes, outcomes_of, two_labels, zeros_and_ones
from gpm.data.terms import Terms, column_names


def from_arrays(
    X: Any,
    y: Any,
    *,
    names: Sequence[str] | None = None,
    always: Sequence[str] = (),
    weights: Any = None,
    drop_missing: bool = False,
    offset: Any = None,
    trials: Any = None,
    event: Any = None,
    normal: bool | None = None,
) -> Design:
    """Columns are called `names`, or as in a data frame, or x1, x2, …. The data is copied.

    `offset`, `trials`, `event` and `normal` mean what they do for `from_formula`.
    """
    frame = _as_table(X)
    own = list(frame.columns) if _is_named(X) else [f"x{j + 1}" for j in range(frame.shape[1])]
    labels = own if names is None else [str(name) for name in names]
    if len(labels) != len(own):
        raise ValueError(f"names has {len(labels):,} entries, but X has {len(own):,} columns")
    if not labels:
        raise ValueError("X has no columns")
    refuse_repeated(labels)
    columns = Columns.of(frame.set_axis(labels, axis="columns"), labels)
    name = getattr(y, "name", None)
    response = name if name and isinstance(name, str) else "y"
    if y is None:
        raise ValueError("y must have one value for each row; got None")
    if trials is not None and event is not None:
        raise ValueError("a response has trials or an event, but not both")
    # An array has no row labels for those of a series to disagree with.
    labelled, plain = _is_named(X), trials is None and event is None
    y = assembly.row_series("y", y, columns.rows, labelled)
    targets = Columns.of(y.to_frame("y").set_axis(columns.rows), ["y"])
    given = {"weights": weights, "offset": offset, "trials": trials, "event": event}
    vectors = {
        role: assembly.row_values(role, values, columns.rows, labelled)
        for role, values in given.items()
        if values is not None
    }
    kept = columns.kept(drop_missing, (), y=np.where(targets.incomplete(), np.nan, 0), **vectors)
    columns, targets, dropped = columns.where(kept), targets.where(kept), int((~kept).sum())
    assembly.refuse_few_rows(len(columns), dropped=dropped)
    y, outcomes = _response(response, targets, plain)
    vectors = {role: values[kept] for role, values in vectors.items()}
    if weights is not None:
        weights = assembly.checked_weights(vectors.pop("weights"), columns.rows)
    offset, trials, event = map(vectors.get, ("offset", "trials", "event"))
    rows = Rows(columns.numbers(labels), y, weights, offset, trials, event, labels=columns.rows)
    refuse_infinite(rows.X, labels, columns.rows)
    for role, values in [(response, y), *vectors.items()]:
        refuse_infinite(values[:, None], [role], columns.rows)
    p, forced = len(labels), assembly.forced_flags(always, labels)
    terms = Terms(
        tuple(labels), column_names(labels), np.ones(p, dtype=np.int64), ((),) * p, forced
    )
    encode = partial(_encode, labels, own if _is_named(X) else labels)
    assembly.refuse_few_rows(len(y), int(forced.sum()), dropped)
    if normal is None:
        normal = plain and not outcomes
    statistics = assembly.checked_statistics(response, terms, assembly.moments_of(rows), normal)
    offset_name = None if offset is None else "offset"
    return Design(response, terms, statistics, rows, encode, dropped, outcomes, offset_name)


def _response(name: str, targets: Columns, plain: bool) -> tuple[Floats, Outcomes | None]:
    if plain and targets.labels:
        values = Labels(targets.series("y"), declared=targets.series("y").dtype == "category")
        outcomes = two_labels(name, values, values.counts, targets.rows)
        return codes_of(name, values.values, outcomes, targets.rows).astype(float), outcomes
    y = targets.numbers(["y"])[:, 0]
    return y, outcomes_of(None, zeros_and_ones(y), len(y)) if plain else None


def _is_named(X: Any) -> bool:
    return isinstance(X, dict) or is_into_dataframe(X)


def _as_table(X: Any) -> pd.DataFrame:
    """A frame over the same memory. A vector is one column."""
    if not _is_named(X):
        X = X if issparse(X) else np.asanyarray(X)
        if len(X.shape) not in (1, 2):
            raise ValueError(f"X must be a matrix of rows × columns; got shape {X.shape}")
        limits.refuse_oversized(X.shape[0], math.prod(X.shape[1:]))
        return pd.DataFrame(X.toarray() if issparse(X) else X, copy=False)
    frame = as_frame(X)
    limits.refuse_oversized(*frame.shape)
    return frame


def _encode(labels: list[str], own: list[str], new: Any) -> Floats:
    """Match a frame's columns by name, and an array's by position. A vector may be one row."""
    if isinstance(new, pd.Series) and len(labels) > 1:
        new = as_frame(new)
    frame = _as_table(new)
    if _is_named(new):
        names = own if set(own) <= set(frame.columns) else labels
    else:
        frame, names = frame.T if np.ndim(new) == 1 and len(labels) > 1 else frame, labels
        if frame.shape[1] != len(labels):
            raise ValueError(
                f"the new data has {frame.shape[1]:,} columns, but the model has {len(labels):,}"
            )
        frame = frame.set_axis(labels, axis="columns")
    columns = Columns.of(frame, names)
    X, incomplete = columns.numbers(names), columns.incomplete()
    refuse_infinite(X[~incomplete], names, columns.rows[~incomplete])
    X[incomplete] = np.nan
    return X
