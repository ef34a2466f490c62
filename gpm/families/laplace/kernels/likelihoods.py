"""Each family's log likelihood, with two derivatives in the linear predictor η and the shapes.

A function returns the log likelihood, with any prior on its shapes, and fills `Derivatives`. Where
the likelihood is not concave, `cautious` asks for positive curvatures in place of the true ones.
"""

import math

from gpm.basics.arrays import Floats
from gpm.compiled.elementary import exp, log
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, Vector, if_less, larger, load, splat, store, total
from gpm.families.laplace.kernels import records
from gpm.families.laplace.kernels.cox import partial_likelihood
from gpm.families.laplace.kernels.records import Bench, Derivatives, Response
from gpm.families.laplace.kernels.special import log_gamma
from gpm.families.laplace.kernels.student import student_t

_PRODUCT_ROWS = 512 * LANES
"""A product of 512 numbers between 1 and 2 does not overflow."""
_LEAST_SHAPE_CURVATURE = 0.25


@inlined
def differentiate(response: Response, bench: Bench, cautious: bool) -> float:
    """At `bench.predictor`, and the shapes at the start of `bench.point`."""
    eta, shapes, out, kind = bench.predictor, bench.point, bench.derivatives, response.likelihood
    if kind == records.BERNOULLI:
        value = _bernoulli(response.y, response.weights, eta, out.slopes, out.curvatures)
    elif kind == records.BINOMIAL:
        value = _binomial(response.y, response.weights, eta, out.slopes, out.curvatures)
    elif kind == records.POISSON:
        value = _poisson(response.y, response.weights, eta, out.slopes, out.curvatures)
    elif kind == records.NEGATIVE_BINOMIAL:
        value = _negative_binomial(response, eta, shapes[0], out)
    elif kind == records.GAMMA:
        value = _gamma(response, eta, shapes[0], out, cautious)
    elif kind == records.STUDENT_T:
        value = student_t(response, eta, shapes, out, cautious)
    else:
        value = partial_likelihood(response, eta, bench.running, out)
    if cautious:
        _part_the_shapes(out, response.shapes)
    return value + response.constant


@inlined
def _part_the_shapes(out: Derivatives, shapes: int) -> None:
    for shape in range(shapes):
        for other in range(shapes):
            own = max(abs(out.shape_curvatures[shape, other]), _LEAST_SHAPE_CURVATURE)
            out.shape_curvatures[shape, other] = own if other == shape else 0.0
        for row in range(out.crossed.shape[1]):
            out.crossed[shape, row] = 0.0


@inlined
def _logistic(x: Vector) -> tuple[Vector, Vector, Vector]:
    """p = 1/(1 + e^−x), p(1 − p), and the e^−|x| for which log(1 + e^x) = x⁺ + log(1 + e^−|x|)."""
    small = exp(if_less(x, 0.0, x, 0.0 - x))
    likelier = 1.0 / (1.0 + small)
    rarer = small * likelier
    return if_less(x, 0.0, rarer, likelier), rarer * likelier, small


@hot
def _bernoulli(
    y: Floats, present: Floats, eta: Floats, slopes: Floats, curvatures: Floats
) -> float:
    """`y` is 0 or 1, and so is each weight. One logarithm then serves many rows."""
    summed = splat(0.0)
    for first in range(0, len(eta), _PRODUCT_ROWS):
        product = splat(1.0)
        for at in range(first, min(first + _PRODUCT_ROWS, len(eta)), LANES):
            x, success, weight = load(eta, at), load(y, at), load(present, at)
            p, variance, small = _logistic(x)
            product *= 1.0 + weight * small
            summed += x * if_less(x, 0.0, success, success - weight)
            store(slopes, at, success - weight * p)
            store(curvatures, at, weight * variance)
        summed -= log(product)
    return total(summed)


