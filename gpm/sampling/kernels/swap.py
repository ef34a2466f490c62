"""An informed swap: take a term out, and draw its successor by how well each would stand in.

The weights depend only on the model that remains, so the reverse move has the same ones, and
Metropolis-Hastings corrects them to the exact posterior.
"""

import math

import numpy as np

from gpm.basics.floors import SMALLEST_UPDATED_Z
from gpm.compiled.heredity import keeps_heredity
from gpm.compiled.jit import hot, inlined
from gpm.compiled.seam import Bound
from gpm.compiled.simd import LANES, if_less, load, smallest, splat, store, total
from gpm.compiled.streams import uniform
from gpm.sampling.kernels.records import (
    EXACT,
    LeastSquares,
    Ledger,
    Needs,
    Schedule,
    Target,
    Window,
    Work,
)
from gpm.sampling.kernels.terms import (
    HOPELESS,
    LEAST_GAIN,
    add_term,
    corrected,
    guide_score,
    remove_term,
    true_score,
    width_of,
    z_after_flip,
)

_CANCELLED = 1e-6
"""A difference of weights below this share of their total has lost the small ones."""
_LEAST_ROOT = 1e-6
"""The 32nd power of less than this would be a subnormal number, and slow."""
_LEAST_SLOPE = 1e-9


@hot
def swaps(
    target: Target,
    scorer: Bound | None,
    schedule: Schedule,
    window: Window,
    fit: LeastSquares,
    work: Work,
    needs: Needs,
    ledger: Ledger,
    count: int,
    course: int,
) -> int:
    """Begin `count` swaps, which must be 0 for an empty model. Return how many changed it."""
    made, gamma, state, greedy = 0, work.gamma, fit.state, schedule.greedy
    for _ in range(count):
        k = state.columns
        old = window.term_of[fit.slots[int(uniform(work.stream) * k)]]
        leaving = window.terms[old]
        if uniform(work.stream) >= schedule.mobility[leaving]:
            continue
        remove_term(window, fit, old)
        _weigh(target, window, fit, work, needs)
        old_weight, work.weights[window.starts[old]] = work.weights[window.starts[old]], 0.0
        column, others = _pick(work, window.size.columns)
        new = window.term_of[column] if column >= 0 else old
        entering = window.terms[new]
        ledger.terms[leaving].swaps_tried += 1
        if column >= 0 and not gamma[entering]:
            gamma[leaving], gamma[entering] = 0, 1
            new_k = state.columns + width_of(window, new)
            z = z_after_flip(target, window, fit, work, needs, new)
            guide = guide_score(target.table, needs, new_k, z)
            prior = window.log_odds[new] - window.log_odds[old]
            allowed = (
                keeps_heredity(target.heredity, gamma, leaving)
                and keeps_heredity(target.heredity, gamma, entering)
                and not (greedy and guide + prior - state.guide_score < HOPELESS)
            )
            if not allowed:
                proposed = -np.inf
            elif scorer is None or course == EXACT:
                proposed = true_score(scorer, window, work, guide)
            else:
                proposed = corrected(schedule.guide, new_k, guide)
                prior += schedule.guide.offsets[entering] - schedule.guide.offsets[leaving]
            change = proposed + prior - state.score
            new_weight = work.weights[column]
            forward = new_weight / others * width_of(window, old) * new_k
            forward *= schedule.mobility[leaving] / schedule.mobility[entering]
            rest = others - new_weight
            if rest < _CANCELLED * others:
                work.weights[column] = 0.0
                rest = _total_weight(work, window.size.columns)
            reverse = old_weight / (rest + old_weight) * width_of(window, new) * k
            wanted = uniform(work.stream) * forward < math.exp(change) * reverse
            if greedy:
                wanted = change > LEAST_GAIN
            if wanted and add_term(target, window, fit, needs, new, True):
                state.guide_score, state.score = guide, proposed
                ledger.terms[leaving].swaps_made += 1
                made += 1
                continue
            gamma[leaving], gamma[entering] = 1, 0
        add_term(target, window, fit, needs, old, False)
    return made


@inlined
def _weigh(target: Target, window: Window, fit: LeastSquares, work: Work, needs: Needs) -> None:
    """Weigh each term by its first column.

    With z* the least z on offer and s the slope of the log Bayes factor there, a weight is the
    prior odds times (1 + s(z − z*)/32)^−32: close to the posterior's, with no exponential.
    """
    weights, columns, least = work.weights, window.size.columns, splat(fit.state.z)
    for at in range(0, columns, LANES):
        left, along = load(fit.left, at), load(fit.along, at)
        z = if_less(target.dependent, left, fit.state.z - along * along / left, np.inf)
        store(weights, at, z)
        least = if_less(z, least, z, least)
    best, k, gap = max(smallest(least), SMALLEST_UPDATED_Z), fit.state.columns + 1, target.table.gap
    rise = guide_score(target.table, needs, k, best * (1 - gap))
    rise -= guide_score(target.table, needs, k, best)
    slope = rise / (32 * best * gap) if rise > _LEAST_SLOPE else _LEAST_SLOPE
    for at in range(0, columns, LANES):
        z = load(weights, at)
        weight = 1.0 / (1.0 + if_less(best, z, z - best, 0.0) * slope)
        weight = if_less(_LEAST_ROOT, weight, weight, 0.0)
        for _ in range(5):
            weight *= weight
        store(weights, at, weight * load(window.odds, at))


@inlined
def _total_weight(work: Work, columns: int) -> float:
    sums = splat(0.0)
    for at in range(0, columns, LANES):
        sums += load(work.weights, at)
    return total(sums)


@inlined
def _pick(work: Work, columns: int) -> tuple[int, float]:
    """A column drawn by weight, or −1 if none has any, and the total weight."""
    weights, whole = work.weights, _total_weight(work, columns)
    mark = uniform(work.stream) * whole
    for at in range(0, columns, LANES):
        mass = total(load(weights, at))
        if mark < mass:
            for column in range(at, at + LANES):
                mark -= weights[np.uint64(column)]
                if mark < 0:
                    return column, whole
            break
        mark -= mass
    return -1, 0.0
