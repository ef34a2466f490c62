"""Rows in groups: their means, and what is left of the rows within the groups."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.data.assembly import moments_of
from gpm.data.design import Rows
from gpm.data.singular import DEPENDENT, NEGLIGIBLE
from gpm.data.statistics import Moments, lengths_of


@dataclass(frozen=True, eq=False)
class GroupMeans:
    counts: Ints
    sizes: Floats
    """Each group's total weight."""
    overall: Floats
    """The weighted means of all columns and, last, of the response less its offset."""
    deviations: Floats
    """(columns + 1, groups): the groups' means, less `overall`."""

    @classmethod
    def of(cls, rows: Rows) -> "GroupMeans":
        return _split(rows, None)

    @property
    def lengths(self) -> Floats:
        """The roots of the sums of squares between the groups."""
        return lengths_of(self.deviations * np.sqrt(self.sizes))


def within_and_between(rows: Rows) -> tuple[Moments, GroupMeans]:
    """The moments have the overall means, and the products of the rows less their groups' means."""
    left = np.empty((rows.X.shape[1] + 1, len(rows.y)))
    means = _split(rows, left)
    within = moments_of(Rows(left[:-1].T, left[-1], rows.weights))
    return replace(within, means=means.overall), means


def absorbed_moments(rows: Rows) -> Moments:
    """Moments that give the statistics of a regression with a forced dummy for each group."""
    within, means = within_and_between(rows)
    least = np.append(np.full(rows.X.shape[1], NEGLIGIBLE), DEPENDENT) * means.lengths
    within.root[lengths_of(within.root) <= least] = 0
    log_determinant = np.log(means.sizes).sum() - math.log(within.total_weight)
    return replace(
        within, absorbed=len(means.sizes) - 1, log_weights=within.log_weights - log_determinant
    )


def _split(rows: Rows, left: Floats | None) -> GroupMeans:
    """Fill `left`, if it is given, with each column less its groups' means."""
    groups = rows.groups
    assert groups is not None
    weights = rows.weights_or_ones()
    counts, sizes = np.bincount(groups), np.bincount(groups, weights)
    shares, member = weights / sizes[groups], np.empty(len(sizes), np.int64)
    member[groups] = np.arange(len(groups))
    columns = [*rows.X.T, rows.less_offset()]
    origins, means = np.empty(len(columns)), np.empty((len(columns), len(sizes)))
    for place, column in enumerate(columns):
        # Shifting by one of its group's rows is exact for a column that is constant within groups.
        anchors = column[member]
        shifted = column - anchors[groups]
        gaps = np.bincount(groups, shifted * shares)
        origins[place], means[place] = anchors[0], anchors - anchors[0] + gaps
        if left is not None:
            left[place] = shifted - gaps[groups]
    centres = means @ (sizes / sizes.sum())
    means -= centres[:, None]
    return GroupMeans(counts, sizes, origins + centres, means)
