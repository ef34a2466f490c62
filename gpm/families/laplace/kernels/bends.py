"""The integral over g where the likelihood is far from quadratic, as it is near separation.

There the mode moves a long way as g grows, and one fit understates the evidence. So the model is
fitted again at *knots*, evenly spaced in log g. What each fit adds to the first one's curve is
interpolated between them, until little of g's posterior lies beyond the outer knots.
Where each model chooses its g, that is sought by further fits too.
"""

import math

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.elementary import exp, log
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, Vector, if_less, larger, load, splat, store, total
from gpm.families.laplace.kernels import newton
from gpm.families.laplace.kernels.newton import Mode
from gpm.families.laplace.kernels.records import FIXED, NO, Bench, Laplace
from gpm.families.laplace.kernels.spread import log_evidence

MOST_KNOTS = 12
"""On each side of the first fit."""
_MOVING = 0.35
"""The posterior sds that a mode may move for a unit of log g."""
_SHRUNK = 0.03
"""Under separation the prior shrinks by more than this."""
_CROWDED = 0.03
"""With more columns a row than this, the dispersion moves with g."""
_KNOT_SDS = 1.6
"""The distance between knots, in standard deviations of log g under a quadratic likelihood."""
_STEP_IF_FLAT = 0.9
"""In log g. Under separation its posterior is wide, however many the columns."""
_OUTSIDE = 0.03
"""The share of g's posterior that may lie over half a step beyond an outer knot."""
_SETTLED, _SETTLED_IF_FLAT = 2e-3, 3e-5
"""Where the information has collapsed, a step of a given length changes it much more."""


@inlined
def bends(scorer: Laplace, mode: Mode, treatment: int) -> bool:
    """Whether g has this treatment, and needs more fits. If not, one is good to about 0.01."""
    k, _, along, signal = mode.evidence
    if scorer.mixing.treatment != treatment or k == 0 or mode.score == -np.inf:
        return False
    if scorer.regression.response.dispersed and k > _CROWDED * math.exp(scorer.mixing.log_rows):
        return True
    dispersion = newton.dispersion_at(scorer, scorer.bench.point[0])
    spread = mode.g * dispersion
    shrinkage = 1 / (1 + spread * along)
    held_by_prior = along * dispersion < newton.COLLAPSED and shrinkage > _SHRUNK
    return held_by_prior or signal * spread * shrinkage * shrinkage * shrinkage > _MOVING * _MOVING


@hot
def refit_along_g(scorer: Laplace, mode: Mode, highest_knot: int) -> float:
    """What to add to the score of the fit on the bench. `bench.masses` become g's posterior."""
    bench, mixing, k = scorer.bench, scorer.mixing, mode.evidence.k
    size, dispersion = (
        newton.count_unknowns(scorer, k),
        newton.dispersion_at(scorer, bench.point[0]),
    )
    first, count = mixing.starts[k], mixing.starts[k + 1] - mixing.starts[k]
    step, settled = _KNOT_SDS * math.sqrt(2 / (k + 1)), _SETTLED
    is_flat = mode.evidence.along * dispersion < newton.COLLAPSED
    if is_flat:
        step, settled = max(step, _STEP_IF_FLAT), min(_SETTLED_IF_FLAT * k, _SETTLED)
    plain = 0.0
    for node in range(count):
        plain += bench.masses[node]
    for at in range(0, count, LANES):
        store(bench.places, at, log(load(mixing.g, first + at) * (1 / mode.g)) * (1 / step))
    knots, low, high, whole, rise = bench.knots, 0, 0, plain, 0.0
    knots[MOST_KNOTS] = 0.0
    _keep_mode(scorer, size, MOST_KNOTS, mode.g)
    for side in (1, -1):
        last = mode
        for knot in range(side, side * (1 + (highest_knot if side > 0 else MOST_KNOTS)), side):
            g, origin = mode.g * math.exp(knot * step), MOST_KNOTS + knot - side
            if is_flat:
                _extrapolate(bench, size, origin, side if low < high else 0, side * step)
            else:
                _follow_from(scorer, size, origin, last, g)
            last = newton.climb(scorer, k, FIXED, g, settled, mode.log_volume, NO)
            if last.score == -np.inf:
                break
            _keep_mode(scorer, size, MOST_KNOTS + knot, g)
            knots[MOST_KNOTS + knot] = (
                last.score - mode.level - log_evidence(mode.evidence, g * dispersion)
            )
            low, high = min(low, knot), max(high, knot)
            # A tail that the knots were not allowed to follow is not extended either.
            rise = k / 2 * step if highest_knot == MOST_KNOTS or high < highest_knot else 0.0
            whole, beyond = _reweigh(scorer, count, low, high, rise, knot + side / 2)
            if beyond < _OUTSIDE * whole:
                break
        if side > 0 and high > 1:  # The posterior may lie wholly above the first fit's g.
            whole, beyond = _reweigh(scorer, count, low, high, rise, -0.5)
            if beyond < _OUTSIDE / 3 * whole:
                break
    for node in range(count if low < high else 0):
        bench.masses[node] = bench.reweighed[node]
    return math.log(whole / plain)


