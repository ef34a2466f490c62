"""The one definition of a singular model, which does not depend on the order of its columns.

A column's variance inflation factor is 1 over the share of its sum of squares that the model's
other columns leave. A model is singular if one of those factors reaches 1 / DEPENDENT.
"""

import math

import numpy as np
from scipy.linalg import solve_triangular

from gpm.basics.arrays import Floats

DEPENDENT = 1e-12
"""Inner products are rounded to 1e-16, so a smaller share keeps under four digits in them."""
NEGLIGIBLE = math.sqrt(DEPENDENT)
"""The same, as a share of a column's length."""


def is_singular(columns: Floats) -> bool:
    """For columns of length 1 or 0, one in each row, as `Statistics` holds them."""
    return count_regular(np.linalg.qr(columns.T, mode="r")) < len(columns)


def count_regular(triangle: Floats) -> int:
    """How many leading columns are not singular together, from the R of columns of length 1."""
    count = np.argmin(np.append(np.abs(triangle.diagonal()) > NEGLIGIBLE, False))
    inverse = solve_triangular(triangle[:count, :count], np.eye(count))
    with np.errstate(over="ignore"):
        inflation = np.cumsum(inverse**2, axis=1).max(axis=0, initial=0.0)
    return int(np.argmin(np.append(inflation * DEPENDENT < 1, False)))
