"""The sets as a table, and in words."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from gpm.basics.numerals import percent
from gpm.results.layout import chains_and_draws, figures_of
from gpm.results.sets.search import FEWEST_DRAWS, USUAL_PROBABILITY
from gpm.results.sets.stored import neighbours_of, sets_of

_IN_WORDS = dict(enumerate(["two", "three", "four", "five", "six", "seven", "eight", "nine"], 2))
_MOST_NAMED = 12


def credible_sets(idata: xr.DataTree, prob: float = USUAL_PROBABILITY) -> pd.DataFrame:
    """A row for each signal: a few correlated terms, of which at least one is in with `prob`.

    `terms` is a tuple, the most probable first, and no term is in two sets. `correlation` is the
    least absolute one between two members, which is at least 0.5. A term that reaches `prob` alone
    is a set of one. Forced terms are in no set.
    """
    sets, names = sets_of(idata, prob), figures_of(idata)["term"].values
    if (draws := math.prod(chains_and_draws(idata))) < FEWEST_DRAWS:
        raise ValueError(f"credible sets need at least {FEWEST_DRAWS} draws; got {draws}")
    neighbours, index = neighbours_of(idata), pd.RangeIndex(1, len(sets) + 1, name="set")
    members = [tuple(names[found.terms].tolist()) for found in sets]
    columns = {
        "terms": pd.Series(members, index, dtype=object),
        "probability": np.array([found.probability for found in sets]),
        "size": np.array([len(found.terms) for found in sets], dtype=np.int64),
        "correlation": np.array([neighbours.least_correlation(found.terms) for found in sets]),
    }
    return pd.DataFrame(columns, index)


@dataclass(frozen=True)
class SharedSet:
    """A 95% set whose terms stand in for each other. As text, it is a plain sentence."""

    terms: tuple[str, ...]
    """The most probable first."""
    probability: float
    hidden: bool
    """Whether no member reaches one half on its own."""

    @property
    def lead(self) -> str:
        count = _IN_WORDS.get(len(self.terms), f"{len(self.terms):,}")
        return f"At least one of these {count} matters"

    def __str__(self) -> str:
        rest = len(self.terms) - _MOST_NAMED
        more = f" and {rest:,} more" if rest > 0 else ""
        names = ", ".join(self.terms[:_MOST_NAMED])
        return f"{self.lead} ({percent(self.probability)}): {names}{more}."


def shared_sets(idata: xr.DataTree) -> list[SharedSet]:
    """What should lead a summary of the result, those that single terms hide coming first."""
    figures = figures_of(idata)
    names, inclusion = figures["term"].values, figures["inclusion"].values
    shared = [
        SharedSet(
            tuple(names[found.terms].tolist()), found.probability, found.hides_a_signal(inclusion)
        )
        for found in sets_of(idata)
        if found.is_shared
    ]
    return sorted(shared, key=lambda each: not each.hidden)
