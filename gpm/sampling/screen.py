"""Least-squares looks at all terms at once, which tell the search for modes where to climb."""

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.data.statistics import Statistics

_SINGLES = 128
_PAIRS = 4
_PAIRING_BUDGET = 4e10
"""Multiplications for finding partners. Past it, the columns closest to the response get one."""
_MOST_FULL_COLUMNS = 1000
_MOST_ELIMINATION_STEPS = 4000
_RIDGE = 1e-10


class Screen:
    def __init__(self, statistics: Statistics) -> None:
        self.statistics = statistics
        vectors = statistics.columns
        self.term_of = np.repeat(np.arange(len(statistics.widths)), statistics.widths)
        self.correlations = vectors @ statistics.response
        self.first, self.second, self.overlap = _partners(vectors, self.correlations)
        self.full_inverse = None
        if len(vectors) <= min(_MOST_FULL_COLUMNS, statistics.freedom - 5):
            self.full_inverse = np.linalg.inv(vectors @ vectors.T + _RIDGE * np.eye(len(vectors)))
            self.eliminations_left = _MOST_ELIMINATION_STEPS // len(vectors)
            self.slopes = self.full_inverse @ self.correlations
            unexplained = max(1 - float(self.slopes @ self.correlations), _RIDGE)
            self.variance = unexplained / (statistics.freedom - len(vectors))

    def indispensable(self, margin: float) -> Ints:
        """Terms without which even the full model loses `margin` and the price of three terms."""
        if self.full_inverse is None:
            return np.zeros(0, np.int64)
        losses = self._by_term(self.slopes**2 / np.diag(self.full_inverse)) / self.variance
        spare = self.statistics.freedom - len(self.slopes)
        log_losses = self.statistics.freedom / 2 * np.log1p(losses / spare)
        return np.flatnonzero(log_losses > margin + 3 * np.log(self.statistics.n))

    def promising(self, base: Ints, barred: Ints) -> tuple[list[int], list[list[int]]]:
        """The terms that would add most to `base`, and sets that add more than their parts."""
        projections, left, along, _ = self._residuals(base)
        closed = np.isin(self.term_of, barred)
        gains = np.where(closed, 0, along**2 / left)
        i, j = self.first, self.second
        overlap = self.overlap - np.einsum("ki,ki->i", projections[:, i], projections[:, j])
        rest = np.maximum(left[j] - overlap**2 / left[i], _RIDGE)
        joint = gains[i] + (along[j] - overlap * along[i] / left[i]) ** 2 / rest
        synergy = np.where(closed[i] | closed[j], 0, joint - gains[i] - gains[j])
        groups = [self.term_of[[i[at], j[at]]].tolist() for at in _largest(synergy, _PAIRS)]
        if self.full_inverse is not None and self.eliminations_left > 0:
            self.eliminations_left -= 1
            groups.append(self.term_of[self._survivors(self.full_inverse, closed)].tolist())
        return _largest(self._by_term(gains), _SINGLES).tolist(), groups

    def log_gains(self, base: Ints) -> Floats:
        """Roughly, what each term would add to the log likelihood of `base`."""
        _, left, along, z = self._residuals(base)
        return self._by_term(along**2 / left) / z * self.statistics.freedom / 2

    def _by_term(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.statistics.starts[:-1])

    def _residuals(self, base: Ints) -> tuple[Floats, Floats, Floats, float]:
        vectors = self.statistics.columns
        basis = np.linalg.qr(vectors[np.isin(self.term_of, base)].T)[0].T
        projections, fitted = basis @ vectors.T, basis @ self.statistics.response
        left = np.maximum(1 - np.einsum("ki,ki->i", projections, projections), _RIDGE)
        along = self.correlations - fitted @ projections
        return projections, left, along, max(1 - float(fitted @ fitted), _RIDGE)

    def _survivors(self, inverse: Floats, closed: np.ndarray) -> Ints:
        """Drop from the full model the closed columns, and then in turn each with |t| under 2."""
        slopes, variances = self.slopes.copy(), np.diag(inverse).copy()
        steps, dropped, kept = np.empty_like(inverse), 0, []
        for column in np.argsort(np.where(closed, -1, slopes**2 / variances)):
            if not closed[column] and slopes[column] ** 2 > 4 * self.variance * variances[column]:
                kept.append(column)
                continue
            step = inverse[column] - steps[:dropped, column] @ steps[:dropped]
            root = max(step[column], 1) ** 0.5
            steps[dropped] = step = step / root
            slopes -= step * (slopes[column] / root)
            variances -= step * step
            dropped += 1
        return np.array(kept, dtype=np.int64)


def _largest(values: Floats, count: int) -> Ints:
    """The positions of the greatest values, the greatest first."""
    some = np.argpartition(-values, min(count, len(values)) - 1)[:count]
    return some[np.argsort(-values[some], kind="stable")]


def _partners(vectors: Floats, correlations: Floats) -> tuple[Ints, Ints, Floats]:
    """Pairs of a column and the one most correlated with it, and their inner products."""
    first = _largest(np.abs(correlations), max(int(_PAIRING_BUDGET / vectors.size), 1))
    rough, found = vectors.astype(np.float32), []
    for block in np.array_split(first, 1 + len(first) // 128):
        products = np.abs(rough[block] @ rough.T)
        products[np.arange(len(block)), block] = -1
        found.append(products.argmax(axis=1))
    pairs = np.unique(np.sort([first, np.concatenate(found)], axis=0), axis=1)
    return pairs[0], pairs[1], np.einsum("ij,ij->i", vectors[pairs[0]], vectors[pairs[1]])
