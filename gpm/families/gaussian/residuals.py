"""One model's least-squares residuals, on so few rows that checking them costs little."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.data.design import Rows
from gpm.data.statistics import NEGLIGIBLE

SAMPLED_ROWS = 4_000
"""Enough to see any fault in the noise's shape that is large enough to matter."""
FITTED_EXACTLY = 1 - 1e-8
"""A row of this leverage has a coefficient to itself, and its residual says nothing."""


def sampled_rows(n: int) -> Ints:
    """All rows, or always the same random few."""
    if n <= SAMPLED_ROWS:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, SAMPLED_ROWS, replace=False))


def response_of(rows: Rows, at: Ints | slice = slice(None)) -> Floats:
    return rows.y[at] if rows.offset is None else rows.y[at] - rows.offset[at]


def root_weights(rows: Rows, at: Ints) -> Floats:
    return np.ones(len(at)) if rows.weights is None else np.sqrt(rows.weights[at])


@dataclass(frozen=True, eq=False)
class Residuals:
    """A weighted fit to some rows. Residuals are scaled by the roots of the weights."""

    at: Ints
    """The rows' positions in the design."""
    basis: Floats
    """(rows, rank): orthonormal columns that span the model's."""
    values: Floats
    leverage: Floats

    @classmethod
    def of(cls, rows: Rows, at: Ints, columns: Flags) -> "Residuals":
        roots, y = root_weights(rows, at), response_of(rows, at)
        X = rows.X[at[:, None], np.flatnonzero(columns)]
        X = np.column_stack([roots, (X - X[0]) * roots[:, None]])
        # Columns of one scale, so that the rank does not depend on their units.
        X /= np.abs(X).max(axis=0).clip(min=np.finfo(float).tiny)
        basis, triangle, _ = qr(X, mode="economic", pivoting=True, check_finite=False)
        basis = basis[:, np.abs(np.diag(triangle)) > NEGLIGIBLE**1.5]
        shifted = (y - y[0]) * roots
        return cls(at, basis, shifted - basis @ (shifted @ basis), np.vecdot(basis, basis))

    @property
    def freedom(self) -> int:
        return len(self.at) - self.basis.shape[1]

    @property
    def sd(self) -> float:
        return float(np.hypot.reduce(self.values) / np.sqrt(max(self.freedom, 1)))
