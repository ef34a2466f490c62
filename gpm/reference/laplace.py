"""The other families: Laplace's method at each g, and then the integral over g."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.optimize import minimize_scalar

from gpm.basics.arrays import Flags, Floats
from gpm.priors.g import BIC, LocalEmpiricalBayes, MixturePrior, Sizes
from gpm.reference.common import Conditional, Scored, is_singular, rows_of
from gpm.reference.integral import log_sum, quadrature
from gpm.reference.likelihoods import likelihood_of

_LOG_G = np.arange(-10.0, 28.0)
"""Where a model is fitted. A spline joins the results, and a line continues them."""
_STEP = 1e-3


class _Mode(NamedTuple):
    point: Floats
    """The shapes, and then the coefficients."""
    peak: float
    precision: Floats

    @property
    def log_integral(self) -> float:
        return self.peak - np.linalg.slogdet(self.precision / (2 * math.pi))[1] / 2


@dataclass(frozen=True, eq=False)
class _Regression:
    """The last len(G) columns of X are under the prior N(0, g × dispersion × G⁻¹)."""

    likelihood: Any
    X: Floats
    offset: Floats
    G: Floats

    def log_posterior(self, point: Floats, g: float) -> float:
        shapes, beta = np.split(point, [len(point) - self.X.shape[1]])
        with np.errstate(all="ignore"):
            value = self.likelihood.value(self.offset + self.X @ beta, shapes)
        if math.isinf(g):
            return value
        precision, chosen = self._prior(shapes, g), beta[len(beta) - len(self.G) :]
        volume = np.linalg.slogdet(precision / (2 * math.pi))[1]
        return value + (volume - chosen @ precision @ chosen) / 2

    def _prior(self, shapes: Floats, g: float) -> Floats:
        return self.G / (g * np.exp(shapes[0]) if self.likelihood.dispersed else g)

    def _in_coefficients(self, point: Floats, g: float) -> tuple[Floats, Floats]:
        shapes, beta = np.split(point, [len(point) - self.X.shape[1]])
        gradient, precision = self.likelihood.derivatives(
            self.X, self.offset + self.X @ beta, shapes
        )
        first, prior = len(beta) - len(self.G), self._prior(shapes, g)
        gradient[first:] -= prior @ beta[first:]
        precision[first:, first:] += prior
        return gradient, precision

    def derivatives(self, point: Floats, g: float) -> tuple[Floats, Floats]:
        """The gradient and the negated Hessian of the log posterior."""
        count = len(point) - self.X.shape[1]
        gradient, precision = self._in_coefficients(point, g)
        gradient, precision = np.pad(gradient, (count, 0)), np.pad(precision, (count, 0))
        moves = _STEP * np.eye(count, len(point))

        def slope(at: Floats, move: Floats) -> float:
            return (self.log_posterior(at + move, g) - self.log_posterior(at - move, g)) / (
                2 * _STEP
            )

        for shape, move in enumerate(moves):
            gradient[shape] = slope(point, move)
            change = [slope(point - move, each) - slope(point + move, each) for each in moves]
            rest = (
                self._in_coefficients(point - move, g)[0]
                - self._in_coefficients(point + move, g)[0]
            )
            precision[shape] = precision[:, shape] = np.append(change, rest) / (2 * _STEP)
        return gradient, precision

    def mode(self, start: Floats, g: float) -> _Mode:
        """Newton's method, with each step halved until it gains. It moves `start` to the mode."""
        point, peak = start, self.log_posterior(start, g)
        for _ in range(200):
            gradient, precision = self.derivatives(point, g)
            scales = np.sqrt(np.abs(precision.diagonal())) + 1e-150
            values, vectors = np.linalg.eigh(precision / np.outer(scales, scales))
            step = vectors @ (gradient / scales @ vectors / np.maximum(abs(values), 1e-14)) / scales
            while step @ gradient > 1e-11 and not self.log_posterior(point + step, g) > peak:
                step /= 2
            if not step @ gradient > 1e-11:
                break
            point += step
            peak = self.log_posterior(point, g)
        return _Mode(point.copy(), peak, precision)


class _Null(NamedTuple):
    regression: _Regression
    mode: _Mode


