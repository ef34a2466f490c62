"""The slow, obvious scorer that checks the fast engines: NumPy and SciPy, a QR for each model.

It shares the definitions of the priors with them, and no scoring code. A `model` is a `gpm.Model`.
"""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaln, expit, log_expit

from gpm.basics import validate
from gpm.basics.arrays import Flags, Floats, Indicators
from gpm.basics.floors import SMALLEST_Z
from gpm.basics.messages import listed
from gpm.data.singular import DEPENDENT
from gpm.priors.g import BIC, GeneralizedG, GPrior, MixturePrior, PointPrior, ScaledInvChi2, Sizes
from gpm.priors.models import Nested

MOST_MODELS = 2**17
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)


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


class Conditional(NamedTuple):
    """Posterior moments given one model, of the intercept and then all columns."""

    mean: Floats
    covariance: Floats
    noise_variance: float
    """The mean of σ²."""


class _Fit(NamedTuple):
    columns: np.ndarray
    """The positions of the intercept, the forced and the chosen columns, in that order."""
    triangle: Floats
    """The R of those columns and the response, each less its value in the first row."""
    sizes: Sizes
    null_rss: float
    z: float


def log_bayes_factor(
    prior: GPrior, one_minus_r2: float, *, n: int, k: int, p: int, k0: int = 1
) -> float:
    """log ∫ (1+g)^((n−k0−k)/2) (1+gz)^(−(n−k0)/2) π(g) dg, where z is `one_minus_r2`.

    The model has k of the p candidate columns, and k0 forced ones, the intercept among them.
    """
    z = validate.number("one_minus_r2", one_minus_r2, above=0)
    n, p, k0 = validate.count("n", n), validate.count("p", p), validate.count("k0", k0)
    if z > 1:
        raise ValueError(f"one_minus_r2 must be at most 1; got {z!r}")
    if validate.count("k", k, least=0) > min(p, n - k0 - 1):
        raise ValueError(f"k must be at most p = {p} and below n − k0 = {n - k0}; got {k}")
    sizes = Sizes(n, k, p, k0)
    if k == 0:
        return 0.0
    if isinstance(prior, BIC):
        return -n / 2 * math.log(z) - k / 2 * math.log(n)
    if isinstance(prior, GeneralizedG):
        second = prior.a + 1
        first = (n - k0 - k) / 2 - second
        return float(betaln(k / 2 + second, first) - betaln(second, first) - first * math.log(z))
    if isinstance(prior, ScaledInvChi2) and prior.approximate:
        shape, scale = prior.shape_and_scale(sizes)
        log_gammas = math.lgamma(shape + k / 2) - math.lgamma(shape)
        return log_gammas - (n - k0) / 2 * math.log(z) - k / 2 * math.log(scale)
    if isinstance(prior, PointPrior):
        return float(_log_likelihood(prior.value(np.array([z]), sizes), z, sizes)[0])
    return _log_sum(_quadrature(prior, z, sizes)[1])


def log_marginal(model: Any, terms: Collection[str]) -> float:
    """The log marginal likelihood of the model with the named and the forced terms.

    It is −inf if the columns are dependent, or leave no residual degree of freedom.
    """
    fit = _fit(model, _chosen(model, terms))
    return -math.inf if fit is None else _log_marginal(model, fit)


def conditional(model: Any, terms: Collection[str]) -> Conditional:
    """The posterior moments of the parameters, given the named and the forced terms."""
    fit = _fit(model, _chosen(model, terms))
    if fit is None:
        raise ValueError(f"the model with {listed(terms)} is singular or has too few rows")
    return _conditional(model, fit)


