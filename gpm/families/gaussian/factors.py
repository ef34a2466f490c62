"""QR decompositions of many models, in which the columns that all of them hold are done once."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from gpm.basics.arrays import Floats, Indicators, Ints, distinct_rows
from gpm.data.statistics import Statistics


class Factors(NamedTuple):
    """For models of one size: R = [[shared, cross], [0, own]], of the columns and the response."""

    shared: Floats
    """(s, s), the same for all."""
    cross: Floats
    """(draw, s, r + 1)."""
    own: Floats
    """(draw, r + 1, r + 1)."""

    @property
    def fitted(self) -> Floats:
        """(draw, k): the response on each model's orthonormal basis."""
        return np.hstack([self.cross[:, :, -1], self.own[:, :-1, -1]])

    @property
    def residual(self) -> Floats:
        """The residual sums of squares."""
        return self.own[:, -1, -1] ** 2

    @property
    def signs(self) -> Floats:
        """(draw, k): those of the diagonal of R."""
        shared = np.tile(self.shared.diagonal(), (len(self.own), 1))
        return np.sign(np.hstack([shared, self.own.diagonal(axis1=1, axis2=2)[:, :-1]]))

    def solve(self, rotated: Floats) -> Floats:
        """The slopes whose fit has these coordinates on each model's basis."""
        s = len(self.shared)
        later = np.linalg.solve(self.own[:, :-1, :-1], rotated[:, s:, None])
        rest = rotated[:, :s] - (self.cross[:, :, :-1] @ later)[..., 0]
        return np.hstack([solve_triangular(self.shared, rest.T).T, later[..., 0]])


class Factoriser:
    def __init__(self, statistics: Statistics, models: Indicators) -> None:
        vectors, widths = statistics.columns, statistics.widths
        self.in_all = models.min(axis=0) > 0
        """For each term."""
        self.shared = np.flatnonzero(np.repeat(self.in_all, widths))
        self._basis, self._triangle = np.linalg.qr(vectors[self.shared].T)
        self._used = np.flatnonzero(np.repeat((models.max(axis=0) > 0) & ~self.in_all, widths))
        self._cross, self._rest = self._split(vectors[self._used])

    def __call__(self, columns: Ints, response: Floats) -> Factors:
        """For the shared columns and then `columns` (draw, r). `response` is one, or one a draw."""
        back: np.ndarray | slice = slice(None)
        places = np.searchsorted(self._used, columns)
        response_cross, response_rest = self._split(response.copy())
        cross = np.empty((len(places), places.shape[1] + 1, len(self.shared)))
        cross[:, :-1], cross[:, -1] = self._cross[places], response_cross
        if response.ndim == 1 and places.size:
            first, back = distinct_rows(places)
            places = places[first]
        stacked = np.empty((len(places), places.shape[1] + 1, response.shape[-1]))
        stacked[:, :-1], stacked[:, -1] = self._rest[places], response_rest
        return Factors(self._triangle, cross.mT, np.linalg.qr(stacked.mT, mode="r")[back])

    def _split(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Coordinates on the shared basis, and what that leaves, which overwrites `vectors`."""
        cross = vectors @ self._basis
        if len(self.shared):
            vectors -= cross @ self._basis.T
        return cross, vectors
