"""One model's least-squares residuals, on so few rows that checking them costs little."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import qr
from scipy.special import ndtri

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.data.design import Rows
from gpm.data.statistics import lengths_of

SAMPLED_ROWS = 2_000
"""Enough to see any fault in the noise's shape that is large enough to matter."""
FITTED_EXACTLY = 1 - 1e-8
"""A row of this leverage has a coefficient to itself, and its residual says nothing."""
TINY = np.finfo(float).tiny
_LEAST_TAIL = 1e-300
"""It keeps a normal score finite, within ±37."""
_DEPENDENT_LENGTH = 1e-9
"""A rare level can be absent from the rows at hand, which leaves the columns dependent."""


def sampled_rows(n: int) -> Ints:
    """All rows, or always the same random few."""
    if n <= SAMPLED_ROWS:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, SAMPLED_ROWS, replace=False))


def normal_scores(below: Floats, above: Floats) -> Floats:
    """From whichever tail probability is the smaller, as the other may have rounded to 1."""
    return np.sign(above - below) * ndtri(np.minimum(below, above).clip(min=_LEAST_TAIL))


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
        roots, y = root_weights(rows, at), rows.less_offset(at)
        X = np.ones((1 + np.count_nonzero(columns), len(at)))
        X[1:] = rows.X[np.ix_(at, np.flatnonzero(columns))].T
        X[1:] -= X[1:, :1].copy()
        X *= roots
        X /= lengths_of(X).clip(min=TINY)[:, None]
        basis, triangle, _ = qr(X.T, mode="economic", pivoting=True, check_finite=False)
        basis = basis[:, : np.count_nonzero(np.abs(np.diag(triangle)) > _DEPENDENT_LENGTH)]
        shifted = (y - y[0]) * roots
        return cls(
            at, basis, shifted - basis @ (shifted @ basis), np.einsum("ij,ij->i", basis, basis)
        )

    @property
    def freedom(self) -> int:
        return len(self.at) - self.basis.shape[1]

    @cached_property
    def sd(self) -> float:
        return float(lengths_of(self.values[None])[0] / np.sqrt(max(self.freedom, 1)))
