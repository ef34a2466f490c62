"""The probability that any of a named group of terms is in."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from gpm.basics.arrays import Floats, Ints
from gpm.basics.messages import listed
from gpm.results.layout import figures_of
from gpm.results.sets.union import probability_of_any, slope_on_count

_BATCHES = 32
"""Over all chains, for a Monte Carlo error."""


def group_inclusion(idata: xr.DataTree, groups: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """See `gpm.inclusion`."""
    figures = figures_of(idata)
    if not isinstance(groups, Mapping):
        raise ValueError(
            "groups must map names to lists of terms, as in {'police': ['Po1', 'Po2']}; "
            f"got {type(groups).__name__}"
        )
    gamma, inclusion = idata["posterior/gamma"].values, figures["inclusion"].values
    rows = []
    for name, members in groups.items():
        terms = _positions(name, members, figures.indexes["term"])
        counts, own = gamma.take(terms, axis=-1).sum(axis=-1, dtype=float), inclusion[terms]
        rows.append([probability_of_any(counts, own), _mcse(counts, figures, terms), own.sum()])
    index, columns = pd.Index(list(groups), name="group"), ["probability", "mcse", "mean_size"]
    return pd.DataFrame(rows, index, columns, dtype=float)


def _positions(group: str, members: Sequence[str], names: pd.Index) -> Ints:
    is_one = isinstance(members, str) or not np.iterable(members)
    wanted = pd.Index([members] if is_one else list(members)).unique()
    if not len(wanted):
        raise ValueError(f"the group {group!r} has no terms")
    if ((positions := names.get_indexer(wanted)) < 0).any():
        raise ValueError(
            f"the group {group!r} names {listed(wanted[positions < 0])}, "
            f"but the terms are {listed(names)}"
        )
    return positions


def _mcse(counts: Floats, figures: xr.Dataset, terms: Ints) -> float:
    """From the draws, and from the terms' own probabilities if those were sampled too."""
    if len(terms) == 1:
        return float(figures["mcse"].values[terms[0]])
    slope = slope_on_count(counts)
    error = _error_of_mean((counts > 0) - slope * counts)
    if "batch_inclusion" not in figures:
        return error
    sums = figures["batch_inclusion"].values.take(terms, axis=-1).sum(axis=-1, dtype=float)
    return float(np.hypot(error, slope * _error_of_mean(sums)))


def _error_of_mean(series: Floats) -> float:
    """By batch means, for (chain, step)."""
    chains, length = series.shape
    parts = np.array_split(series, min(length, -(-_BATCHES // chains)), axis=1)
    means = np.concatenate([part.mean(axis=1) for part in parts])
    return float(means.std(ddof=1) / np.sqrt(len(means))) if len(means) > 1 else np.nan
