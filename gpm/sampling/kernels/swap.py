"""An informed swap: take a term out, and draw its successor by how well each would stand in.

The weights depend only on the model that remains, so the reverse move has the same ones, and
Metropolis-Hastings corrects them to the exact posterior.
"""

import math

import numpy as np

from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, if_less, load, smallest, splat, store, total
from gpm.sampling.kernels.records import Fit, Needs, Target, Window, Work
from gpm.sampling.kernels.terms import (
    LEAST_Z,
    add_term,
    keeps_heredity,
    remove_term,
    score,
    width_of,
    z_after_flip,
)
from gpm.sampling.kernels.variates import uniform


@hot
def swaps(
    target: Target, window: Window, fit: Fit, work: Work, needs: Needs, count: int, greedy: bool
) -> int:
    """Try `count` swaps on a model that is not empty. Return how many changed it."""
    made, gamma = 0, work.gamma
    for _ in range(count):
        k = fit.counts[0]
        old = window.term_of[fit.slots[int(uniform(work.stream) * k)]]
        remove_term(window, fit, old)
        _weigh(target, window, fit, work, needs)
        old_weight, work.weights[window.starts[old]] = work.weights[window.starts[old]], 0.0
        column, others = _pick(work, window.size[1])
        new = window.term_of[column] if column >= 0 else old
        leaving, entering = window.terms[old], window.terms[new]
        if column >= 0 and not gamma[entering]:
            gamma[leaving], gamma[entering] = 0, 1
            new_k = fit.counts[0] + width_of(window, new)
            proposed = score(
                target.table, needs, new_k, z_after_flip(target, window, fit, work, needs, new)
            )
            change = proposed + window.log_odds[new] - fit.values[1] - window.log_odds[old]
            new_weight = work.weights[column]
            forward = new_weight / others * width_of(window, old) * new_k
            rest = others - new_weight
            if rest < 1e-6 * others:  # The subtraction has lost the small weights.
                work.weights[column] = 0.0
                rest = _total_weight(work, window.size[1])
            reverse = old_weight / (rest + old_weight) * width_of(window, new) * k
            wanted = uniform(work.stream) * forward < math.exp(change) * reverse
            if (
                (change > 1e-6 if greedy else wanted)
                and keeps_heredity(target.heredity, gamma, leaving)
                and keeps_heredity(target.heredity, gamma, entering)
                and add_term(target, window, fit, needs, new, True)
            ):
                fit.values[1] = proposed
                made += 1
                continue
            gamma[leaving], gamma[entering] = 1, 0
        add_term(target, window, fit, needs, old, False)
    return made


@inlined
def _weigh(target: Target, window: Window, fit: Fit, work: Work, needs: Needs) -> None:
    """Weigh each term by its first column.

    With z* the least z on offer and s the slope of the log Bayes factor there, a weight is the
    prior odds times (1 + s(z − z*)/32)^−32: close to the posterior's, with no exponential.
    """
    weights, columns, least = work.weights, window.size[1], splat(fit.values[0])
    for at in range(0, columns, LANES):
        left, along = load(fit.left, at), load(fit.along, at)
        z = if_less(target.dependent, left, fit.values[0] - along * along / left, np.inf)
        store(weights, at, z)
        least = if_less(z, least, z, least)
    best, k, gap = max(smallest(least), LEAST_Z), fit.counts[0] + 1, target.table.gap
    rise = score(target.table, needs, k, best * (1 - gap)) - score(target.table, needs, k, best)
    slope = rise / (32 * best * gap) if rise > 1e-9 else 1e-9
    for at in range(0, columns, LANES):
        z = load(weights, at)
        weight = 1.0 / (1.0 + if_less(best, z, z - best, 0.0) * slope)
        weight = if_less(1e-6, weight, weight, 0.0)  # stays clear of subnormal numbers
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
