"""Jumps: flip a whole set of terms at once. That undoes itself, so the proposal is symmetric."""

import math

from gpm.basics.arrays import Indicators, Ints
from gpm.compiled.jit import hot, inlined
from gpm.sampling.kernels.records import Fit, Needs, Target, Window, Work
from gpm.sampling.kernels.terms import add_term, keeps_heredity, remove_term, score
from gpm.sampling.kernels.variates import uniform


@hot
def jump(target: Target, window: Window, fit: Fit, work: Work, needs: Needs, terms: Ints) -> bool:
    """Try to flip distinct `terms` of the problem. Nothing happens unless all are in the window."""
    gamma, weights, size, prior = work.gamma, target.log_size_weights, fit.counts[1], 0.0
    for term in terms:
        if window.place[term] < 0:
            return False
        size += 1 - 2 * gamma[term]
        prior += (1 - 2 * gamma[term]) * window.log_odds[window.place[term]]
    if size >= len(weights) - 1:
        return False
    prior += weights[size] - weights[fit.counts[1]]
    allowed = True
    for term in terms:
        gamma[term] ^= 1
    for term in terms:
        allowed = allowed and keeps_heredity(target.heredity, gamma, term)
    for checked in (True, False):
        if allowed and _follow(target, window, fit, work, needs, terms, checked) and checked:
            proposed = score(target.table, needs, fit.counts[0], fit.values[0])
            if math.log(uniform(work.stream)) < proposed + prior - fit.values[1]:
                fit.values[1] = proposed
                return True
        if checked:
            for term in terms:
                gamma[term] ^= 1
    return False


@inlined
def _follow(
    target: Target, window: Window, fit: Fit, work: Work, needs: Needs, terms: Ints, checked: bool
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
def _is_fitted(window: Window, fit: Fit, term: int) -> bool:
    first = window.starts[window.place[term]]
    return fit.entry[first] != first


@inlined
def is_aligned(gamma: Indicators, hub: Indicators, terms: Ints) -> bool:
    """Whether `terms` are all as in `hub` or all otherwise. Flipping them does not change that."""
    differing = 0
    for term in terms:
        differing += gamma[term] ^ hub[term]
    return differing == 0 or differing == len(terms)


@inlined
def choose_at_random(window: Window, work: Work, count: int) -> int:
    """Put up to `count` terms of the window in `work.chosen`, every set being equally likely."""
    taken = 0
    for place in range(window.size[0]):
        if uniform(work.stream) * (window.size[0] - place) < count - taken:
            work.chosen[taken] = window.terms[place]
            taken += 1
    return taken
