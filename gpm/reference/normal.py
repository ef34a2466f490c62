"""The normal model, with a QR decomposition for each model."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln

from gpm.basics import validate
from gpm.basics.arrays import Flags, Floats
from gpm.basics.floors import SMALLEST_Z
from gpm.priors.g import BIC, GeneralizedG, GPrior, PointPrior, ScaledInvChi2, Sizes
from gpm.reference.common import Conditional, Scored, is_singular, rows_of
from gpm.reference.integral import log_sum, quadrature

type Whitening = Callable[[Floats], Floats]
"""Makes correlated rows independent. It gets them scaled by the roots of their weights."""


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
    return log_sum(quadrature(prior, sizes, lambda g: _log_likelihood(g, z, sizes))[1])


def score(model: Any, chosen: Flags, whiten: Whitening | None = None) -> Scored | None:
    """None for a model that has probability zero. The Jacobian of `whiten` is left out."""
    fit = _fit(model, chosen, whiten)
    return None if fit is None else Scored(_log_marginal(model, fit), _conditional(model, fit))


def _response(rows: Any) -> Floats:
    return rows.y if rows.offset is None else rows.y - rows.offset


def _fit(model: Any, chosen: Flags, whiten: Whitening | None) -> _Fit | None:
    """Weighted least squares, or None for a model that has probability zero."""
    terms, rows = model.design.terms, rows_of(model)
    forced = np.flatnonzero(terms.forced_columns)
    added = np.flatnonzero(np.repeat(chosen & ~terms.forced, terms.widths))
    n, k0 = len(rows.y), 1 + len(forced)
    if k0 + len(added) >= n:
        return None
    matrix = np.column_stack([rows.X[:, forced], rows.X[:, added], _response(rows)])
    matrix = np.column_stack([np.ones(n), matrix - matrix[0]])
    if rows.weights is not None:
        matrix *= np.sqrt(rows.weights)[:, None]
    triangle = np.linalg.qr(whiten(matrix) if whiten else matrix, mode="r")
    if is_singular(triangle[:, k0:-1], k0):
        return None
    null_rss = (triangle[k0:, -1] ** 2).sum()
    sizes = Sizes(n, len(added), rows.X.shape[1] - len(forced), k0)
    columns = np.concatenate([[0], forced + 1, added + 1])
    return _Fit(
        columns, triangle, sizes, null_rss, max(triangle[-1, -1] ** 2 / null_rss, SMALLEST_Z)
    )


def _log_marginal(model: Any, fit: _Fit) -> float:
    """log BF + log Γ(f/2) − (f/2) log(π RSS0) − ½ log|X0'WX0| + ½ Σ log w, with f = n − k0."""
    (n, k, p, k0), weights = fit.sizes, rows_of(model).weights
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
    rows, (n, k, _, k0) = rows_of(model), fit.sizes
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
    mean[0] += _response(rows)[0]
    return Conditional(mean, back @ covariance @ back.T, float(mass @ noise))


def _g_posterior(prior: GPrior, z: float, sizes: Sizes) -> tuple[Floats, Floats]:
    """Values of g, and their probabilities."""
    if isinstance(prior, PointPrior):
        return prior.value(np.array([z]), sizes), np.ones(1)
    g, logs = quadrature(prior, sizes, lambda g: _log_likelihood(g, z, sizes))
    return g, np.exp(logs - log_sum(logs))


def _log_likelihood(g: Floats, z: float, sizes: Sizes) -> Floats:
    return ((sizes.freedom - sizes.k) * np.log1p(g) - sizes.freedom * np.log1p(g * z)) / 2
