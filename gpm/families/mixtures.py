"""Quantiles of a new observation, whose distribution is a mixture over the posterior draws."""

from collections.abc import Callable

import numpy as np

from gpm.basics.arrays import Floats, Ints

_LEAST_STRATA = 96
_STRATA_IN_A_TAIL = 6
_NARROWING = 2.0**-7
"""A continuous quantile is bracketed this much more closely, and then interpolated."""


def representatives(eta: Floats, tail: float) -> Ints:
    """For each row of (row, draw), draws at evenly spaced ranks, which stand for all of them."""
    draws = eta.shape[1]
    count = min(max(_LEAST_STRATA, int(_STRATA_IN_A_TAIL / tail)), draws)
    return np.argsort(eta, axis=1)[:, ((np.arange(count) + 0.5) * draws / count).astype(int)]


def quantiles(
    cdf: Callable[[Ints, Floats], Floats], level: float, low: Floats, high: Floats, discrete: bool
) -> Floats:
    """The least value at which each row's `cdf(rows, values)` reaches `level`, by bisection.

    `low` and `high` are a first guess at a bracket.
    """
    rows = np.arange(len(low))
    low, high = np.minimum(low, high) - discrete, np.maximum(low, high)
    below, above = cdf(rows, low), cdf(rows, high)
    step = np.maximum(high - low, 1e-3 * np.abs(high) + 1e-300)
    while len(out := np.flatnonzero(((below >= level) | (above < level)) & np.isfinite(step))):
        low[out] -= step[out] * (below[out] >= level)
        high[out] += step[out] * (above[out] < level)
        below[out], above[out], step[out] = cdf(out, low[out]), cdf(out, high[out]), 2 * step[out]
    width, is_positive = high - low, low > 0

    def closest() -> Floats:
        """It follows `high` down, as a first bracket can span many powers of ten."""
        if discrete:
            return np.maximum(1, 1e-9 * high)
        return np.where(is_positive, np.minimum(width, high), width) * _NARROWING

    while len(wide := np.flatnonzero(high - low > closest())):
        middle = (low[wide] + high[wide]) / 2
        middle = np.floor(middle) if discrete else middle
        reached = cdf(wide, middle)
        up, down = reached < level, ~(reached < level)
        low[wide[up]], below[wide[up]] = middle[up], reached[up]
        high[wide[down]], above[wide[down]] = middle[down], reached[down]
    return high if discrete else low + (high - low) * (level - below) / (above - below)
