"""The least-squares problem that has the partial likelihood's slope and observed information.

The information is a weighted sum of the scatter matrices of the risk sets. Cut the rows into
*blocks*: each tie, and each censored row. As a risk set takes in one more block, its scatter grows
by the block's own and by the gap between the block's mean and the mean so far (Chan, Golub and
LeVeque 1983). So those gaps, and the tied rows' deviations from their means, are a root of the
information. They are linear in the columns, so dependent columns stay dependent.
"""

import numpy as np

from gpm.basics.arrays import Floats
from gpm.data.statistics import Moments
from gpm.families.cox.risk_sets import RiskSets, events_of

_BLOCK_CELLS = 2**20


def working_moments(sets: RiskSets, eta: Floats, offset: Floats) -> Moments:
    X, contrasts = sets.rows.X, _Contrasts(sets, sets.risks(eta))
    root = np.empty((X.shape[1] + 1, len(contrasts.roots)))
    step = max(_BLOCK_CELLS // len(X), 1)
    for start in range(0, X.shape[1], step):
        root[:-1][start : start + step] = contrasts.of(X[:, start : start + step].T)
    root[-1] = contrasts.of((eta - offset)[None])[0] + contrasts.slopes / contrasts.roots
    return Moments(len(X), len(X), 0.0, np.append(X.mean(axis=0), 0.0), root).compressed()


class _Contrasts:
    """The gap of each block but the first, and then the deviation of each row in a larger tie."""

    def __init__(self, sets: RiskSets, risks: Floats) -> None:
        is_start = events_of(sets.rows) == 0
        is_start[sets.first] = True
        self.risks, self.starts = risks, np.flatnonzero(is_start)
        self.block = np.cumsum(is_start) - 1
        self.tied = np.flatnonzero(np.bincount(self.block)[self.block] > 1)
        self.own = np.add.reduceat(risks, self.starts)
        self.before = np.append(0.0, self.own[:-1].cumsum())

        at = self.block[sets.first[sets.tie]]
        left, before = (1 - sets.gone) * self.own[at], self.before[at]
        hazard = sets.weights / (before + left)
        # The earliest row is an event, so these sums over steps reach the last block.
        later = np.append(np.cumsum(np.bincount(at, hazard)[:0:-1])[::-1], 0.0)
        of_gaps = later * self.before * self.own / (self.before + self.own)
        of_gaps += np.bincount(at, hazard * before * left / (before + left))
        of_rows = risks * (later + np.bincount(at, hazard * (1 - sets.gone)))[self.block]
        self.roots = np.sqrt(np.append(of_gaps[1:], of_rows[self.tied]))
        pulls = np.bincount(at, hazard * before)
        self.slopes = np.append(pulls[1:], sets.rows.weights_or_ones()[self.tied])

    def of(self, columns: Floats) -> Floats:
        """For (column, row). The shift by the first row keeps a constant column exactly zero."""
        columns = columns - columns[:, :1]
        sums = np.add.reduceat(columns * self.risks, self.starts, axis=1)
        means = sums / self.own
        gaps = means[:, 1:] - sums.cumsum(axis=1)[:, :-1] / self.before[1:]
        deviations = columns[:, self.tied] - means[:, self.block[self.tied]]
        return np.hstack([gaps, deviations]) * self.roots
