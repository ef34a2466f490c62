"""The order in which the walk meets the terms."""

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.data.statistics import Statistics
from gpm.priors.space import ModelSpace

_RIDGE = 1e-8
"""It lets dependent columns be swept. The order affects only the speed."""
_NEARLY_DEPENDENT = 1e4
"""As a variance inflation factor."""
_MOST_COLUMNS = 400
"""Beyond this, terms are ranked by their correlation with the response."""
_TEMPERATURE = 5
_LOG_ODDS = -0.6
"""The nodes that pruning leaves resemble draws from a posterior with these two settings."""
_RESAMPLINGS = 16


def walk_order(statistics: Statistics, space: ModelSpace, pruned: bool) -> Ints:
    """The terms, the one that is decided first coming last.

    Parents must be decided before their children. Wide and nearly dependent terms come next, as
    they would slow the blocks down. The rest go from strong to weak, which makes the bounds tight
    and keeps the z of a block close together.
    """
    if len(statistics.columns) < min(statistics.freedom, _MOST_COLUMNS):
        strength, dependent = _rank_from_the_weakest(statistics, pruned)
    else:
        strength = _by_term((statistics.columns @ statistics.response) ** 2, statistics)
        dependent = _by_term(~statistics.columns.any(axis=1), statistics) > 0
    return np.lexsort((strength, dependent, statistics.widths > 1, generations(space)))


def generations(space: ModelSpace) -> Ints:
    """For each term, the length of its longest line of descendants."""
    lengths = np.zeros(space.n_terms, dtype=np.int64)
    for term in reversed(space.dependents):
        np.maximum.at(lengths, list(space.parents[term]), lengths[term] + 1)
    return lengths


def _by_term(values: np.ndarray, statistics: Statistics) -> Floats:
    return np.add.reduceat(values, statistics.starts[:-1], dtype=float)


def _rank_from_the_weakest(statistics: Statistics, pruned: bool) -> tuple[Floats, Flags]:
    """Each term's rank, and whether it is nearly dependent on the others.

    This is backward elimination, except for pruning. A bound counts every open term in, so there
    the next term is the one that adds least to those ranked so far and the terms of typical nodes.
    """
    c, rng = len(statistics.columns), np.random.default_rng(0)
    models = _Models(statistics, int(np.clip(8e6 // c**3, 1, 64)) if pruned else 1)
    dependent = _by_term(-models.swept[0].diagonal()[:-1] > _NEARLY_DEPENDENT, statistics) > 0
    ranks = np.full(len(dependent), np.inf)
    for rank in range(len(ranks)):
        if pruned and rank % (1 + len(ranks) // _RESAMPLINGS) == 0:
            for column in np.flatnonzero(np.repeat(ranks > rank, statistics.widths)).tolist():
                models.set(column, rng.logistic(size=len(models.swept)) < models.log_odds(column))
        gains = _by_term(np.logaddexp(0, models.log_odds(np.arange(c))).mean(axis=0), statistics)
        term = np.argmin(np.where(ranks < rank, np.inf, gains / statistics.widths))
        ranks[term] = rank
        for column in range(*statistics.starts[term : term + 2]):
            models.set(column, pruned)
    return ranks, dependent


class _Models:
    """Sets of columns, each as the Gram matrix swept on it. They start with all columns."""

    def __init__(self, statistics: Statistics, count: int) -> None:
        vectors = np.vstack([statistics.columns, statistics.response])
        self.swept = (vectors @ vectors.T + _RIDGE * np.eye(len(vectors)))[None]
        self.freedom = statistics.freedom
        for column in range(len(statistics.columns)):
            self.set(column, True)
        self.swept = np.repeat(self.swept, count, axis=0)

    def log_odds(self, columns: int | Ints) -> Floats:
        """Of each model with a column against the same model without it."""
        z = self.swept[:, np.full_like(columns, -1), -1]
        flipped = z - self.swept[:, columns, -1] ** 2 / self.swept[:, columns, columns]
        gain = np.abs(np.log(np.maximum(flipped, _RIDGE) / np.maximum(z, _RIDGE)))
        return gain * (self.freedom / 2 / _TEMPERATURE) + _LOG_ODDS

    def set(self, column: int, present: bool | Flags) -> None:
        changed = (self.swept[:, column, column] < 0) != present
        swept = self.swept[changed]
        row = swept[:, column].copy()
        pivot = row[:, column, None]
        swept -= row[:, :, None] * (row / pivot)[:, None]
        swept[:, column] = swept[:, :, column] = row / np.abs(pivot)
        swept[:, column, column] = -1 / pivot[:, 0]
        self.swept[changed] = swept
