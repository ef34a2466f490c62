"""Pairs of terms that stand in for each other, or need each other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from gpm.results.layout import figures_of
from gpm.results.tables import pick

MOST_PAIRED_TERMS = 1_000


def joint_inclusion(idata: xr.DataTree, terms: int | Sequence[str] = 30) -> pd.DataFrame:
    """A row for each pair of terms, from the draws. Pairs that stand in for each other come first.

    `terms` is a list of names, or how many of the most uncertain terms to take. `both` and `either`
    are probabilities, and `independent` is what `both` would be for unrelated terms. `correlation`
    is that of the two indicators: negative for substitutes, positive for terms that need each
    other, and NaN if one of them never changed. `jointness` is Ley and Steel's: the odds of both
    against exactly one. A pair is in the list's order, or in design order.
    """
    chosen = pick(uncertainty(idata), terms)
    chosen = chosen if np.iterable(terms) else np.sort(chosen)
    if len(chosen) > MOST_PAIRED_TERMS:
        raise ValueError(f"the limit is {MOST_PAIRED_TERMS:,} terms to pair; got {len(chosen):,}")
    gamma = idata["posterior/gamma"].to_numpy().take(chosen, axis=-1)
    draws = gamma.reshape(-1, len(chosen)).astype(float)
    together = draws.T @ draws / len(draws)
    alone, (first, second) = np.diag(together), np.triu_indices(len(chosen), 1)
    both, independent = together[first, second], alone[first] * alone[second]
    spread = np.where((alone > 0) & (alone < 1), np.sqrt(alone * (1 - alone)), np.nan)
    either = alone[first] + alone[second] - both
    with np.errstate(divide="ignore", invalid="ignore"):
        jointness = both / (alone[first] - both + (alone[second] - both))
    columns = {
        "both": both,
        "either": either,
        "independent": independent,
        "correlation": (both - independent) / (spread[first] * spread[second]),
        "jointness": jointness,
    }
    names = idata["design/term"].to_numpy()[chosen]
    index = pd.MultiIndex([names, names], [first, second], names=["first", "second"])
    return pd.DataFrame(columns, index=index).sort_values("correlation", kind="stable")


def uncertainty(idata: xr.DataTree) -> pd.Series:
    """The posterior variance of each term's indicator."""
    figures = figures_of(idata)
    return pd.Series(
        figures["inclusion"].values * figures["exclusion"].values, figures["term"].values
    )
