"""The integral over g where the likelihood is far from quadratic, as it is near separation.

There the mode moves a long way as g grows, and one fit understates the evidence. So the model is
fitted again at the knots of `knots.py`, until little of g's posterior lies beyond them.
Where each model chooses its g, that is sought by further fits too.
"""

import math

import numpy as np

from gpm.compiled.jit import hot, inlined
from gpm.families.laplace.kernels import newton
from gpm.families.laplace.kernels.knots import MOST_KNOTS, place_nodes, reweigh, straight_tail
from gpm.families.laplace.kernels.newton import Mode
from gpm.families.laplace.kernels.records import FIXED, NO, Bench, Laplace
from gpm.families.laplace.kernels.spread import log_evidence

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
_MISLED = 1.0
"""Where neighbouring knots add amounts so far apart, the first curve says little of the tail."""
_NONE_BELOW = 0.01
"""With less than this share below the first fit's half step, no lower knot is needed."""
_MOST_UPHILL_STEPS = 24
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
def refit_along_g(scorer: Laplace, mode: Mode, tail: float) -> float:
    """What to add to the score of the fit on the bench. `bench.masses` become g's posterior.

    The knots end a `tail` of log g above its median. Past that, the first fit's curve takes over.
    """
    bench, knots, k = scorer.bench, scorer.bench.knots, mode.evidence.k
    size = newton.count_unknowns(scorer, k)
    dispersion = newton.dispersion_at(scorer, bench.point[0])
    step, settled = _KNOT_SDS * math.sqrt(2 / (k + 1)), _SETTLED
    is_flat = mode.evidence.along * dispersion < newton.COLLAPSED
    if is_flat:
        step, settled = max(step, _STEP_IF_FLAT), min(_SETTLED_IF_FLAT * k, _SETTLED)
    place_nodes(scorer, mode, dispersion, step)
    central = foreseen = mode.level + log_evidence(mode.evidence, mode.g * dispersion)
    if scorer.regression.response.dispersed:  # The first fit's dispersion lags behind its g.
        central = newton.climb(scorer, k, FIXED, mode.g, settled, mode.log_volume, NO).score
        if central == -np.inf:
            return 0.0
    knots[MOST_KNOTS] = central - foreseen
    _keep_mode(scorer, size, MOST_KNOTS, mode.g)

    low, high, whole, rise, last_allowed = 0, 0, 1.0, k / 2 * step, np.inf
    for side in (1, -1):
        last, inner = mode, central
        for knot in range(side, side * (MOST_KNOTS + 1), side):
            g, place = mode.g * math.exp(knot * step), MOST_KNOTS + knot
            if is_flat:
                _extrapolate(bench, size, place - side, side if low < high else 0, side * step)
            else:
                _follow_from(scorer, size, place - side, last, g)
            last = newton.climb(scorer, k, FIXED, g, settled, mode.log_volume, NO)
            if last.score == -np.inf:
                break
            _keep_mode(scorer, size, place, g)
            knots[place] = last.score - mode.level - log_evidence(mode.evidence, g * dispersion)
            low, high = min(low, knot), max(high, knot)
            if knot >= last_allowed:
                rise = 0.0
            whole, beyond = reweigh(scorer, k, low, high, rise, knot + side / 2)
            if abs(knots[place] - knots[place - side]) > _MISLED:
                height, gain = last.score - mode.score, last.score - inner
                beyond = max(beyond, straight_tail(scorer, k, knot, height, gain))
            if beyond < _OUTSIDE * whole or knot >= last_allowed:
                break
            if side > 0 and beyond < whole / 2:
                last_allowed = min(last_allowed, knot + tail / step)
            inner = last.score
        if side > 0 and high > 1:
            whole, below = reweigh(scorer, k, low, high, rise, -0.5)
            if below < _NONE_BELOW * whole:
                break
    return math.log(whole)


@inlined
def _keep_mode(scorer: Laplace, size: int, place: int, g: float) -> None:
    """Of the fit on the bench, whose evidence has left M⁻¹Gβ in `bench.turn`."""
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
    """Put a guess at the mode on the bench, a `move` in log g away from the knot at `place`.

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
    for _ in range(_MOST_UPHILL_STEPS):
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
