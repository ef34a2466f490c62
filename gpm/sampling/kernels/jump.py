"""Jumps: flip a whole set of terms at once. That undoes itself, so the proposal is symmetric."""

import math

import numpy as np

from gpm.basics.arrays import Indicators, Ints
from gpm.compiled.heredity import keeps_heredity
from gpm.compiled.jit import apart, inlined
from gpm.compiled.seam import Bound
from gpm.compiled.streams import uniform
from gpm.sampling.kernels.fit import z_after_block
from gpm.sampling.kernels.records import (
    SMALL_JUMP,
    LeastSquares,
    Needs,
    Schedule,
    Target,
    Window,
    Work,
)
from gpm.sampling.kernels.terms import (
    add_term,
    guide_score,
    remove_term,
    true_score,
)
from gpm.sampling.kernels.window import need_gram_row

_NO_INDICATOR = -1
_ROUNDING = 0.01
"""More than a forecast's error in the log."""
_SAFE_PIVOT = 1e-7
"""A forecast is given up at a column with less of itself left than this."""


@apart
def jump(
    target: Target,
    scorer: Bound | None,
    window: Window,
    fit: LeastSquares,
    work: Work,
    needs: Needs,
    terms: Ints,
) -> bool:
    """Try to flip distinct `terms` of the problem. Nothing happens unless all are in the window."""
    gamma, weights, size, prior = work.gamma, target.log_size_weights, fit.state.terms, 0.0
    for term in terms:
        if window.place[term] < 0:
            return False
        size += 1 - 2 * gamma[term]
        prior += (1 - 2 * gamma[term]) * window.log_odds[window.place[term]]
    if size >= len(weights) - 1:
        return False
    prior += weights[size] - weights[fit.state.terms]
    needed = math.log(uniform(work.stream)) - prior + fit.state.score
    if scorer is None and _forecast(target, window, fit, work, needs, terms) < needed - _ROUNDING:
        return False
    _flip(gamma, terms)
    allowed = True
    for term in terms:
        allowed = allowed and keeps_heredity(target.heredity, gamma, term)
    if allowed and follow_indicators(target, window, fit, work, needs, terms, True):
        guide = guide_score(target.table, needs, fit.state.columns, fit.state.z)
        proposed = true_score(scorer, window, work, guide)
        if proposed > needed:
            fit.state.guide_score, fit.state.score = guide, proposed
            return True
    _flip(gamma, terms)  # Undo it.
    follow_indicators(target, window, fit, work, needs, terms, False)
    return False


@inlined
def _forecast(
    target: Target, window: Window, fit: LeastSquares, work: Work, needs: Needs, terms: Ints
) -> float:
    """The score after a small jump, found without updating the fit; inf if that is not worth it."""
    count, k = 0, fit.state.columns
    for entering in range(2):  # Those that leave go first, which keeps the pivots large.
        for term in terms:
            if work.gamma[term] == entering:
                continue
            place = window.place[term]
            for column in range(window.starts[place], window.starts[place + 1]):
                if count == SMALL_JUMP:
                    return np.inf
                if entering:
                    need_gram_row(target.columns, window, column)
                work.flipped[count] = column
                count, k = count + 1, k + 2 * entering - 1
    z = z_after_block(fit, window.gram, work.block, work.flipped[:count], _SAFE_PIVOT)
    return guide_score(target.table, needs, k, z) if _SAFE_PIVOT < z < np.inf else np.inf


@inlined
def _flip(gamma: Indicators, terms: Ints) -> None:
    for term in terms:
        gamma[term] ^= 1


@inlined
def follow_indicators(
    target: Target,
    window: Window,
    fit: LeastSquares,
    work: Work,
    needs: Needs,
    terms: Ints,
    checked: bool,
) -> bool:
    """Bring the fit in line with the indicators of `terms`, removing before adding."""
    for term in terms:
        if _is_fitted(window, fit, term) and not work.gamma[term]:
            remove_term(window, fit, window.place[term])
    for term in terms:
        wanted = work.gamma[term] and not _is_fitted(window, fit, term)
        if wanted and not add_term(target, window, fit, needs, window.place[term], checked):
            return False
    return True


@inlined
def _is_fitted(window: Window, fit: LeastSquares, term: int) -> bool:
    first = window.starts[window.place[term]]
    return fit.entry[first] != first


@inlined
def is_aligned(gamma: Indicators, side: Indicators, terms: Ints) -> bool:
    """Whether `terms` are all as in `side` or all otherwise. Flipping them does not change that."""
    differing = 0
    for at in range(len(terms)):
        differing += gamma[terms[at]] ^ side[at]
    return differing == 0 or differing == len(terms)


@inlined
def choose_at_random(window: Window, work: Work, count: int) -> int:
    """Put up to `count` terms of the window in `work.chosen`, every set being equally likely."""
    return _choose(window, work, _NO_INDICATOR, 0, count)


@inlined
def choose_exchange(schedule: Schedule, window: Window, work: Work, pairs: int) -> int:
    """Put so many members and as many other terms in `work.chosen`, with no regard to the guide.

    Every such set is equally likely, but for wide terms being spared. Return its size, or 0.
    """
    for side in range(2):
        if _choose(window, work, side, side * pairs, pairs) < pairs:
            return 0
    for term in work.chosen[: 2 * pairs]:
        if uniform(work.stream) >= schedule.visits[term]:
            return 0
    return 2 * pairs


@apart
def _choose(window: Window, work: Work, barred: int, first: int, count: int) -> int:
    """Up to `count` terms whose indicator is not `barred`, into `work.chosen` from `first` on."""
    terms, left, taken = window.terms[: window.size.terms], 0, 0
    for term in terms:
        left += work.gamma[term] != barred
    for term in terms:
        if work.gamma[term] != barred:
            work.chosen[first + taken] = term
            taken += uniform(work.stream) * left < count - taken
            left -= 1
    return taken
