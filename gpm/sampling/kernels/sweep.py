"""A Metropolised Gibbs sweep (Liu 1996): each term in turn flips with chance ∝ min(1, odds)."""

import math

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.elementary import exp, log
from gpm.compiled.heredity import keeps_heredity
from gpm.compiled.jit import hot, inlined
from gpm.compiled.seam import Bound
from gpm.compiled.simd import LANES, if_less, load, store
from gpm.compiled.streams import advanced, uniform, uniform_at
from gpm.sampling.kernels.fit import padded
from gpm.sampling.kernels.records import LeastSquares, Ledger, Needs, Schedule, Target, Window, Work
from gpm.sampling.kernels.terms import (
    HOPELESS,
    add_term,
    guide_score,
    remove_term,
    true_score,
    width_of,
    z_after_flip,
)

_WILLING = 0.99
"""The chance that a flip is considered at all. At 1, even odds would make the scan periodic."""
_EAGERNESS = 3.0
_LEAST_VISITS = 1 / 64
"""Exact scores are dear, so a term is visited with chance 3 √(P(1 − P)), and at least this."""


@hot
def fill_thresholds(thresholds: Floats, count: int, stream: np.ndarray) -> None:
    """Draw the log odds that a flip must exceed, so it is made with chance ∝ min(1, odds)."""
    seed, length = stream[0], padded(count, LANES)
    for i in range(length):
        thresholds[np.uint64(i)] = uniform_at(seed, i + 1)
    stream[0] = advanced(seed, length)
    for i in range(0, length, LANES):
        u = load(thresholds, i) * (1 / _WILLING)
        store(thresholds, i, if_less(u, 1.0, log(u), np.inf))


@hot
def sweep(
    target: Target,
    scorer: Bound | None,
    schedule: Schedule,
    window: Window,
    fit: LeastSquares,
    work: Work,
    needs: Needs,
    ledger: Ledger,
) -> int:
    """Flip each term whose log odds exceed its threshold. Return the number of flips."""
    gamma, weights, flips = work.gamma, target.log_size_weights, 0
    for term in range(window.size.terms):
        at = np.uint64(term)
        name = np.uint64(window.terms[at])
        weight = 1.0
        if width_of(window, term) > 1:
            work.visits[at] = weight = _by_chance(work, schedule.visits[name])
            if weight == 0:
                continue
        sign, size = 1 - 2 * np.int64(gamma[name]), fit.state.terms
        z = z_after_flip(target, window, fit, work, needs, term)
        k = fit.state.columns + sign * width_of(window, term)
        proposed = guide = guide_score(target.table, needs, k, z)
        prior = (
            weights[np.uint64(size + sign)] - weights[np.uint64(size)] + sign * window.log_odds[at]
        )
        change = guide + (prior - fit.state.guide_score)
        if len(target.heredity.parents.items):
            gamma[name] += sign
            if not keeps_heredity(target.heredity, gamma, window.terms[at]):
                change = -np.inf
            gamma[name] -= sign
        if scorer is not None:
            work.visits[at] = weight * _visit(work, change, schedule.greedy)
            if work.visits[at] == 0:
                continue
            if change > -np.inf:
                gamma[name] += sign
                proposed = true_score(scorer, window, work, guide)
                gamma[name] -= sign
                change = proposed + (prior - fit.state.score)
        work.conditionals[at], work.held[at] = sign * change, gamma[name]
        if change > work.thresholds[at]:
            if sign < 0:
                remove_term(window, fit, term)
            elif not add_term(target, window, fit, needs, term, True):
                continue
            gamma[name] += sign
            fit.state.guide_score, fit.state.score = guide, proposed
            ledger.terms[name].flips += 1
            flips += 1
    _add_conditionals(work, window.size.terms)
    return flips


@inlined
def _visit(work: Work, change: float, greedy: bool) -> float:
    """The weight of this visit, or 0 for none. Its chance is the same for the reverse flip."""
    if greedy:
        return 1.0 if change > HOPELESS else 0.0
    if change == -np.inf:  # The flip is ruled out, which takes no exact score to tell.
        return 1.0
    return _by_chance(work, min(max(_EAGERNESS / (2 * math.cosh(change / 2)), _LEAST_VISITS), 1.0))


@inlined
def _by_chance(work: Work, chance: float) -> float:
    """1/chance with that chance, and else 0."""
    return 1 / chance if uniform(work.stream) < chance else 0.0


@inlined
def _add_conditionals(work: Work, count: int) -> None:
    for at in range(0, count, LANES):
        odds = exp(load(work.conditionals, at))
        share = 1.0 / (1.0 + odds)
        outside = share * load(work.visits, at)
        store(work.inside, at, load(work.inside, at) + odds * outside)
        store(work.outside, at, load(work.outside, at) + outside)
        held = load(work.held, at) * load(work.visits, at)
        store(work.surplus, at, load(work.surplus, at) + held - odds * outside)
        store(work.undecided, at, load(work.undecided, at) + odds * outside * share)