@inlined
def _keep_mode(scorer: Laplace, size: int, place: int, g: float) -> None:
    bench = scorer.bench
    precision = 1 / (g * newton.dispersion_at(scorer, bench.point[0]))
    for at in range(size):
        bench.modes[place, at] = bench.point[at]
        bench.drifts[place, at] = bench.turn[at] * precision


@inlined
def _follow_from(scorer: Laplace, size: int, place: int, fitted: Mode, g: float) -> None:
    """Put a guess at the mode for this g on the bench, as if the likelihood were quadratic."""
    bench = scorer.bench
    dispersion = newton.dispersion_at(scorer, bench.modes[place, 0])
    for at in range(size):
        bench.point[at] = bench.modes[place, at]
        bench.turn[at] = bench.drifts[place, at] * fitted.g * dispersion
    newton.follow(bench, size, fitted.evidence, fitted.g * dispersion, g * dispersion)


@inlined
def _extrapolate(bench: Bench, size: int, place: int, side: int, move: float) -> None:
    """The same near separation, for a `move` in log g from the knot at `place`.

    It goes along Hermite's cubic through that knot and the one before it on this `side`, or else,
    if `side` is 0, along the tangent.
    """
    for at in range(size):
        own, drift = bench.modes[place, at], bench.drifts[place, at]
        before, earlier = bench.modes[place - side, at], bench.drifts[place - side, at]
        cubic = 5 * before - 4 * own + move * (4 * drift + 2 * earlier)
        bench.point[at] = cubic if side else own + move * drift


@hot
def peak_along_g(scorer: Laplace, mode: Mode) -> Mode:
    """The fit at the g of the highest score: walk uphill in log g, and then fit a parabola."""
    step, best = _STEP_IF_FLAT, mode
    behind = _moved(scorer, mode, mode.g / math.exp(step))
    last = ahead = _moved(scorer, behind, mode.g * math.exp(step))
    if behind.score > ahead.score:
        step, behind, ahead = -step, ahead, behind
    for _ in range(2 * MOST_KNOTS):
        if ahead.score <= best.score:
            break
        behind, best = best, ahead
        last = ahead = _moved(scorer, last, best.g * math.exp(step))
    bend = 2 * best.score - behind.score - ahead.score
    vertex = (ahead.score - behind.score) / (2 * bend) if 0 < bend < np.inf else 0.0
    return _moved(scorer, last, best.g * math.exp(step * min(max(vertex, -0.5), 0.5)))


@hot
def _moved(scorer: Laplace, last: Mode, g: float) -> Mode:
    """The fit at another g, from the `last` one, which is on the bench."""
    k, settled = last.evidence.k, min(_SETTLED_IF_FLAT * last.evidence.k, _SETTLED)
    if last.score == -np.inf:
        return newton.fit(scorer, k, FIXED, g, settled)
    own = newton.dispersion_at(scorer, scorer.bench.point[0])
    size = newton.count_unknowns(scorer, k)
    newton.follow(scorer.bench, size, last.evidence, last.g * own, g * own)
    return newton.climb(scorer, k, FIXED, g, settled, last.log_volume, NO)


@hot
def _reweigh(
    scorer: Laplace, count: int, low: int, high: int, rise: float, edge: float
) -> tuple[float, float]:
    """The nodes' masses under the knots so far: their sum, and that of those beyond the `edge`."""
    bench = scorer.bench
    summed = beyond = splat(0.0)
    for at in range(0, count, LANES):
        places = load(bench.places, at)
        masses = exp(_between(bench.knots, low, high, rise, places)) * load(bench.masses, at)
        store(bench.reweighed, at, masses)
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
