"""The quadrature over g, corrected by fits at *knots*, which are evenly spaced in log g.

What each fit adds to the first one's curve is interpolated between them. Masses are in units of
that curve's integral.
"""

import math

from gpm.basics.arrays import Floats
from gpm.compiled.elementary import exp, log
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, Vector, if_less, larger, load, splat, store, total
from gpm.families.laplace.kernels.newton import Mode
from gpm.families.laplace.kernels.records import Laplace
from gpm.families.laplace.kernels.spread import count_nodes, log_masses

MOST_KNOTS = 40
"""On each side of the first fit."""


@inlined
def place_nodes(scorer: Laplace, mode: Mode, dispersion: float, step: float) -> None:
    """Among knots a `step` apart, with the masses that the first fit gives them."""
    bench, mixing, k = scorer.bench, scorer.mixing, mode.evidence.k
    for at in range(0, count_nodes(scorer.mixing, k), LANES):
        node = mixing.starts[k] + at
        store(bench.places, at, log(load(mixing.g, node) * (1 / mode.g)) * (1 / step))
        logs = log_masses(mixing, mode.evidence, dispersion, node)
        store(bench.log_masses, at, logs - (mode.score - mode.level))


@inlined
def straight_tail(scorer: Laplace, k: int, knot: int, height: float, gain: float) -> float:
    """The mass over half a step beyond a knot, if the score went on by this `gain` a step.

    `height` is the knot's score less the first fit's integrated one.
    """
    first, side, summed = scorer.mixing.starts[k], math.copysign(1.0, knot), splat(0.0)
    for at in range(0, count_nodes(scorer.mixing, k), LANES):
        steps = (load(scorer.bench.places, at) - knot) * side
        masses = exp(load(scorer.mixing.log_weights, first + at) + height + gain * steps)
        summed += if_less(0.5, steps, masses, 0.0)
    return total(summed)


@hot
def reweigh(
    scorer: Laplace, k: int, low: int, high: int, rise: float, edge: float
) -> tuple[float, float]:
    """The nodes' masses under the knots so far: their sum, and that of those beyond the `edge`."""
    bench = scorer.bench
    summed = beyond = splat(0.0)
    for at in range(0, count_nodes(scorer.mixing, k), LANES):
        places = load(bench.places, at)
        masses = exp(_between(bench.knots, low, high, rise, places) + load(bench.log_masses, at))
        store(bench.masses, at, masses)
        summed, beyond = summed + masses, beyond + if_less(edge * edge, places * edge, masses, 0.0)
    return total(summed), total(beyond)


@inlined
def _between(knots: Floats, low: int, high: int, rise: float, places: Vector) -> Vector:
    """A parabola through the three nearest knots. Beyond them, a line no steeper than `rise`."""
    first, last = MOST_KNOTS + low, MOST_KNOTS + high
    values = knots[first] + (knots[first + 1] - knots[first]) * larger(places - low, splat(-1.0))
    for middle in range(first + 1, last):
        before, own, after = knots[middle - 1], knots[middle], knots[middle + 1]
        x = places - (middle - MOST_KNOTS)
        parabola = own + x * ((after - before) / 2 + x * ((after + before) / 2 - own))
        values = if_less(-1.0 if middle == first + 1 else -0.5, x, parabola, values)
    line = knots[last] + min(knots[last] - knots[last - 1], rise) * (places - high)
    return if_less(places, high, values, line)
