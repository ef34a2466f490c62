"""The slow, obvious scorer that checks the fast engines: NumPy and SciPy, one model at a time.

It shares the definitions of the priors with them, and no scoring code. A `model` is a `gpm.Model`.
"""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpm.basics.arrays import Flags, Floats, Indicators
from gpm.basics.messages import listed
from gpm.priors.models import Nested
from gpm.reference import grouped, laplace, normal
from gpm.reference.common import Conditional, Scored
from gpm.reference.integral import log_sum
from gpm.reference.normal import log_bayes_factor

__all__ = ["conditional", "log_bayes_factor", "log_marginal", "posterior"]

MOST_MODELS = 2**17


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posterior over all models that the prior allows, singular ones included."""

    gamma: Indicators
    """(models, candidate terms), the smallest models first."""
    probability: Floats
    inclusion: pd.Series
    """For all terms, in design order."""
    size_probability: Floats
    """For the sizes 0 to the limit, in candidate terms."""
    log_evidence: float
    mean: pd.Series
    """Of each column's coefficient, averaged over the models."""
    sd: pd.Series


def log_marginal(model: Any, terms: Collection[str]) -> float:
    """The log marginal likelihood of the model with the named and the forced terms.

    It is −inf if the columns are dependent, or leave no residual degree of freedom.
    """
    scored = _score(model, _chosen(model, terms))
    return -math.inf if scored is None else scored.log_marginal


def conditional(model: Any, terms: Collection[str]) -> Conditional:
    """The posterior moments of the parameters, given the named and the forced terms.

    Beyond normal errors they are those of Laplace's approximation, at the median of g.
    """
    scored = _score(model, _chosen(model, terms))
    if scored is None:
        raise ValueError(f"the model with {listed(terms)} is singular or has too few rows")
    return scored.conditional


def posterior(model: Any) -> Posterior:
    """The exact posterior by brute force, at about a millisecond a model."""
    terms = model.design.terms
    chosen, log_priors = map(np.array, zip(*_prior_weights(model), strict=True))
    scores = np.full(len(chosen), -np.inf)
    means, variances = np.zeros((2, len(chosen), len(terms.columns)))
    for i, each in enumerate(chosen):
        if (scored := _score(model, each)) is not None:
            scores[i], given = log_priors[i] + scored.log_marginal, scored.conditional
            means[i], variances[i] = given.mean[1:], np.diag(given.covariance)[1:]
    probability = np.exp(scores - scores.max())
    probability /= probability.sum()
    gamma, mean = chosen[:, ~terms.forced].astype(np.int8), probability @ means
    return Posterior(
        gamma=gamma,
        probability=probability,
        inclusion=pd.Series(probability @ chosen, index=terms.names),
        size_probability=np.bincount(gamma.sum(axis=1), probability),
        log_evidence=log_sum(scores) - log_sum(log_priors),
        mean=pd.Series(mean, index=terms.columns),
        sd=pd.Series(np.sqrt(probability @ (variances + (means - mean) ** 2)), index=terms.columns),
    )


def _score(model: Any, chosen: Flags) -> Scored | None:
    if model.design.grouping:
        return grouped.score(model, chosen)
    return (normal if model.family.name == "gaussian" else laplace).score(model, chosen)


def _prior_weights(model: Any) -> Iterator[tuple[Flags, float]]:
    """Each allowed model, over all terms, with its unnormalised log prior."""
    terms, prior = model.design.terms, model.model_prior
    candidates = np.flatnonzero(~terms.forced)
    p, nested = len(candidates), isinstance(prior, Nested)
    by_size, odds = prior.log_size_weights(p), prior.log_odds(terms.candidates)
    room = model.family.count_rows(model.design) - model.design.statistics.k0
    limit = min(model.max_size or p, (np.cumsum(np.sort(terms.widths[candidates])) < room).sum())
    sizes = [size for size in range(limit + 1) if by_size[size] > -np.inf]
    counts = itertools.accumulate(1 if nested else math.comb(p, size) for size in sizes)
    if any(count > MOST_MODELS for count in counts):
        raise ValueError(
            f"brute force takes at most {MOST_MODELS:,} models, and {p:,} candidate terms make "
            "more. Set max_size, or use model.enumerate"
        )
    needs = {"strong": all, "weak": any, "none": lambda present: True}[model.heredity]
    for size in sizes:
        for subset in map(list, itertools.combinations(range(size if nested else p), size)):
            chosen = terms.forced.copy()
            chosen[candidates[subset]] = True
            families = (list(terms.parents[term]) for term in candidates[subset])
            if all(needs(chosen[parents]) for parents in families if parents):
                yield chosen, by_size[size] + odds[subset].sum()


def _chosen(model: Any, names: Collection[str]) -> Flags:
    terms = model.design.terms
    if unknown := [name for name in names if name not in terms.names]:
        raise ValueError(f"the model has no term {listed(unknown)}")
    return terms.forced | np.array([name in names for name in terms.names])
