"""A Metropolised Gibbs sweep (Liu 1996): each term in turn flips with chance ∝ min(1, odds)."""

import numpy as np

from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, load, store
from gpm.sampling.kernels.records import Fit, Needs, Target, Window, Work
from gpm.sampling.kernels.terms import (
    add_term,
    keeps_heredity,
    remove_term,
    score,
    width_of,
    z_after_flip,
)
from gpm.sampling.kernels.variates import vector_exp


@hot
def sweep(target: Target, window: Window, fit: Fit, work: Work, needs: Needs) -> int:
    """Flip each term whose log odds exceed its threshold. Return the number of flips."""
    gamma, weights, flips = work.gamma, target.log_size_weights, 0
    for term in range(window.size[0]):
        at = np.uint64(term)
        name = np.uint64(window.terms[at])
        sign, size = 1 - 2 * np.int64(gamma[name]), fit.counts[1]
        z = z_after_flip(target, window, fit, work, needs, term)
        proposed = score(target.table, needs, fit.counts[0] + sign * width_of(window, term), z)
        prior = weights[np.uint64(size + sign)] - weights[np.uint64(size)]
        change = proposed + (prior + sign * window.log_odds[at] - fit.values[1])
        if len(target.heredity.parents.items):
            gamma[name] += sign
            if not keeps_heredity(target.heredity, gamma, window.terms[at]):
                change = -np.inf
            gamma[name] -= sign
        work.conditionals[at] = sign * change
        if change > work.thresholds[at]:
            if sign < 0:
                remove_term(window, fit, term)
            elif not add_term(target, window, fit, needs, term, True):
                continue
            gamma[name] += sign
            fit.values[1] = proposed
            flips += 1
    _add_conditionals(work, window.size[0])
    return flips


@inlined
def _add_conditionals(work: Work, count: int) -> None:
    for at in range(0, count, LANES):
        odds = vector_exp(load(work.conditionals, at))
        outside = 1.0 / (1.0 + odds)
        store(work.inside, at, load(work.inside, at) + odds * outside)
        store(work.outside, at, load(work.outside, at) + outside)
        store(work.undecided, at, load(work.undecided, at) + odds * outside * outside)
