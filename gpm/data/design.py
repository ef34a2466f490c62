"""A validated regression, as every method receives it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpm.basics.arrays import Floats
from gpm.data.statistics import Statistics
from gpm.data.terms import Terms


@dataclass(frozen=True, eq=False)
class Rows:
    """The observations in the data's units."""

    X: Floats
    """(n, all columns) in design order, the forced ones included, without the intercept."""
    y: Floats
    weights: Floats | None
    """Relative precisions: row i has the variance σ²/w_i."""


@dataclass(frozen=True, eq=False)
class Design:
    response: str
    terms: Terms
    statistics: Statistics
    rows: Rows | None
    """None when the data was streamed."""
    encode: Callable[[Any], Floats]
    """From new data to a matrix like `rows.X`. A row with a missing value comes back as NaN."""
    dropped_rows: int = 0
