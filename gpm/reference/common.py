"""What the reference's families share."""

from typing import Any, NamedTuple

import numpy as np

from gpm.basics.arrays import Floats
from gpm.data.singular import DEPENDENT


class Conditional(NamedTuple):
    """Posterior moments given one model, of the intercept and then all columns."""

    mean: Floats
    covariance: Floats
    noise_variance: float
    """The mean of σ², or NaN in a family without it."""


class Scored(NamedTuple):
    log_marginal: float
    conditional: Conditional


def rows_of(model: Any) -> Any:
    if model.design.rows is None:
        raise ValueError(f"the reference needs rows, and this data {model.design.without_rows}")
    return model.design.rows


def is_singular(added: Floats, k0: int) -> bool:
    """Whether the forced columns, or given those the others, leave next to nothing of a column."""
    centred, free = (added[1:] ** 2).sum(axis=0), (added[k0:] ** 2).sum(axis=0)
    if np.any(free <= DEPENDENT * centred):
        return True
    _, values, directions = np.linalg.svd(added[k0:] / np.sqrt(free), full_matrices=False)
    inflation = ((directions.T / np.maximum(values, np.finfo(float).eps)) ** 2).sum(axis=1)
    return bool(np.any(inflation * DEPENDENT >= 1))
