"""Quantiles of equally weighted mixtures of normals."""

import math

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.elementary import exp
from gpm.compiled.jit import entry, hot, inlined
from gpm.compiled.simd import LANES, Vector, if_less, load, splat, total

_PEAK = 1 / math.sqrt(2 * math.pi)
_FAST_STEPS = 12
"""Halley's method needs two or three. After so many it is lost, and bisection takes over."""


def solve_intervals(
    centres: Floats, sigma: Floats, root_weights: Floats, sd: Floats, tail: float, bounds: Floats
) -> None:
    """Refine `bounds` (2, rows) from a first guess to the points with `tail` below and above.

    Row i mixes N(centres[i, d], (sigma[d] / root_weights[i])²) over the draws d. Its mean must be
    zero, and its standard deviation sd[i].
    """
    row, precision, mass = np.zeros((3, -(-len(sigma) // LANES) * LANES))
    precision[: len(sigma)], mass[: len(sigma)] = 1 / sigma, 1 / len(sigma)
    _solve_rows(centres, row, precision, mass, sigma.min(), root_weights, sd, tail, bounds)


@entry
def _solve_rows(
    centres: Floats,
    row: Floats,
    precision: Floats,
    mass: Floats,
    narrowest: float,
    root_weights: Floats,
    sd: Floats,
    tail: float,
    bounds: Floats,
) -> None:
    for i in range(len(centres)):
        for side in range(2):
            # The upper bound is the lower one of the mirrored mixture.
            scale = (1 - 2 * side) * root_weights[i]
            for d in range(centres.shape[1]):
                row[d] = scale * centres[i, d]
            start, spread = scale * bounds[side, i], root_weights[i] * sd[i]
            bounds[side, i] = _solve(row, precision, mass, tail, start, spread, narrowest) / scale


@hot
def _solve(
    centres: Floats,
    precision: Floats,
    mass: Floats,
    tail: float,
    x: float,
    sd: float,
    narrowest: float,
) -> float:
    """Halley's method inside Cantelli's bounds, and bisection where that fails.

    The error after a step is cubic in its length, so a short one needs no second look.
    """
    odds = math.sqrt(tail / (1 - tail))
    low, high, steps = -sd / odds, sd * odds, 0
    while high - low > 1e-6 * sd + 1e-12 * abs(low):
        below, density, slope = _evaluate(centres, precision, mass, x)
        low, high = (x, high) if below < tail else (low, x)
        newton = (tail - below) / density
        bend = 1 + newton * slope / (2 * density)
        x += newton / (0.5 if bend < 0.5 else bend)
        if abs(newton) < 0.03 * narrowest:
            break
        steps += 1
        if steps > _FAST_STEPS or not low < x < high:
            x = (low + high) / 2
    return x


@hot
def _evaluate(
    centres: Floats, precision: Floats, mass: Floats, x: float
) -> tuple[float, float, float]:
    """The mixture's distribution function and its first two derivatives."""
    below, density, slope = splat(0.0), splat(0.0), splat(0.0)
    for d in range(0, len(centres), LANES):
        inverse, share = load(precision, d), load(mass, d)
        z = (x - load(centres, d)) * inverse
        height = share * _normal_density(z)
        beyond = height * _mills_ratio(if_less(z, 0.0, 0.0 - z, z))
        below += if_less(z, 0.0, beyond, share - beyond)
        density += height * inverse
        slope -= height * inverse * inverse * z
    return total(below), total(density), total(slope)


@inlined
def _normal_density(z: Vector) -> Vector:
    """Level beyond |z| = 30, where products would underflow."""
    square = z * z
    return _PEAK * exp(-0.5 * if_less(square, 900.0, square, 900.0))


@inlined
def _mills_ratio(z: Vector) -> Vector:
    """(1 − Φ(z)) / φ(z) for z ≥ 0, by Abramowitz and Stegun's 26.2.17: Φ to within 1e-7."""
    t = 1 / (1 + 0.2316419 * z)
    return t * (
        0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)))
    )
