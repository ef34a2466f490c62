"""A Metropolised Gibbs sweep (Liu 1996): each term in turn flips with chance ∝ min(1, odds)."""

import math

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.elementary import log
from gpm.compiled.heredity import keeps_heredity
from gpm.compiled.jit import hot, inlined
from gpm.compiled.seam import Bound
from gpm.compiled.simd import LANES, if_less, load, store
from gpm.compiled.streams import advanced, uniform, uniform_at
from gpm.sampling.kernels.fit import padded
from gpm.sampling.kernels.records import (
    BACKWARD,
    EXACT,
    LeastSquares,
    Ledger,
    Needs,
    Schedule,
    Target,
    Window,
    Work,
)
from gpm.sampling.kernels.sums import add_conditionals, add_visit
from gpm.sampling.kernels.terms import (
    HOPELESS,
    add_term,
    corrected,
    guide_score,
    remove_term,
    true_score,
    width_of,
    z_after_flip,
)

WILLING = 0.99
"""The chance that a flip is considered at all. At 1, even odds would make the scan periodic."""
_EAGERNESS = 3.0
"""Exact scores are dear, so a term is visited with chance 3 √(P(1 − P)), by the guide's P."""


@hot
def fill_thresholds(thresholds: Floats, count: int, stream: np.ndarray, willing: float) -> None:
    """Draw the log odds that a flip must exceed to have the chance `willing` × min(1, odds)."""
    seed, length = stream[0], padded(count, LANES)
    for i in range(length):
        thresholds[np.uint64(i)] = uniform_at(seed, i + 1)
    stream[0] = advanced(seed, length)
    for i in range(0, length, LANES):
        u = load(thresholds, i) * (1 / willing)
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
    course: int,
) -> int:
    """Flip each term whose log odds exceed its threshold. Return the number of flips."""
    gamma, weights, flips = work.gamma, target.log_size_weights, 0
    guided = scorer is not None and course != EXACT
    for step in range(window.size.terms):
        term = window.size.terms - 1 - step if guided and course == BACKWARD else step
        at = np.uint64(term)
        if guided and work.thresholds[at] == np.inf:
            continue
        name = np.uint64(window.terms[at])
        if width_of(window, term) > 1:
            work.visits[at] = _by_chance(work, schedule.visits[name])
            if work.visits[at] == 0:
                continue
        elif scorer is not None:
            work.visits[at] = 1.0
        sign, size = 1 - 2 * np.int64(gamma[name]), fit.state.terms
        z = z_after_flip(target, window, fit, work, needs, term)
        k = fit.state.columns + sign * width_of(window, term)
        proposed = guide = guide_score(target.table, needs, k, z)
        prior = (
            weights[np.uint64(size + sign)] - weights[np.uint64(size)] + sign * window.log_odds[at]
        )
        change = guide + (prior - fit.state.guide_score)
        if scorer is not None:
            proposed = corrected(schedule.guide, k, guide)
            change = proposed + prior + sign * schedule.guide.offsets[name]
            change -= corrected(schedule.guide, fit.state.columns, fit.state.guide_score)
        if len(target.heredity.parents.items):
            gamma[name] += sign
            if not keeps_heredity(target.heredity, gamma, window.terms[at]):
                change = -np.inf
            gamma[name] -= sign
        work.held[at] = gamma[name]
        if scorer is not None and not guided:
            is_visited, proposed, change = _exact_visit(
                scorer, schedule, window, work, term, guide, change, prior - fit.state.score
            )
            if not is_visited:
                continue
        work.conditionals[at] = sign * change
        if change > work.thresholds[at]:
            if sign < 0:
                remove_term(window, fit, term)
            elif not add_term(target, window, fit, needs, term, True):
                continue
            gamma[name] += sign
            fit.state.guide_score, fit.state.score = guide, proposed
            ledger.terms[name].flips += not guided
            flips += 1
    if scorer is None or schedule.greedy:
        add_conditionals(work, window.size.terms)
    return flips


@inlined
def _exact_visit(
    scorer: Bound,
    schedule: Schedule,
    window: Window,
    work: Work,
    term: int,
    guide: float,
    guessed: float,
    rest: float,
) -> tuple[bool, float, float]:
    """Perhaps score a flip exactly, and add to the sums in any case.

    `guide` is its least-squares score, and `guessed` the change in the log posterior by that. The
    true change is its exact score plus the `rest`. Return whether it was scored, and those two.
    """
    name, boost = window.terms[term], _visit(schedule, work, guessed)
    sign, proposed, change = 1 - 2 * np.int64(work.gamma[name]), -np.inf, guessed
    if boost > 0 and guessed > -np.inf:
        work.gamma[name] += sign
        proposed = true_score(scorer, window, work, guide)
        work.gamma[name] -= sign
        change = proposed + rest
    at = np.uint64(term)
    if schedule.greedy:
        work.visits[at] *= boost
    else:
        add_visit(schedule.guide, work, at, name, sign * guessed, sign * change, boost)
    return boost > 0, proposed, change


@inlined
def _visit(schedule: Schedule, work: Work, change: float) -> float:
    """The weight of this visit, or 0 for none. Its chance is the same for the reverse flip."""
    if schedule.greedy:
        return 1.0 if change > HOPELESS else 0.0
    if change == -np.inf:  # The flip is ruled out, which takes no exact score to tell.
        return 1.0
    chance = 0.0 if schedule.guide.excursions else _EAGERNESS / (2 * math.cosh(change / 2))
    return _by_chance(work, min(max(chance, schedule.guide.least_visits), 1.0))


@inlined
def _by_chance(work: Work, chance: float) -> float:
    """1/chance with that chance, and else 0."""
    return 1 / chance if uniform(work.stream) < chance else 0.0
