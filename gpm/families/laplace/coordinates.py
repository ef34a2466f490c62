"""The columns that the kernels fit, and the way back to the data's units.

The forced columns are made orthogonal. Each candidate has them projected out and is scaled, both
under the null model's information, which gives G a unit diagonal.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from gpm.basics.arrays import Floats, Ints, aligned
from gpm.compiled.simd import LANES
from gpm.data.design import Design, Rows
from gpm.data.statistics import Statistics
from gpm.families.laplace.kernels.records import Products

_MOST_LISTED_COLUMNS = 1500
"""Up to here, all inner products take under 20 MB."""
_BLOCK_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class Coordinates:
    forced_basis: Floats
    """(k0, k0), upper triangular: from the kernels' forced coefficients to the data's."""
    null: Statistics
    """The working problem at the null model, whose inner products are G."""

    def fill_candidates(self, columns: Floats, rows: Rows, design: Design) -> None:
        null, k0, n = self.null, self.null.k0, len(rows.y)
        places = np.flatnonzero(~design.terms.forced_columns)
        on_basis = solve_triangular(self.forced_basis, null.columns_on_forced)
        step = max(_BLOCK_CELLS // n, 1)
        for start in range(0, len(places), step):
            at = slice(start, start + step)
            left = rows.X[:, places[at]].T - on_basis[:, at].T @ columns[:k0, :n]
            columns[k0:][at, :n] = left / null.column_scales[at, None]
        columns[k0:][~null.columns.any(axis=1)] = 0

    @property
    def information(self) -> Products:
        return products_of(np.pad(self.null.columns, ((self.null.k0, 0), (0, 0))))

    def quadratic(self, working: Statistics, has_intercept: bool) -> tuple[Products, Floats]:
        """A working problem's curvature in these coordinates, and its slope at zero."""
        null, factor = self.null, working.forced_factor
        moved = factor @ (working.columns_on_forced - null.columns_on_forced)
        candidates = np.hstack([moved.T, working.columns * working.column_scales[:, None]])
        candidates /= null.column_scales[:, None]
        forced = np.pad((factor @ self.forced_basis).T, ((0, 0), (0, len(working.response))))
        target = np.append(
            factor @ working.response_on_forced, working.response * working.response_scale
        )
        first = 0 if has_intercept else 1
        root = np.vstack([forced, candidates])[:, first:]
        return products_of(root), root @ target[first:]

    def in_data_units(self, forced: Floats, chosen: Floats, columns: Ints) -> tuple[Floats, Floats]:
        """Draws of the forced coefficients, the intercept first, and of the candidate `columns`."""
        slopes = chosen / self.null.column_scales[columns]
        on_forced = self.null.columns_on_forced[:, columns]
        return forced @ self.forced_basis.T - np.einsum("fik,ik->if", on_forced, slopes), slopes


def forced_columns(rows: Rows, design: Design, length: int) -> tuple[Floats, Floats]:
    """Room for all columns, `length` long, with the forced ones filled in; and their basis."""
    factor, n = design.statistics.forced_factor, len(rows.y)
    basis = solve_triangular(factor / factor[0, 0], np.eye(len(factor)))
    columns = aligned(1 + rows.X.shape[1], length)
    forced = np.column_stack([np.ones(n), rows.X[:, design.terms.forced_columns]])
    columns[: len(basis), :n] = (forced @ basis).T
    return columns, basis


def products_of(root: Floats) -> Products:
    if len(root) <= _MOST_LISTED_COLUMNS:
        return Products(root @ root.T, np.zeros((0, 0)), np.zeros(0))
    count, length = root.shape
    padded = aligned(count, length + -length % LANES)
    padded[:, :length] = root
    return Products(np.zeros((0, 0)), padded, np.ones(padded.shape[1]))
