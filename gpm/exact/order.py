"""The order in which the walk meets the terms."""

import numpy as np

from gpm.arrays import Flags, Floats, Ints
from gpm.design.statistics import Statistics
from gpm.priors.space import ModelSpace

_RIDGE = 1e-11
_NEARLY_DEPENDENT = 1e8
"""As a variance inflation factor."""
_MOST_COLUMNS = 400
"""Beyond this, backward elimination is not worth its time."""


def walk_order(statistics: Statistics, space: ModelSpace) -> Ints:
    """The terms, the one that is decided first coming last.

    Parents must be decided before their children. Wide and nearly dependent terms come next, as
    they would slow the blocks down. The rest go from strong to weak, which makes the bounds tight
    and keeps the z of a block close together.
    """
    if len(statistics.columns) < min(statistics.freedom, _MOST_COLUMNS):
        strength, dependent = _eliminate_backward(statistics)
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


def _eliminate_backward(statistics: Statistics) -> tuple[Floats, Flags]:
    """The step at which backward elimination drops each term, and the nearly dependent terms."""
    columns, starts = statistics.columns, statistics.starts
    inverse = np.linalg.inv(columns @ columns.T + _RIDGE * np.eye(len(columns)))
    slopes = inverse @ (columns @ statistics.response)
    dependent = _by_term(inverse.diagonal() > _NEARLY_DEPENDENT, statistics) > 0
    steps = np.full(len(dependent), np.inf)
    for step in range(len(steps)):
        losses = _by_term(slopes**2 / np.maximum(inverse.diagonal(), 1), statistics)
        term = np.argmin(np.where(steps < step, np.inf, losses / statistics.widths))
        steps[term] = step
        for column in range(starts[term], starts[term + 1]):
            multiples = inverse[column] / max(inverse[column, column], 1)
            slopes -= multiples * slopes[column]
            inverse -= np.outer(multiples, inverse[column])
    return steps, dependent
