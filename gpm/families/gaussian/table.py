"""A table of log Bayes factors that builds each of its cells on first use, to a checked error."""

import threading
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpm.basics.arrays import Floats
from gpm.compiled.lookup import COEFFICIENTS, LOWEST_OCTAVE, Table, look_up, look_up_one
from gpm.families.gaussian.direct import log_bayes_factor, smooth_up_to
from gpm.priors.g import GPrior, Sizes

ABSOLUTE_ERROR = 5e-10
RELATIVE_ERROR = 2e-13

_NODES = np.cos(np.pi * (np.arange(COEFFICIENTS) + 0.5) / COEFFICIENTS) / 2
_CHECKS = np.array([-0.5, 0.0, 0.5])
"""Where the error of interpolation at Chebyshev nodes is greatest."""
_FIT = np.linalg.inv(np.vander(_NODES, increasing=True)).T
_AT_CHECKS = np.vander(_CHECKS, COEFFICIENTS, increasing=True).T
_BUILDING = threading.Lock()


class BayesFactors:
    """log BF(k, z) under one prior, for one shape of data. Call it on arrays of k and z.

    A cell's values do not depend on the order in which cells were built.
    """

    def __init__(self, prior: GPrior, n: int, p: int, k0: int = 1) -> None:
        self.prior, self.n, self.p, self.k0 = prior, n, p, k0
        self.max_columns = min(p, n - k0 - 1)
        top = max(n - 1, 1).bit_length()
        ends = [smooth_up_to(prior, self.sizes(k)) for k in range(self.max_columns + 1)]
        cells = np.full((len(ends), top - LOWEST_OCTAVE), -1, dtype=np.int32)
        self.table = Table(cells, np.empty((256, COEFFICIENTS)), 1 / np.array(ends), 2.0**-top)
        self._used = 0

    def sizes(self, k: int) -> Sizes:
        return Sizes(self.n, int(k), self.p, self.k0)

    def __call__(self, k: ArrayLike, z: ArrayLike) -> Floats:
        """Log Bayes factors, broadcast over 0 ≤ k ≤ max_columns and z."""
        shape = np.broadcast(k, z).shape
        ks, zs = np.empty(shape, dtype=np.int64), np.empty(shape)
        ks[...], zs[...] = k, z
        ks, zs = ks.reshape(-1), zs.reshape(-1)
        if not np.all((ks >= 0) & (ks <= self.max_columns) & (zs == zs)):
            raise ValueError(f"k must lie between 0 and {self.max_columns}, and z be a number")
        values, octaves = np.empty_like(zs), np.empty_like(ks)
        look_up(self.table, ks, zs, values, octaves)
        if (missing := np.isnan(values)).any():
            for cell in np.unique(np.column_stack([ks, octaves])[missing], axis=0):
                self._build(*cell)
            look_up(self.table, ks, zs, values, octaves)
        return values.reshape(shape)

    def at(self, k: int, z: float) -> float:
        """One log Bayes factor, for an allowed k, with less overhead than a call."""
        value = look_up_one(self.table, k, z)
        return value if value == value else float(self(k, z))

    def _build(self, k: int, octave: int) -> None:
        pieces = self._fit(k, octave)
        with _BUILDING:
            table, end = self.table, self._used + len(pieces)
            if end > len(table.pieces):
                # A running kernel may hold the old table, so that one must stay as it is.
                roomier = np.resize(table.pieces, (2 * end, COEFFICIENTS))
                table = table._replace(cells=table.cells.copy(), pieces=roomier)
            table.pieces[self._used : end] = pieces
            table.cells[k, octave] = 32 * self._used + len(pieces).bit_length() - 1
            self.table, self._used = table, end

    def _fit(self, k: int, octave: int) -> Floats:
        """Halve the pieces of one octave until each passes its checks."""
        within = np.append(_NODES, _CHECKS) + 0.5
        for count in 2 ** np.arange(2, 13):
            t = 2.0 ** (octave + LOWEST_OCTAVE) * (1 + (np.arange(count)[:, None] + within) / count)
            z = t * (1 + self.table.gap) / (1 + t) / self.table.stretch[k]
            values = log_bayes_factor(self.prior, z.ravel(), self.sizes(k)).reshape(z.shape)
            level = values[:, :1]
            pieces = (values[:, :COEFFICIENTS] - level) @ _FIT
            pieces[:, :1] += level
            error = np.abs(pieces @ _AT_CHECKS - values[:, COEFFICIENTS:])
            rounding = 4e-15 * self.n  # what the last bit of z does to the answer
            if np.all(error <= ABSOLUTE_ERROR + RELATIVE_ERROR * np.abs(level) + rounding):
                return pieces
        raise ValueError(f"the Bayes factors of {self.prior!r} are too rough to tabulate at k={k}")


_shared: Any = lru_cache(maxsize=32)(BayesFactors)


def bayes_factors(prior: GPrior, n: int, p: int, k0: int = 1) -> BayesFactors:
    """The table for these arguments, shared with earlier callers. The prior must be frozen."""
    return _shared(prior, n, p, k0)
