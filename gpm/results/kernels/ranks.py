"""Quantiles of draws. Bisection on vectorised counts is several times quicker than sorting."""

import math

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.jit import entry, hot
from gpm.compiled.simd import LANES, if_less, load, splat, total


def rank_intervals(values: Floats, sd: Floats, tail: float, bounds: Floats) -> None:
    """Fill `bounds` (2, rows) with each row's quantiles at `tail` and 1 − `tail`, as NumPy's.

    Row i must have the mean zero and the standard deviation sd[i].
    """
    _rank_rows(values, np.full(-(-values.shape[1] // LANES) * LANES, np.inf), sd, tail, bounds)


@entry
def _rank_rows(values: Floats, row: Floats, sd: Floats, tail: float, bounds: Floats) -> None:
    draws = values.shape[1]
    for i in range(len(values)):
        for side in range(2):
            sign = 1 - 2 * side
            for d in range(draws):
                row[d] = sign * values[i, d]
            bounds[side, i] = sign * _at_place(row, tail * (draws - 1), sd[i] * math.sqrt(draws))


@hot
def _at_place(row: Floats, place: float, reach: float) -> float:
    """The sorted row, interpolated at a fractional index. Its values lie within ± `reach`."""
    low, high, wanted = -reach, reach, math.floor(place) + 1
    while high - low > 1e-15 * reach:
        cut, counts = (low + high) / 2, splat(0.0)
        for d in range(0, len(row), LANES):
            counts += if_less(load(row, d), cut, 1.0, 0.0)
        if total(counts) == wanted:
            below, above = -reach, reach
            for value in row:
                below = value if below < value < cut else below
                above = value if cut <= value < above else above
            return below + (place % 1) * (above - below)
        low, high = (cut, high) if total(counts) < wanted else (low, cut)
    return low  # no cut parts equal values
