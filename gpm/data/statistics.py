"""Sufficient statistics: all that scoring a model and drawing its coefficients need."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from gpm.basics.arrays import Floats, Ints
from gpm.basics.messages import listed
from gpm.data.singular import DEPENDENT, NEGLIGIBLE, count_regular, is_singular
from gpm.data.terms import Terms


@dataclass(frozen=True, eq=False)
class Statistics:
    """The weighted regression, with the k0 forced columns (intercept first) projected out.

    Vectors have m ≤ n entries, in any orthonormal basis: only their inner products matter.
    """

    n: int
    columns: Floats
    """(c, m), C order: a candidate column in each row, of length 1, or 0 if it is redundant."""
    response: Floats
    """(m,), of length 1, or 0 if nothing is left of it. A model's z is its residual sum of
    squares on this."""
    starts: Ints
    """(p + 1,): candidate term j has the columns from starts[j] up to starts[j + 1]."""
    column_scales: Floats
    """(c,): the lengths in the data's units."""
    response_scale: float
    forced_factor: Floats
    """(k0, k0): the upper triangular R with R'R = X0'WX0."""
    columns_on_forced: Floats
    """(k0, c): each candidate column regressed on the forced ones, in the data's units."""
    response_on_forced: Floats
    log_weights: float
    """Σ log w, less the log determinant of any groups' effects that have been integrated out."""
    absorbed: int = 0
    """Forced columns that have been projected out, and have no coefficients here."""
    dependent: Sequence[Ints] = ()
    """The sets of candidate terms whose columns `check_rank` found to be dependent."""

    def is_singular(self, terms: Sequence[int]) -> bool:
        """Whether the columns of these candidate terms are dependent."""
        blocks = [self.columns[self.starts[term] : self.starts[term + 1]] for term in terms]
        return is_singular(np.concatenate(blocks))

    @property
    def k0(self) -> int:
        return len(self.forced_factor) + self.absorbed

    @property
    def freedom(self) -> int:
        """The residual degrees of freedom of the null model. A model must leave at least one."""
        return self.n - self.k0

    @cached_property
    def widths(self) -> Ints:
        return np.diff(self.starts)

    @property
    def term_of_column(self) -> Ints:
        return np.repeat(np.arange(len(self.widths)), self.widths)

    @property
    def max_size(self) -> int:
        """The most terms that can leave a residual degree of freedom."""
        return self.most_terms(self.freedom - 1)

    def most_terms(self, columns: int) -> int:
        """In any model of up to so many candidate columns."""
        return int(np.searchsorted(np.cumsum(np.sort(self.widths)), columns, "right"))

    def most_columns(self, terms: int) -> int:
        """In any model of so many candidate terms."""
        return int(np.sort(self.widths)[::-1][:terms].sum())

    def strengths(self) -> Floats:
        """For each term, its columns' squared correlations with the response, summed."""
        return np.add.reduceat((self.columns @ self.response) ** 2, self.starts[:-1])

    @property
    def log_null_marginal(self) -> float:
        """log Γ(f/2) − (f/2) log(π RSS0) − ½ log|X0'WX0| + ½ Σ log w, with f = n − k0."""
        log_rss = math.log(math.pi) + 2 * math.log(self.response_scale)
        log_root_det = np.log(np.abs(np.diag(self.forced_factor))).sum()
        half = self.freedom / 2
        return float(math.lgamma(half) - half * log_rss - log_root_det + self.log_weights / 2)