def posterior(model: Any) -> Posterior:
    """The exact posterior by brute force, at about a millisecond a model."""
    terms = model.design.terms
    chosen, log_priors = map(np.array, zip(*_prior_weights(model), strict=True))
    scores = np.full(len(chosen), -np.inf)
    means, variances = np.zeros((2, len(chosen), len(terms.columns)))
    for i, each in enumerate(chosen):
        if (fit := _fit(model, each)) is not None:
            scores[i] = log_priors[i] + _log_marginal(model, fit)
            given = _conditional(model, fit)
            means[i], variances[i] = given.mean[1:], np.diag(given.covariance)[1:]
    probability = np.exp(scores - scores.max())
    probability /= probability.sum()
    gamma, mean = chosen[:, ~terms.forced].astype(np.int8), probability @ means
    return Posterior(
        gamma=gamma,
        probability=probability,
        inclusion=pd.Series(probability @ chosen, index=terms.names),
        size_probability=np.bincount(gamma.sum(axis=1), probability),
        log_evidence=_log_sum(scores) - _log_sum(log_priors),
        mean=pd.Series(mean, index=terms.columns),
        sd=pd.Series(np.sqrt(probability @ (variances + (means - mean) ** 2)), index=terms.columns),
    )


def _prior_weights(model: Any) -> Iterator[tuple[Flags, float]]:
    """Each allowed model, over all terms, with its unnormalised log prior."""
    terms, prior = model.design.terms, model.model_prior
    candidates = np.flatnonzero(~terms.forced)
    p, nested = len(candidates), isinstance(prior, Nested)
    by_size, odds = prior.log_size_weights(p), prior.log_odds(terms.candidates)
    room = len(_rows(model).y) - 1 - terms.widths[terms.forced].sum()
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


def _rows(model: Any) -> Any:
    if model.design.rows is None:
        raise ValueError("the reference needs the data's rows, and this model's were streamed")
    return model.design.rows


def _chosen(model: Any, names: Collection[str]) -> Flags:
    terms = model.design.terms
    if unknown := [name for name in names if name not in terms.names]:
        raise ValueError(f"the model has no term {listed(unknown)}")
    return terms.forced | np.array([name in names for name in terms.names])


def _fit(model: Any, chosen: Flags) -> _Fit | None:
    """Weighted least squares, or None for a model that has probability zero."""
    terms, rows = model.design.terms, _rows(model)
    forced = np.flatnonzero(terms.forced_columns)
    added = np.flatnonzero(np.repeat(chosen & ~terms.forced, terms.widths))
    n, k0 = len(rows.y), 1 + len(forced)
    if k0 + len(added) >= n:
        return None
    matrix = np.column_stack([rows.X[:, forced], rows.X[:, added], rows.y])
    matrix = np.column_stack([np.ones(n), matrix - matrix[0]])
    if rows.weights is not None:
        matrix *= np.sqrt(rows.weights)[:, None]
    triangle = np.linalg.qr(matrix, mode="r")
    if _is_singular(triangle[:, k0:-1], k0):
        return None
    null_rss = (triangle[k0:, -1] ** 2).sum()
    sizes = Sizes(n, len(added), rows.X.shape[1] - len(forced), k0)
    columns = np.concatenate([[0], forced + 1, added + 1])
    return _Fit(
        columns, triangle, sizes, null_rss, max(triangle[-1, -1] ** 2 / null_rss, SMALLEST_Z)
    )


def _is_singular(added: Floats, k0: int) -> bool:
    """Whether the forced columns, or given those the others, leave next to nothing of a column."""
    centred, free = (added[1:] ** 2).sum(axis=0), (added[k0:] ** 2).sum(axis=0)
    if np.any(free <= DEPENDENT * centred):
        return True
    _, values, directions = np.linalg.svd(added[k0:] / np.sqrt(free), full_matrices=False)
    inflation = ((directions.T / np.maximum(values, np.finfo(float).eps)) ** 2).sum(axis=1)
    return bool(np.any(inflation * DEPENDENT >= 1))


