"""A design from a formula and a data frame."""

from collections.abc import Sequence
from typing import Any

import formulaic
import numpy as np

from gpm.design.design import Design, Rows
from gpm.design.statistics import Moments, project
from gpm.design.terms import Terms


def from_formula(
    formula: str,
    data: Any,
    *,
    always: Sequence[str] = (),
    weights: Any = None,
    heredity: str = "strong",
    drop_missing: bool = False,
) -> Design:
    if isinstance(weights, str):
        weights, data = data[weights], data.drop(columns=weights)
    weights = None if weights is None else np.array(weights, dtype=float)
    left, right = formulaic.model_matrix(formula, data, context={})
    spec = right.model_spec
    parts = spec.structure[1:]
    factors = [set(part.term.factors) for part in parts]
    names = tuple(str(part.term) for part in parts)
    terms = Terms(
        names,
        tuple(right.columns[1:]),
        np.array([len(part.columns) for part in parts]),
        tuple(tuple(i for i, other in enumerate(factors) if other < own) for own in factors),
        np.array([name in always for name in names]),
    )
    X, y = right.to_numpy(float)[:, 1:], left.to_numpy(float)[:, 0]
    statistics = project(Moments.of_rows(X, y, weights).compressed(), terms)
    return Design(
        left.columns[0],
        terms,
        statistics,
        Rows(X, y, weights),
        lambda new: spec.get_model_matrix(new).to_numpy(float)[:, 1:],
    )
