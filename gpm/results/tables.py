"""Tables and choices of terms, read from a result of either engine."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logit

from gpm.basics import validate
from gpm.basics.arrays import Flags, Floats, Ints
from gpm.basics.messages import listed
from gpm.results.layout import chains_and_draws, coefficient_names, figures_of
from gpm.results.sets.groups import group_inclusion

_UNDERFLOW = 1e-280
"""The engines drop masses under about 1e-300, and no number of models makes those sum to this."""
_RULE_OF_THREE = 3
"""An event that N draws never show has a probability under 3/N, with 95% confidence."""
_SETTLED = 0.01
"""A log Bayes factor that is known this closely counts as a value."""


def inclusion(
    idata: xr.DataTree, groups: Mapping[str, Sequence[str]] | None = None
) -> pd.DataFrame:
    """A row for each term: its probability, Monte Carlo error, prior and log Bayes factor.

    The Bayes factor is the posterior odds of inclusion over the prior odds. It is NaN for a term
    about which the prior leaves no doubt, such as a forced one. Where `is_bound` is 1 the
    result does not fix it, and the value is the one nearest to no evidence that the result allows.

    With `groups`, which maps names to lists of terms, there is a row for each group instead: the
    probability that any of its terms is in, the Monte Carlo error, and the mean number that are in.
    """
    if groups is not None:
        return group_inclusion(idata, groups)
    figures = figures_of(idata)
    probability, prior = figures["inclusion"].values, idata["design/prior_inclusion"].to_numpy()
    exclusion, (unseen_in, unseen_out) = figures["exclusion"].values, _unseen(idata)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_prior_odds = np.where((prior > 0) & (prior < 1), logit(prior), np.nan)
        least = np.log(probability) - np.log(exclusion + unseen_out) - log_prior_odds
        most = np.log(probability + unseen_in) - np.log(exclusion) - log_prior_odds
    columns = {
        "probability": probability,
        "mcse": figures["mcse"].values,
        "prior": prior,
        "log_bayes_factor": np.clip(0, least, most),
        "is_bound": (most - least > _SETTLED).astype(np.int8),  # keeps the table numeric
    }
    return pd.DataFrame(columns, index=pd.Index(_names(idata), name="term"))


def _unseen(idata: xr.DataTree) -> tuple[Floats | float, Floats | float]:
    """The most that each term's probabilities of being in, and out, may lack.

    Enumeration loses what underflows, and what pruning skips. Where a sampler's sum is empty, the
    move may only have been barred in every draw, so no more is known than that no draw made it.
    The exception is leaving, for a term that is always free to: that sum can only underflow.
    """
    figures = figures_of(idata)
    if "exact" in idata.children:
        bound = float(figures["error_bound"])
        skipped = bound / (1 - bound)  # relative to the models that were scored
        return skipped + _UNDERFLOW, skipped + _UNDERFLOW
    inside, outside = figures["inclusion"].values, figures["exclusion"].values
    never_drawn = _RULE_OF_THREE / math.prod(chains_and_draws(idata))
    # Format 1 does not record this, and a plain count of the draws gives exactly 0.
    removable = np.asarray(idata["design"].get("removable", 0), dtype=bool) & (outside > 0)
    return (
        np.where(inside < _UNDERFLOW, never_drawn, 0),
        np.where((outside < _UNDERFLOW) & ~removable, never_drawn, _UNDERFLOW),
    )


def top_models(idata: xr.DataTree, n: int = 10) -> pd.DataFrame:
    """The `n` most probable of the models that the result keeps: probability, size and terms.

    `terms` lists the forced terms too, and `size` does not count them.
    """
    figures = figures_of(idata).isel(rank=slice(validate.count("n", n)))
    models, names = figures["top_gamma"].values != 0, _names(idata)
    columns = {
        "probability": figures["top_probability"].values,
        "size": (models & ~forced_terms(idata)).sum(axis=1),
        "terms": [names[model].tolist() for model in models],
    }
    return pd.DataFrame(columns, index=pd.Index(figures["rank"].values, name="rank"))


def median_model(idata: xr.DataTree) -> list[str]:
    """The terms whose probability is at least one half, the forced ones included.

    Where heredity, the size limit or dependent columns rule that model out, this is an allowed
    model close to it.
    """
    chosen = figures_of(idata)["median_gamma"].values != 0
    return _names(idata)[chosen].tolist()


def model_size(idata: xr.DataTree) -> pd.DataFrame:
    """The posterior and the prior probability of each number of terms, forced ones apart."""
    posterior = figures_of(idata)["size_probability"]
    prior = idata["design/prior_size_probability"].to_numpy()
    index = pd.Index(posterior["size"].values, name="size")
    return pd.DataFrame({"probability": posterior.values, "prior": prior}, index=index)


def select_by_fdr(idata: xr.DataTree, level: float = 0.05) -> list[str]:
    """The longest list of terms in which the expected share of false ones is at most `level`.

    Forced terms are listed, but are not discoveries and do not count toward the share.
    """
    exclusion, selected = figures_of(idata)["exclusion"].values, forced_terms(idata)
    validate.number("level", level, above=0, below=1)
    candidates = np.flatnonzero(~selected & (exclusion < 1))
    ranked = candidates[np.argsort(exclusion[candidates], kind="stable")]
    rate = np.cumsum(exclusion[ranked]) / np.arange(1, len(ranked) + 1)
    selected[ranked[rate <= level]] = True
    return _names(idata)[selected].tolist()


def pick_columns(idata: xr.DataTree, columns: int | Sequence[str]) -> Ints:
    """As `pick`, among the coefficients. Forced terms of few columns come before wide factors."""
    owners = idata["design/term_of_column"].to_numpy()
    forced = forced_terms(idata)[owners]
    scores = figures_of(idata)["inclusion"].values[owners] + forced / np.bincount(owners)[owners]
    return pick(pd.Series(scores, index=coefficient_names(idata)), columns, forced)


def pick(scores: pd.Series, terms: int | Sequence[str], forced: Flags | None = None) -> Ints:
    """The positions of the named terms in that order, or of so many with the highest scores.

    Those that are `forced` get a third of the places, and any that the others leave.
    """
    if not np.iterable(terms):
        count = validate.count("the number to take", terms)
        order = np.argsort(-scores.to_numpy(), kind="stable")
        is_forced = np.zeros(len(order), dtype=bool) if forced is None else forced[order]
        waits = is_forced & (np.cumsum(is_forced) > count // 3)
        return order[np.sort(np.argsort(waits, kind="stable")[:count])]
    wanted = pd.Index([terms] if isinstance(terms, str) else list(terms)).unique()
    positions = scores.index.get_indexer(wanted)
    if not len(wanted):
        raise ValueError("the list of names is empty")
    if (positions < 0).any():
        unknown = listed(wanted[positions < 0])
        raise ValueError(f"cannot find {unknown} among {listed(scores.index)}")
    return positions


def forced_terms(idata: xr.DataTree) -> Flags:
    return idata["design/forced"].to_numpy() != 0


def _names(idata: xr.DataTree) -> np.ndarray:
    return idata["design/term"].to_numpy()