@hot
def _binomial(y: Floats, trials: Floats, eta: Floats, slopes: Floats, curvatures: Floats) -> float:
    """`y` counts the successes and the weights count the trials."""
    summed = splat(0.0)
    for at in range(0, len(eta), LANES):
        x, successes, weight = load(eta, at), load(y, at), load(trials, at)
        p, variance, small = _logistic(x)
        summed += x * if_less(x, 0.0, successes, successes - weight) - weight * log(1.0 + small)
        store(slopes, at, successes - weight * p)
        store(curvatures, at, weight * variance)
    return total(summed)


@hot
def _poisson(y: Floats, weights: Floats, eta: Floats, slopes: Floats, curvatures: Floats) -> float:
    summed = splat(0.0)
    for at in range(0, len(eta), LANES):
        x, count, weight = load(eta, at), load(y, at), load(weights, at)
        mean = exp(x)
        summed += weight * (count * x - mean)
        store(slopes, at, weight * (count - mean))
        store(curvatures, at, weight * mean)
    return total(summed)


@hot
def _negative_binomial(response: Response, eta: Floats, log_size: float, out: Derivatives) -> float:
    """The variance is μ + μ²/size, and 1/√size ~ Exponential(1). The tallies are of the counts."""
    size = math.exp(log_size)
    summed = softened = expected = residuals = crossed = splat(0.0)
    for at in range(0, len(eta), LANES):
        x, count = load(eta, at) - log_size, load(response.y, at)
        weight = load(response.weights, at)
        p, variance, small = _logistic(x)
        soft = weight * (larger(x, splat(0.0)) + log(1.0 + small))
        slope, curvature = weight * (count - (count + size) * p), weight * (count + size) * variance
        summed += count * (weight * x - soft)
        softened, expected, residuals = softened + soft, expected + weight * p, residuals + slope
        crossed += weight * p * size - curvature
        store(out.slopes, at, slope)
        store(out.curvatures, at, curvature)
        store(out.crossed, at, weight * p * size - curvature)
    value = slope = -total(softened) * size
    bend, (base, base_slope, base_bend) = 0.0, log_gamma(size)
    for index, often in enumerate(response.tallies.counts):
        own, own_slope, own_bend = log_gamma(response.tallies.values[index] + size)
        value += often * (own - base)
        slope += often * (own_slope - base_slope) * size
        bend += often * (own_bend - base_bend) * size * size
    excess = math.exp(-log_size / 2)
    out.shape_slopes[0] = slope - total(residuals) + (excess - 1) / 2
    out.shape_curvatures[0, 0] = excess / 4 - total(crossed + expected * size) - slope - bend
    return value + total(summed) + math.log(excess / 2) - excess


@hot
def _gamma(
    response: Response, eta: Floats, log_dispersion: float, out: Derivatives, cautious: bool
) -> float:
    """`y` is the log response. A row's shape is its weight over the dispersion.

    The tallies are of the weights.
    """
    precision, summed = math.exp(-log_dispersion), splat(0.0)
    for at in range(0, len(eta), LANES):
        log_ratio = load(response.y, at) - load(eta, at)
        shape, ratio = load(response.weights, at) * precision, exp(log_ratio)
        summed += shape * (log_ratio - ratio + 1.0)
        store(out.slopes, at, shape * (ratio - 1.0))
        store(out.crossed, at, shape * (ratio - 1.0))
        store(out.curvatures, at, shape * ratio)
    value = rise = total(summed)
    bend = 0.0
    for index, often in enumerate(response.tallies.counts):
        own = response.tallies.values[index] * precision
        gamma, digamma, trigamma = log_gamma(own)
        value += often * (own * (math.log(own) - 1) - gamma)
        rise += often * own * (math.log(own) - digamma)
        bend += often * own * (own * trigamma - 1)
    out.shape_slopes[0] = -rise
    out.shape_curvatures[0, 0] = bend + abs(rise) if cautious else bend - rise
    return value