@lru_cache(maxsize=1)
def _null(model: Any) -> _Null:
    rows = rows_of(model)
    likelihood = likelihood_of(model.family, rows)
    offset = np.zeros(len(rows.y)) if rows.offset is None else rows.offset
    forced = (rows.X - rows.X.mean(axis=0))[:, model.design.terms.forced_columns]
    start = np.append(likelihood.first_guess(offset), np.zeros(forced.shape[1]))
    X = np.column_stack([np.ones(len(offset)), forced]) if model.family.has_intercept else forced
    regression = _Regression(likelihood, X, offset, np.zeros((0, 0)))
    return _Null(regression, regression.mode(start, math.inf))


def score(model: Any, chosen: Flags) -> Scored | None:
    """None for a model that has probability zero."""
    terms, rows, (null, fitted) = model.design.terms, rows_of(model), _null(model)
    forced = np.flatnonzero(terms.forced_columns)
    added = np.flatnonzero(np.repeat(chosen & ~terms.forced, terms.widths))
    n, k0 = model.family.count_rows(model.design), 1 + len(forced)
    sizes, means = Sizes(n, len(added), rows.X.shape[1] - len(forced), k0), rows.X.mean(axis=0)
    centred = (rows.X - means)[:, [*forced, *added]]
    triangle = np.linalg.qr(np.column_stack([np.ones(len(centred)), centred]), mode="r")
    if sizes.k >= sizes.freedom or k0 + sizes.k > len(centred) or is_singular(triangle[:, k0:], k0):
        return None

    X, free = np.column_stack([null.X, centred[:, len(forced) :]]), null.X.shape[1]
    shapes, beta = np.split(fitted.point, [len(fitted.point) - free])
    whole = null.likelihood.information(X, null.offset + null.X @ beta, shapes)
    G = whole[free:, free:] - whole[free:, :free] @ np.linalg.solve(
        whole[:free, :free], whole[:free, free:]
    )
    G = G * np.exp(shapes[0]) if null.likelihood.dispersed else G
    regression = _Regression(null.likelihood, X, null.offset, G)
    log_marginal, mode = _over_g(model.prior, regression, fitted, sizes)

    back = np.zeros((1 + rows.X.shape[1], len(mode.point)))
    places = [0, *(forced + 1), *(added + 1)][k0 - free :]
    back[places, len(shapes) + np.arange(len(places))] = 1
    back[0] -= means @ back[1:]
    covariance = back @ np.linalg.solve(mode.precision, back.T)
    return Scored(log_marginal, Conditional(back @ mode.point, covariance, math.nan))


def _over_g(prior: Any, regression: _Regression, null: _Mode, sizes: Sizes) -> tuple[float, _Mode]:
    """The log marginal likelihood, and the mode at a central g."""
    start = np.append(null.point, np.zeros(sizes.k))
    if sizes.k == 0:
        return null.log_integral, null
    if isinstance(prior, BIC):
        mode = regression.mode(start, math.inf)
        return null.log_integral + mode.peak - null.peak - sizes.k * math.log(sizes.n) / 2, mode
    if not isinstance(prior, MixturePrior | LocalEmpiricalBayes):
        mode = regression.mode(start, float(prior.value(np.ones(1), sizes)[0]))
        return mode.log_integral, mode
    modes = [regression.mode(start, math.exp(log_g)) for log_g in _LOG_G]
    values = np.array([mode.log_integral for mode in modes])
    spline, last_slope = make_interp_spline(_LOG_G, values, k=5), min(values[-1] - values[-2], 0)

    def log_likelihood(g: Floats) -> Floats:
        log_g = np.log(np.maximum(g, 1e-300))
        beyond = last_slope * np.maximum(log_g - _LOG_G[-1], 0)
        return spline(log_g.clip(_LOG_G[0], _LOG_G[-1])) + beyond

    if isinstance(prior, LocalEmpiricalBayes):
        near = _LOG_G[values.argmax()]
        best = minimize_scalar(lambda u: -log_likelihood(np.exp(u)), bounds=(near - 1, near + 1))
        total, central = -float(best.fun), best.x
    else:
        g, logs = quadrature(prior, sizes, log_likelihood, tolerance=1e-6)
        total = log_sum(logs)
        central = math.log(g[np.searchsorted(np.cumsum(np.exp(logs - total)), 0.5)])
    nearest = modes[np.abs(_LOG_G - central).argmin()]
    return total, regression.mode(nearest.point.copy(), math.exp(central))
