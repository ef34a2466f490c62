"""Tables and choices of terms, read from a result of either engine."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logit

from gpm.basics import validate
from gpm.basics.arrays import Flags, Floats, Ints
from gpm.basics.messages import listed
from gpm.data.terms import INTERCEPT
from gpm.results.layout import chains_and_draws, coefficient_names, figures_of

MOST_PAIRED_TERMS = 1_000
_BLOCK_CELLS = 1_000_000
_UNDERFLOW = 1e-280
"""The engines drop masses under about 1e-300, and no number of models makes those sum to this."""
_RULE_OF_THREE = 3
"""An event that N draws never show has a probability under 3/N, with 95% confidence."""
_SETTLED = 0.01
"""A log Bayes factor that is known this closely counts as a value."""


def inclusion(idata: xr.DataTree) -> pd.DataFrame:
    """A row for each term: its probability, Monte Carlo error, prior and log Bayes factor.

    The Bayes factor is the posterior odds of inclusion over the prior odds. It is NaN for a term
    about which the prior leaves no doubt, such as a forced one. Where `is_bound` is 1 the
    result does not fix it, and the value is the one nearest to no evidence that the result allows.
    """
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


def coefficients(idata: xr.DataTree, prob: float = 0.9) -> pd.DataFrame:
    """The model-averaged mean, sd and central interval of the intercept and of each column.

    They are in the data's units, and a model without the column counts as a zero.
    """
    figures_of(idata)
    tail = (1 - validate.number("prob", prob, above=0, below=1)) / 2
    beta = idata["posterior/beta"].to_numpy()
    table = np.zeros((1 + beta.shape[-1], 4))
    table[:1] = _describe(idata["posterior/intercept"].to_numpy()[..., None], tail)
    drawn_terms = idata["posterior/gamma"].to_numpy().any(axis=(0, 1))
    drawn = np.flatnonzero(drawn_terms[idata["design/term_of_column"].to_numpy()])
    step = max(_BLOCK_CELLS // beta[..., 0].size, 1)
    for start in range(0, len(drawn), step):
        block = drawn[start : start + step]
        table[1 + block] = _describe(beta.take(block, axis=-1), tail)
    index = pd.Index([INTERCEPT, *coefficient_names(idata).tolist()], name="coefficient")
    return pd.DataFrame(table, index=index, columns=["mean", "sd", "lower", "upper"])


def top_models(idata: xr.DataTree, n: int = 10) -> pd.DataFrame:
    """The `n` most probable of the models that the result keeps: probability, size and terms.

    `terms` lists the forced terms too, and `size` does not count them.
    """
    figures = figures_of(idata).isel(rank=slice(validate.count("n", n)))
    models, names = figures["top_gamma"].values != 0, _names(idata)
    columns = {
        "probability": figures["top_probability"].values,
        "size": (models & ~_forced(idata)).sum(axis=1),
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


def joint_inclusion(idata: xr.DataTree, terms: int | Sequence[str] = 30) -> pd.DataFrame:
    """A row for each pair of terms, from the draws. Pairs that stand in for each other come first.

    `terms` is a list of names, or how many of the most uncertain terms to take. `both` and `either`
    are probabilities, and `independent` is what `both` would be for unrelated terms. `correlation`
    is that of the two indicators: negative for substitutes, positive for terms that need each
    other, and NaN if one of them never changed. A pair is in the list's order, or in design order.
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
    columns = {
        "both": both,
        "either": alone[first] + alone[second] - both,
        "independent": independent,
        "correlation": (both - independent) / (spread[first] * spread[second]),
    }
    names = _names(idata)[chosen]
    index = pd.MultiIndex([names, names], [first, second], names=["first", "second"])
    return pd.DataFrame(columns, index=index).sort_values("correlation", kind="stable")


def select_by_fdr(idata: xr.DataTree, level: float = 0.05) -> list[str]:
    """The longest list of terms in which the expected share of false ones is at most `level`.

    Forced terms are listed, but are not discoveries and do not count toward the share.
    """
    exclusion, selected = figures_of(idata)["exclusion"].values, _forced(idata)
    validate.number("level", level, above=0, below=1)
    candidates = np.flatnonzero(~selected & (exclusion < 1))
    ranked = candidates[np.argsort(exclusion[candidates], kind="stable")]
    rate = np.cumsum(exclusion[ranked]) / np.arange(1, len(ranked) + 1)
    selected[ranked[rate <= level]] = True
    return _names(idata)[selected].tolist()


def uncertainty(idata: xr.DataTree) -> pd.Series:
    """The posterior variance of each term's indicator."""
    figures = figures_of(idata)
    return pd.Series(figures["inclusion"].values * figures["exclusion"].values, _names(idata))


def pick(scores: pd.Series, terms: int | Sequence[str]) -> Ints:
    """The positions of the named terms in that order, or of so many with the highest scores."""
    if not np.iterable(terms):
        return np.argsort(-scores.to_numpy(), kind="stable")[
            : validate.count("the number to take", terms)
        ]
    wanted = pd.Index([terms] if isinstance(terms, str) else list(terms)).unique()
    positions = scores.index.get_indexer(wanted)
    if not len(wanted):
        raise ValueError("the list of names is empty")
    if (positions < 0).any():
        unknown = listed(wanted[positions < 0])
        raise ValueError(f"cannot find {unknown} among {listed(scores.index)}")
    return positions


def _forced(idata: xr.DataTree) -> Flags:
    return idata["design/forced"].to_numpy() != 0


def _names(idata: xr.DataTree) -> np.ndarray:
    return idata["design/term"].to_numpy()


def _describe(values: Floats, tail: float) -> Floats:
    """The mean, sd and two quantiles of each column of (chain, draw, column)."""
    draws = values.reshape(-1, values.shape[-1])
    table = np.zeros((draws.shape[1], 4))
    table[:, 0], table[:, 1] = draws.mean(axis=0), draws.std(axis=0)
    # A column with fewer non-zero draws than one tail holds has both quantiles at zero.
    often = np.count_nonzero(draws, axis=0) > tail * (len(draws) - 1) - 1
    table[often, 2:] = np.quantile(draws.T[often], [tail, 1 - tail], axis=1).T
    return table
