"""Descriptive statistics that were written above or below a table, under any label or none."""

from collections.abc import Sequence
from itertools import pairwise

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
_SURE_CELLS = 8
"""So many numbers do not all equal their groups' statistics by chance, even if whole."""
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


def group_tables_in(table: pd.DataFrame, starts: Sequence[int]) -> list[int]:
    """The positions of later tables, each of one statistic for the groups of the rows above.

    `starts` are the positions of rows that came right under a title or a header.
    """
    found: list[int] = []
    for start, stop in pairwise([*starts[-_LONGEST_BLOCK:], len(table)]):
        if stop - start <= min(start // 2 + 1, _LOOKED_AT):
            block, above = table.iloc[start:stop], table.iloc[np.delete(np.arange(start), found)]
            if any(_describes_groups(block, above, key) for key in table.columns[:_MOST_COLUMNS]):
                found += range(start, stop)
    return found


def _describes_groups(block: pd.DataFrame, above: pd.DataFrame, key: str) -> bool:
    """Whether it does in most columns. One row, such as "All", may be of no group."""
    known = block[block[key].notna() & block[key].isin(above[key])]
    if len(known) < max(len(block) - 1, 2) or not known[key].is_unique:
        return False
    numbers = above.drop(columns=key).select_dtypes("number", exclude="timedelta")
    groups = numbers.iloc[:, :_MOST_COLUMNS].groupby(above[key].to_numpy())
    varies = groups.std().gt(0).any()
    names = [name for name in varies.index[varies] if known[name].notna().all()]
    for statistic in ("mean", "median", "std", "sum"):
        expected = groups.agg(statistic).loc[known[key]]
        alike = [
            name
            for name in names
            if _are_rounded(known[[name]].to_numpy(float), expected[[name]].to_numpy(float)).all()
        ]
        is_new = any(not known[name].isin(above[name]).all() for name in alike)
        if 2 * len(alike) > len(names) and (is_new or len(known) * len(alike) >= _SURE_CELLS):
            return True
    return False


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
