"""A design from arrays, in which each column is a term."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpm.design.design import Design, Rows
from gpm.design.statistics import Moments, project
from gpm.design.terms import Terms


def from_arrays(
    X: Any,
    y: Any,
    *,
    names: Sequence[str] | None = None,
    always: Sequence[str] = (),
    weights: Any = None,
    drop_missing: bool = False,
) -> Design:
    names = getattr(X, "columns", None) if names is None else names
    X, y = np.array(X, dtype=float).reshape(len(y), -1), np.array(y, dtype=float)
    p = X.shape[1]
    labels = tuple(f"x{j + 1}" for j in range(p)) if names is None else tuple(map(str, names))
    weights = None if weights is None else np.array(weights, dtype=float)
    forced = np.array([label in always for label in labels])
    terms = Terms(labels, labels, np.ones(p, dtype=np.int64), ((),) * p, forced)
    statistics = project(Moments.of_rows(X, y, weights).compressed(), terms)
    return Design(
        "y", terms, statistics, Rows(X, y, weights), lambda new: np.array(new, float).reshape(-1, p)
    )