@dataclass(frozen=True, eq=False)
class Moments:
    """The weighted means and centred cross-products of the columns and, last, the response."""

    n: int
    total_weight: float
    log_weights: float
    means: Floats
    root: Floats
    """Any matrix A, with a row for each column and the response, whose AA' is those products."""
    absorbed: int = 0

    @classmethod
    def of_rows(cls, X: Floats, y: Floats, weights: Floats | None = None) -> "Moments":
        """The moments of data rows. `root` has one entry for each row."""
        weights = np.ones(len(y)) if weights is None else weights
        root = np.empty((X.shape[1] + 1, len(y)))
        root[:-1], root[-1] = X.T, y
        # Shifting by the first row is exact for a constant column, and nearly so far from 0.
        origin = root[:, 0].copy()
        root -= origin[:, None]
        offsets = root @ (weights / weights.sum())
        root -= offsets[:, None]
        root *= np.sqrt(weights)
        return cls(len(y), weights.sum(), np.log(weights).sum(), origin + offsets, root)

    def compressed(self) -> "Moments":
        """The same moments, with a root that is at most square."""
        if self.root.shape[1] <= len(self.root):
            return self
        root = np.ascontiguousarray(np.linalg.qr(self.root.T, mode="r").T)
        return replace(self, root=root)

    def regression(self, targets: Ints, sources: Ints) -> Floats:
        """For each target column, its intercept and then its slopes on the source columns."""
        columns, lengths = unit_rows(self.root[sources])
        slopes = np.linalg.lstsq(columns.T, self.root[targets].T, DEPENDENT)[0] / lengths[:, None]
        return np.vstack([self.means[targets] - self.means[sources] @ slopes, slopes])

    def merged(self, other: "Moments") -> "Moments":
        """The compressed moments of both sets of rows together."""
        total = self.total_weight + other.total_weight
        share, gap = other.total_weight / total, other.means - self.means
        root = np.column_stack([self.root, other.root, gap * math.sqrt(self.total_weight * share)])
        log_weights = self.log_weights + other.log_weights
        means = self.means + share * gap
        return Moments(self.n + other.n, total, log_weights, means, root).compressed()


def project(moments: Moments, terms: Terms, *, overwrite: bool = False) -> Statistics:
    """Project the forced columns out of the candidates and the response, and scale both.

    With `overwrite`, the result may take over the memory of `moments`.
    """
    forced = np.append(terms.forced_columns, False)
    basis, triangle = np.linalg.qr(moments.root[forced].T)
    _refuse_dependent_forced(triangle, terms)
    rest = moments.root if overwrite and not forced.any() else moments.root[~forced]
    centred_lengths = lengths = lengths_of(rest)
    along = rest @ basis
    if forced.any():
        rest -= along @ basis.T
        lengths = lengths_of(rest)
    redundant = lengths <= NEGLIGIBLE * centred_lengths
    redundant[-1] = lengths[-1] <= DEPENDENT * centred_lengths[-1]
    scales = np.where(redundant, 1.0, lengths)
    rest /= scales[:, None]
    rest[redundant] = 0
    slopes = solve_triangular(triangle, along.T)
    on_forced = np.vstack([moments.means[~forced] - moments.means[forced] @ slopes, slopes])
    first_row = math.sqrt(moments.total_weight) * np.append(1, moments.means[forced])
    return Statistics(
        n=moments.n,
        columns=rest[:-1],
        response=rest[-1],
        starts=np.append(0, np.cumsum(terms.widths[~terms.forced])),
        column_scales=scales[:-1],
        response_scale=float(scales[-1]),
        forced_factor=np.vstack([first_row, np.pad(triangle, ((0, 0), (1, 0)))]),
        columns_on_forced=on_forced[:, :-1],
        response_on_forced=on_forced[:, -1],
        log_weights=moments.log_weights,
        absorbed=moments.absorbed,
    )


def lengths_of(rows: Floats) -> Floats:
    """Euclidean lengths, safe for entries whose squares would overflow or vanish."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    extreme = ~((lengths > 1e-140) & (lengths < 1e140))
    lengths[extreme] = np.hypot.reduce(rows[extreme], axis=1)
    return lengths


def unit_rows(rows: Floats) -> tuple[Floats, Floats]:
    """The rows with length 1, and what each was divided by. A row of zeros stays."""
    lengths = lengths_of(rows)
    lengths[lengths == 0] = 1
    return rows / lengths[:, None], lengths


def _refuse_dependent_forced(triangle: Floats, terms: Terms) -> None:
    lengths = lengths_of(triangle.T)
    scaled = triangle / np.where(lengths > 0, lengths, 1.0)
    weak = np.abs(np.diag(scaled)) <= NEGLIGIBLE
    weak |= np.arange(len(weak)) == count_regular(scaled)
    if weak.any():
        names = np.array(terms.columns)[terms.forced_columns][weak]
        raise ValueError(
            f"the forced columns {listed(names)} are constant or depend on other forced columns"
        )
