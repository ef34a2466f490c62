"""Descriptive statistics that were written above or below a table, under any label or none."""

import numpy as np
import pandas as pd

from gpm.basics.arrays import Flags, Floats

_LONGEST_BLOCK = 12
_FEWEST_ROWS = 8
_MOST_ROWS = 100_000
"""In a longer table the search would cost time, and only labels are heeded."""
_MOST_COLUMNS = 8
_MOST_DECIMALS = 6
_MOST_LEVELS = 5
_LOOKED_AT = 1_000
_NEAR = 0.02
"""In standard deviations. An observation is so near to its column's mean once in 60 times."""


def descriptives_in(table: pd.DataFrame) -> list[int]:
    """The positions of first or last rows, each of which is one statistic of all the others.

    An observation may well equal the medians or the minima, so one of the rows must hold the means
    or the standard deviations.
    """
    if len(table) > _MOST_ROWS:
        return []
    numbers = table.select_dtypes("number", exclude="timedelta").iloc[:, :_MOST_COLUMNS]
    values, places = numbers.to_numpy(float), np.arange(len(table))
    # Columns must keep enough values for their statistics, whichever rows are taken away.
    longest = min(_LONGEST_BLOCK, len(table) - _FEWEST_ROWS)
    values = values[:, np.isfinite(values).sum(axis=0) >= max(longest, 0) + 2]
    with np.errstate(all="ignore"):
        for size in range(longest, 0, -1):
            if _describes(values[-size:], values[:-size]):
                return places[-size:].tolist()
            if _describes(values[:size], values[size:]):
                return places[:size].tolist()
    return []


def _describes(block: Floats, rest: Floats) -> bool:
    mean, sd = np.nanmean(rest, axis=0), np.nanstd(rest, axis=0, ddof=1)
    # A designed experiment has few levels in each column, and its centre point holds their means.
    is_measured = np.array(
        [len(np.unique(one)) > _MOST_LEVELS for one in rest[:_LOOKED_AT].T], bool
    )
    telling = [
        row
        for statistic in (mean, sd)
        for row in block[_are_rounded(block, statistic)]
        if (is_measured & (abs(row - statistic) < _NEAR * sd) & (rest != row).all(axis=0)).sum() > 1
    ]
    if not telling:
        return False
    count = np.isfinite(rest).sum(axis=0)
    quartiles = np.nanquantile(rest, [0, 0.25, 0.5, 0.75, 1], axis=0)
    spreads = sd, sd**2, sd / np.sqrt(count), np.nanstd(rest, axis=0), quartiles[4] - quartiles[0]
    statistics = mean, count, np.nansum(rest, axis=0), *quartiles, *spreads
    return bool(np.any([_are_rounded(block, one) for one in statistics], axis=0).all())


def _are_rounded(rows: Floats, statistic: Floats) -> Flags:
    """The rows in which every number is the statistic, to as many decimals as it shows."""
    steps = 10.0 ** -np.arange(_MOST_DECIMALS + 1)
    shown = np.select([rows.round(at) == rows for at in range(len(steps))], list(steps), steps[-1])
    alike = np.isclose(rows, statistic, rtol=1e-6, atol=shown / 2)
    given = np.isfinite(rows)
    return (alike | ~given).all(axis=1) & given.any(axis=1)
