"""Which terms may be in one set. A result keeps this, so that it can give sets at any level."""

from dataclasses import dataclass

import numpy as np

from gpm.basics.arrays import Flags, Floats, Indicators, Ints
from gpm.data.statistics import Statistics

LEAST_PROBABILITY, MOST_PROBABILITY = 0.5, 0.999
"""The levels for which the neighbours suffice."""
LEAST_CORRELATION = 0.5
LEAST_SEED = 0.002
"""So a signal is found if up to 500 terms share it evenly."""
_MOST_SEED_COLUMNS, _MOST_SEARCHED_COLUMNS, _MOST_KEPT_COLUMNS = 1_000, 10_000, 2_000
"""Past these, the least probable terms are left out. They bound the time and the memory."""


@dataclass(frozen=True, eq=False)
class Neighbours:
    terms: Ints
    """Positions, the most probable term first."""
    close: Flags
    """For each pair of those, whether they may be in one set."""
    percent: np.ndarray | None
    """Their absolute correlation in percent, or 0 if they are not close. None if unknown."""

    @classmethod
    def of_columns(
        cls, gamma: Indicators, inclusion: Floats, statistics: Statistics
    ) -> "Neighbours":
        """Among the terms that were drawn, those near a place that is likely to hold a signal."""

        def leading(terms: Ints, most_columns: int) -> Ints:
            return terms[np.cumsum(statistics.widths[terms]) <= most_columns]

        drawn = leading(_in_doubt(gamma, inclusion), _MOST_SEARCHED_COLUMNS)
        seeds = leading(drawn[inclusion[drawn] >= LEAST_SEED], _MOST_SEED_COLUMNS)
        if inclusion[drawn].sum() < LEAST_PROBABILITY:
            seeds = seeds[:0]
        near = _correlations(statistics, seeds, drawn) >= LEAST_CORRELATION
        promising = (near @ inclusion[drawn] >= LEAST_PROBABILITY) & (near.sum(axis=1) > 1)
        terms = leading(drawn[near[promising].any(axis=0)], _MOST_KEPT_COLUMNS)
        correlations = _correlations(statistics, terms, terms)
        close = correlations >= LEAST_CORRELATION
        return cls(terms, close, np.rint(100 * correlations * close).astype(np.int8))

    @classmethod
    def of_draws(cls, gamma: Indicators, inclusion: Floats) -> "Neighbours":
        """Without the columns: terms of which each at least halves the other's odds."""
        terms = _in_doubt(gamma, inclusion)
        terms = terms[inclusion[terms] >= LEAST_SEED][:_MOST_SEED_COLUMNS]
        draws = gamma.reshape(-1, gamma.shape[-1])[:, terms].astype(float)
        both, alone = draws.T @ draws, draws.T @ (1 - draws)
        neither = len(draws) - both - alone - alone.T
        close = 2 * both * neither < alone * alone.T
        return cls(terms, close | np.eye(len(terms), dtype=bool), None)

    def least_correlation(self, terms: Ints) -> float:
        """Between any two members of a set."""
        if len(terms) == 1:
            return 1.0
        if self.percent is None:
            return np.nan
        members = np.isin(self.terms, terms)
        return float(self.percent[np.ix_(members, members)].min() / 100)


def _in_doubt(gamma: Indicators, inclusion: Floats) -> Ints:
    """The terms that were drawn and are not certain, the most probable first."""
    drawn = gamma.reshape(-1, gamma.shape[-1]).max(axis=0) > 0
    terms = np.flatnonzero(drawn & (inclusion < MOST_PROBABILITY))
    return terms[np.argsort(-inclusion[terms], kind="stable")]


def _correlations(statistics: Statistics, first: Ints, second: Ints) -> np.ndarray:
    """For each pair of terms, the largest absolute correlation between a column of each."""
    if not len(first):
        return np.zeros((0, len(second)))
    columns, starts = [], []
    for terms in first, second:
        widths = statistics.widths[terms]
        starts.append(np.cumsum(widths) - widths)
        shifts = np.repeat(statistics.starts[terms] - starts[-1], widths)
        columns.append(statistics.columns[shifts + np.arange(widths.sum())].astype(np.float32))
    sizes = np.abs(columns[0] @ columns[1].T)
    if sizes.shape == (len(first), len(second)):
        return sizes
    return np.maximum.reduceat(np.maximum.reduceat(sizes, starts[0]), starts[1], axis=1)