def _log_marginal(model: Any, fit: _Fit) -> float:
    """log BF + log Γ(f/2) − (f/2) log(π RSS0) − ½ log|X0'WX0| + ½ Σ log w, with f = n − k0."""
    (n, k, p, k0), weights = fit.sizes, _rows(model).weights
    return float(
        log_bayes_factor(model.prior, fit.z, n=n, k=k, p=p, k0=k0)
        + math.lgamma((n - k0) / 2)
        - (n - k0) / 2 * math.log(math.pi * fit.null_rss)
        - np.log(np.abs(np.diag(fit.triangle)[:k0])).sum()
        + (0 if weights is None else np.log(weights).sum() / 2)
    )


def _conditional(model: Any, fit: _Fit) -> Conditional:
    """Given g and σ², the entries of Rβ are independent and normal.

    For a chosen column, the mean and the variance of least squares are shrunk by s = g/(1+g).
    """
    rows, (n, k, _, k0) = _rows(model), fit.sizes
    g, mass = _g_posterior(model.prior, fit.z, fit.sizes)
    kept = 1 / (1 + g)
    s = 1 - kept
    freedom = n - k0 - k * isinstance(model.prior, BIC)
    noise = fit.null_rss * (kept + s * fit.z) / (freedom - 2 if freedom > 2 else math.nan)
    free = np.arange(k0 + k) >= k0
    rotated = fit.triangle[:-1, -1]
    mean = rotated * np.where(free, mass @ s, 1)
    covariance = np.diag(np.where(free, mass @ (s * noise), mass @ noise))
    covariance += mass @ (s - mass @ s) ** 2 * np.outer(rotated * free, rotated * free)
    back = np.zeros((1 + rows.X.shape[1], k0 + k))
    back[fit.columns] = np.linalg.inv(fit.triangle[:-1, :-1])
    back[0] -= rows.X[0] @ back[1:]
    mean = back @ mean
    mean[0] += rows.y[0]
    return Conditional(mean, back @ covariance @ back.T, float(mass @ noise))


def _g_posterior(prior: GPrior, z: float, sizes: Sizes) -> tuple[Floats, Floats]:
    """Values of g, and their probabilities."""
    if isinstance(prior, PointPrior):
        return prior.value(np.array([z]), sizes), np.ones(1)
    g, logs = _quadrature(prior, z, sizes)
    return g, np.exp(logs - _log_sum(logs))


def _log_likelihood(g: Floats, z: float, sizes: Sizes) -> Floats:
    return ((sizes.freedom - sizes.k) * np.log1p(g) - sizes.freedom * np.log1p(g * z)) / 2


def _quadrature(prior: MixturePrior, z: float, sizes: Sizes) -> tuple[Floats, Floats]:
    """Nodes g, and the logs of terms that sum to the Bayes factor.

    Gauss-Legendre panels close in on the mass, and then halve until the sum stands still.
    """
    edges, previous = np.linspace(-600.0, 600.0, 65), math.inf
    while len(edges) < 2**16:
        half = (edges[1] - edges[0]) / 2
        g, log_slope = _onto(*prior.support(sizes), edges[:-1, None] + half * (1 + _NODES))
        with np.errstate(over="ignore", divide="ignore"):
            logs = prior.log_density(g.ravel(), sizes).reshape(g.shape)
        logs = logs + _log_likelihood(g, z, sizes) + log_slope + np.log(half * _WEIGHTS)
        total = _log_sum(logs)
        if abs(total - previous) < 1e-10 + 1e-14 * (sizes.n + abs(total)):
            return g.ravel(), logs.ravel()
        held = np.flatnonzero(logs.max(axis=1) > total - 50)
        first, last = max(held[0] - 1, 0), min(held[-1] + 2, len(edges) - 1)
        edges = np.linspace(edges[first], edges[last], max(2 * (last - first), 32) + 1)
        previous = total
    raise ValueError(f"the integral over g does not converge under {prior!r}")


def _onto(lower: float, upper: float, u: Floats) -> tuple[Floats, Floats]:
    """Map the real line onto an interval: g, and log dg/du."""
    if math.isinf(upper):
        return lower + np.exp(u), u
    width = upper - lower
    return lower + width * expit(u), math.log(width) + log_expit(u) + log_expit(-u)


def _log_sum(logs: Floats) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
