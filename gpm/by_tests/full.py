"""The full model, reduced to a triangle, and least squares within it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from gpm.basics.arrays import Flags, Floats
from gpm.basics.messages import listed
from gpm.data.design import Design
from gpm.data.terms import INTERCEPT

ROUNDING = 1e-13
"""What is left of a vector is rounding error if it is shorter than this share of its length."""
COLLINEAR = 1e-9
"""The same for a centred column given all others. Beyond it, fits keep under seven digits."""


@dataclass(frozen=True, eq=False)
class Estimates:
    """A least-squares fit. Its standard errors take no account of the selection."""

    coefficients: pd.DataFrame
    """A row for each column that the model uses: `estimate` and `se`, in the data's units."""
    sigma: float
    r2: float
    """Against the model with the intercept alone."""
    degrees_of_freedom: int


@dataclass(frozen=True, eq=False)
class FullModel:
    """With the weighted design X = QT: the triangle T and Q'y. The intercept's column is first.

    The response is in units of `scale`, so that its squares neither overflow nor vanish.
    """

    response_name: str
    n: int
    columns: tuple[str, ...]
    triangle: Floats
    response: Floats
    rss: float
    null_rss: float
    """Of the intercept alone."""
    scale: float
    dropped_rows: int

    @classmethod
    def of_design(cls, design: Design) -> "FullModel":
        """The columns come in the order intercept, forced terms, candidates."""
        statistics, terms = design.statistics, design.terms
        forced = [name for name, on in zip(terms.columns, terms.forced_columns, strict=True) if on]
        columns = (INTERCEPT, *forced, *terms.candidate_columns)
        refuse_few_rows(statistics.n, len(columns))
        free = np.linalg.qr(np.vstack([statistics.columns, statistics.response]).T, mode="r")
        free[:, :-1] *= statistics.column_scales
        slopes = np.column_stack(
            [
                statistics.columns_on_forced,
                statistics.response_on_forced / statistics.response_scale,
            ]
        )
        top = np.hstack([statistics.forced_factor, statistics.forced_factor @ slopes])
        whole = np.vstack([top, np.pad(free, ((0, 0), (statistics.k0, 0)))])
        refuse_dependent(whole[:-1, :-1], columns)
        return cls.of_triangle(design, columns, whole, statistics.response_scale)

    @classmethod
    def of_triangle(
        cls, design: Design, columns: tuple[str, ...], whole: Floats, scale: float
    ) -> "FullModel":
        """From the triangle of [X, y/scale]."""
        return cls(
            response_name=design.response,
            n=design.statistics.n,
            columns=columns,
            triangle=whole[:-1, :-1],
            response=whole[:-1, -1],
            rss=float(whole[-1, -1] ** 2),
            null_rss=float(whole[1:, -1] @ whole[1:, -1]),
            scale=scale,
            dropped_rows=design.dropped_rows,
        )

    @property
    def k(self) -> int:
        return len(self.columns)

    def refuse_perfect_fit(self) -> None:
        if math.sqrt(self.rss) <= ROUNDING * math.hypot(*self.response) / 10:
            raise ValueError(
                f"the full model fits {self.response_name!r} perfectly, "
                "which leaves no error variance to test against"
            )

    def criteria(self, parameters: np.ndarray, excess: Floats) -> dict[str, Floats]:
        """n log(S/n) plus l times log n, 2 log log n or 2."""
        with np.errstate(divide="ignore"):
            misfit = self.n * (np.log((self.rss + excess) / self.n) + 2 * math.log(self.scale))
        prices = {"bic": math.log(self.n), "hqic": 2 * math.log(math.log(self.n)), "aic": 2.0}
        return {name: misfit + price * parameters for name, price in prices.items()}

    def fit(self, matrix: Floats, excess: float) -> Estimates:
        """Of the submodel β = Dγ, with D the `matrix`."""
        basis, triangle = np.linalg.qr(self.triangle @ matrix)
        spread = solve_triangular(triangle, matrix.T, trans="T")
        freedom, rss = self.n - matrix.shape[1], self.rss + excess
        sigma = self.scale * math.sqrt(rss / freedom)
        table = pd.DataFrame(
            {
                "estimate": self.scale * (self.response @ basis @ spread),
                "se": sigma * np.hypot.reduce(spread, axis=0, initial=0.0),
            },
            index=pd.Index(self.columns, name="column"),
        )
        return Estimates(table[matrix.any(axis=1)], sigma, 1 - rss / self.null_rss, freedom)


def excess_of(columns: Floats, responses: Floats) -> Floats:
    """What (k, l) `columns` leave of the sum of squares of each of the (..., k) `responses`."""
    complement = np.linalg.qr(columns, mode="complete").Q[:, columns.shape[1] :]
    left = responses @ complement
    return np.einsum("...i,...i->...", left, left)


def refuse_few_rows(n: int, k: int) -> None:
    if n <= k:
        raise ValueError(
            f"the full model has {k:,} parameters, so it needs more than {k:,} rows; got {n:,}"
        )


def refuse_dependent(triangle: Floats, names: Sequence[str]) -> None:
    """For a triangle whose first column is the intercept's."""
    weak = dependent(triangle, ROUNDING)
    weak[1:] |= dependent(triangle[1:, 1:], COLLINEAR)
    if weak[1:].any():
        culprits = listed(np.array(names[1:])[weak[1:]])
        raise ValueError(
            f"the full model is rank deficient: the columns {culprits} "
            "are constant or depend on other columns. Remove the redundant ones, "
            "or centre a variable before taking its powers"
        )


def dependent(columns: Floats, tolerance: float) -> Flags:
    """Whether the other columns leave less than `tolerance` of each one's length."""
    lengths = np.hypot.reduce(columns, axis=0, initial=0.0)
    _, values, vectors = np.linalg.svd(columns / np.where(lengths, lengths, 1), full_matrices=False)
    inflation = np.linalg.norm(vectors.T / np.maximum(values, np.finfo(float).eps), axis=1)
    return inflation * tolerance > 1
