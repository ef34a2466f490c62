"""Least-squares looks at all terms at once, which tell the search for modes where to climb."""

from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.data.statistics import Statistics

RIDGE = 1e-10
"""Keeps the search's divisions finite. It never enters a score."""
_BLOCK = 256
_SINGLES = 128
_PAIRS = 4
_PAIRING_BUDGET = 4e10
"""Multiplications for finding partners. Past it, the columns closest to the response get them."""
_CLOSE = 0.8
"""Columns this correlated can hide a signal in their difference, which neither shows alone."""
_CLOSE_PAIRS = 4
"""The most such pairs that are kept for each column, on average."""


class _Residuals(NamedTuple):
    """Each column, after a base model."""

    projections: Floats
    """(k, column), on the model's orthonormal basis."""
    left: Floats
    along: Floats
    z: float
    overlap: Floats
    """The inner product of each pair."""


class StandIns(NamedTuple):
    """How well the terms outside a model could replace those in it."""

    losses: Floats
    """For each term of the model, the log likelihood lost without it."""
    shares: Floats
    """The share of that loss which the best column or pair from outside would make up."""
    swap_gains: Floats
    """For every term, the change in the log likelihood by its best swap into the model."""


class Screen:
    def __init__(self, statistics: Statistics) -> None:
        self.statistics, self.rough = statistics, statistics.columns.astype(np.float32)
        self.term_of = statistics.term_of_column
        self.correlations = statistics.columns @ statistics.response
        self.first, self.second = _partners(self.rough, self.correlations)
        pairs, vectors = np.stack([self.first, self.second]), statistics.columns
        blocks = np.array_split(pairs, 1 + len(self.first) // _BLOCK, axis=1)
        self.overlap = np.concatenate([np.vecdot(vectors[i], vectors[j]) for i, j in blocks])

    def columns_of(self, terms: Ints) -> Flags:
        return np.isin(self.term_of, terms)

    def by_term(self, values: Floats) -> Floats:
        """The largest value among each term's columns."""
        return np.maximum.reduceat(values, self.statistics.starts[:-1])

    def promising(self, base: Ints, barred: Ints) -> tuple[list[int], list[list[int]]]:
        """The terms that would add most to `base`, and pairs that add more than their parts."""
        after, closed = self._residuals(base)[0], self.columns_of(barred)
        i, j = self.first, self.second
        gains = np.where(closed, 0, after.along**2 / after.left)
        joint = _joint_gains(after.along, after.left, after.overlap, i, j)
        synergy = np.where(closed[i] | closed[j], 0, joint - gains[i] - gains[j])
        pairs = [self.term_of[[i[at], j[at]]].tolist() for at in largest(synergy, _PAIRS)]
        return largest(self.by_term(gains), _SINGLES).tolist(), pairs

    def log_gains(self, base: Ints) -> Floats:
        """Roughly, what each term would add to the log likelihood of `base`."""
        after = self._residuals(base)[0]
        return self.by_term(after.along**2 / after.left) / after.z * self.statistics.freedom / 2

    def stand_ins(self, base: Ints) -> StandIns:
        after, triangle = self._residuals(base)
        inside, (i, j) = self.columns_of(base), (self.first, self.second)
        duals = np.linalg.pinv(triangle)
        duals /= np.linalg.norm(duals, axis=1, keepdims=True).clip(RIDGE)
        freed = duals @ after.projections  # along what each column alone adds to the model
        own = np.linalg.lstsq(triangle.T, self.correlations[inside])[0] @ duals.T
        losses, regained, z_swapped = (
            np.zeros(len(inside)),
            np.zeros(len(inside)),
            np.ones(len(inside)),
        )
        for column, row, lost in zip(np.flatnonzero(inside), freed, own, strict=True):
            along, left = np.where(inside, 0, after.along + lost * row), after.left + row * row
            joint = _joint_gains(along, left, after.overlap + row[i] * row[j], i, j)
            singles = along**2 / left
            gain = max(singles.max(), joint[~(inside[i] | inside[j])].max(initial=0))
            without = after.z + lost**2
            z_swapped = np.minimum(z_swapped, without - singles)
            losses[column] = np.log(without / after.z)
            regained[column] = np.log(without / max(without - gain, RIDGE))
        losses, regained = self.by_term(losses)[base], self.by_term(regained)[base]
        half, swap_gains = self.statistics.freedom / 2, np.log(after.z / z_swapped.clip(RIDGE))
        return StandIns(
            half * losses, regained / losses.clip(RIDGE), half * self.by_term(swap_gains)
        )

    def _residuals(self, base: Ints) -> tuple[_Residuals, Floats]:
        """Also the R of the base's QR decomposition."""
        vectors = self.statistics.columns
        basis, triangle = np.linalg.qr(vectors[self.columns_of(base)].T)
        projections, fitted = vectors @ basis, self.statistics.response @ basis
        shared = np.einsum("ik,ik->i", projections[self.first], projections[self.second])
        after = _Residuals(
            projections=projections.T,
            left=np.maximum(1 - np.einsum("ik,ik->i", projections, projections), RIDGE),
            along=self.correlations - projections @ fitted,
            z=max(1 - float(fitted @ fitted), RIDGE),
            overlap=self.overlap - shared,
        )
        return after, triangle


def largest(values: Floats, count: int) -> Ints:
    """The positions of the greatest values, the greatest first."""
    some = np.argpartition(-values, min(count, len(values)) - 1)[:count]
    return some[np.argsort(-values[some], kind="stable")]


def _joint_gains(along: Floats, left: Floats, overlap: Floats, i: Ints, j: Ints) -> Floats:
    """What the columns i and j together would take off z."""
    ratio = overlap / left[i]
    rest = np.maximum(left[j] - ratio * overlap, RIDGE)
    return along[i] ** 2 / left[i] + (along[j] - ratio * along[i]) ** 2 / rest


def _partners(rough: np.ndarray, correlations: Floats) -> tuple[Ints, Ints]:
    """Pairs: each column with the one most correlated with it, and the best of the close pairs."""
    count, ones = len(rough), np.ones(len(rough))
    order = np.argsort(-np.abs(correlations), kind="stable")
    rough, correlations = rough[order], correlations[order]
    searched = min(max(int(_PAIRING_BUDGET / rough.size), 1), count)
    closeness, partner, found = np.full(count, -1.0), np.arange(count), []
    for start in range(0, searched, _BLOCK):  # Each block meets itself and the later columns.
        block = np.arange(start, min(start + _BLOCK, searched))
        products = rough[block] @ rough[start:].T
        sizes, rows = np.abs(products), block - start
        sizes[rows, rows] = -1
        for own, among in (block, sizes), (np.arange(start, count), sizes.T):
            best = among.max(axis=1)
            closer = best > closeness[own]
            closeness[own[closer]] = best[closer]
            partner[own[closer]] = start + among[closer].argmax(axis=1)
        crowded = np.flatnonzero(closeness[block] > _CLOSE)
        row, later = np.nonzero(sizes[crowded] > _CLOSE)
        i, j = block[crowded[row]], start + later
        if len(i) > _CLOSE_PAIRS * len(block):
            joint = _joint_gains(correlations, ones, products[crowded[row], later], i, j)
            alone = np.maximum(correlations[i] ** 2, correlations[j] ** 2)
            best = largest(joint - alone, _CLOSE_PAIRS * len(block))
            i, j = i[best], j[best]
        found.append(order[np.stack([i, j])])
    found.append(np.stack([order, order[partner]])[:, :searched])
    first, second = np.sort(np.hstack(found), axis=0)
    return np.divmod(np.unique(first * count + second), count)
