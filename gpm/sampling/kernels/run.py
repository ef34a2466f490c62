"""Many sweeps of all the moves, as one call."""

import math
from typing import Any

import numpy as np

from gpm.compiled.heredity import keeps_heredity
from gpm.compiled.jit import entry, hot, inlined
from gpm.compiled.seam import Bound
from gpm.compiled.simd import LANES
from gpm.compiled.streams import round_at_random, uniform
from gpm.sampling.kernels.excursion import excursion
from gpm.sampling.kernels.far import leap_and_scout
from gpm.sampling.kernels.fit import padded
from gpm.sampling.kernels.jump import choose_at_random, choose_exchange, is_aligned, jump
from gpm.sampling.kernels.records import (
    EXACT,
    LeastSquares,
    Ledger,
    Lookout,
    Needs,
    Schedule,
    Target,
    Trail,
    Window,
    Work,
)
from gpm.sampling.kernels.swap import swaps
from gpm.sampling.kernels.sweep import WILLING, fill_thresholds, sweep
from gpm.sampling.kernels.terms import (
    LEAST_GAIN,
    add_term,
    guide_score,
    remove_term,
    true_score,
    width_of,
)
from gpm.sampling.kernels.window import choose_window, first_above, list_members

_SINGLE_EXCHANGES = 0.3
"""The share of exchanges that are of one pair. There are many more sets of two pairs."""


@inlined
def _lacking(needs: Needs) -> bool:
    return needs.counts.scores + needs.counts.window_columns + needs.counts.model_columns > 0


@entry
def run(
    target: Target,
    scorer: Bound | None,
    lookout: Lookout | None,
    schedule: Schedule,
    window: Window,
    fit: LeastSquares,
    work: Work,
    needs: Needs,
    ledger: Ledger,
    trail: Trail,
    propose: bool,
) -> bool:
    """Move `work.gamma` on by `ledger.sweeps` sweeps, and say whether the run had all it needed.

    If `propose`, the indicators are only a wish: terms that the model cannot take are dropped.
    """
    done, spacing = 0, ledger.sweeps // max(len(trail.models), 1)
    members: Any = np.int64(0)  # Numba would compile the callees for a literal 0 as well.
    for term in range(len(work.gamma)):
        if work.gamma[term]:
            work.chosen[members] = term
            members += 1
    while done < ledger.sweeps or propose:
        if scorer is not None and lookout is not None and not propose:
            members = leap_and_scout(target, scorer, lookout, schedule, work, members)
        choose_window(target, schedule, window, work, needs, members)
        if not _lacking(needs):
            if not propose:  # The certain terms come first, so no removal need turn their vectors.
                members = list_members(window, work, work.chosen)
            _rebuild(target, scorer, window, fit, work, needs, members, propose)
        for place in range(padded(window.size.terms, LANES)):
            work.inside[place] = work.outside[place] = 0.0
            work.undecided[place] = work.surplus[place] = 0.0
            work.thresholds[place], work.visits[place] = LEAST_GAIN, 1.0
        for _ in range(min(ledger.sweeps - done, schedule.round_sweeps)):
            if _lacking(needs):
                break
            going_on = _all_moves(target, scorer, schedule, window, fit, work, needs, ledger)
            done = done + 1 if going_on else ledger.sweeps
            if len(trail.models) and done % spacing == 0:
                _record(window, fit, work, trail, done // spacing - 1)
            if not going_on:
                break
        if _lacking(needs):
            return False
        propose, members = False, list_members(window, work, work.chosen)
        for place in range(window.size.terms):
            term = window.terms[place]
            sums = ledger.terms[term]
            sums.inside += work.inside[place]
            sums.outside += work.outside[place] * math.exp(-schedule.log_chances[term])
            sums.surplus += work.surplus[place]
            sums.undecided += work.undecided[place]
    return True


@hot
def _rebuild(
    target: Target,
    scorer: Bound | None,
    window: Window,
    fit: LeastSquares,
    work: Work,
    needs: Needs,
    members: int,
    propose: bool,
) -> None:
    """Fit the members afresh."""
    offset = padded(window.size.columns, LANES)
    for at in range(len(fit.left)):
        fit.left[at] = fit.along[at] = 0.0
    for row in range(len(fit.slots)):
        for at in range(offset, min(offset + len(fit.slots) + 2 * LANES, len(fit.left))):
            fit.basis[np.uint64(row), np.uint64(at)] = 0.0
    for column in range(window.size.columns):
        correlation = target.correlations[window.columns[column]]
        fit.left[column] = correlation == correlation
        fit.along[column] = correlation if correlation == correlation else 0.0
        fit.entry[column] = column
    state = fit.state
    state.columns, state.terms, state.offset = 0, 0, offset
    state.z = state.inflation = 1.0
    for term in work.chosen[:members]:
        place = window.place[term]
        fits = not propose or (
            fit.state.terms + 2 < len(target.log_size_weights)
            and fit.state.columns + width_of(window, place) < len(target.table.stretch)
            and keeps_heredity(target.heredity, work.gamma, term)
        )
        work.gamma[term] = fits and add_term(target, window, fit, needs, place, propose)
    while True:
        state.guide_score = guide_score(target.table, needs, state.columns, state.z)
        state.score = true_score(scorer, window, work, state.guide_score)
        if scorer is None:
            return
        if not (propose and members and state.score == -np.inf):
            return
        members -= 1  # The family refuses this start, so try it without its last term.
        if work.gamma[work.chosen[members]]:
            work.gamma[work.chosen[members]] = 0
            remove_term(window, fit, window.place[work.chosen[members]])


@inlined
def _all_moves(
    target: Target,
    scorer: Bound | None,
    schedule: Schedule,
    window: Window,
    fit: LeastSquares,
    work: Work,
    needs: Needs,
    ledger: Ledger,
) -> bool:
    """One sweep, with its other moves. False if this is a climb and has reached its summit."""
    if scorer is not None:
        for _ in range(schedule.guide.excursions):
            excursion(target, scorer, schedule, window, fit, work, needs, ledger)
    if not schedule.greedy:
        fill_thresholds(work.thresholds, window.size.terms, work.stream, WILLING)
    made = sweep(target, scorer, schedule, window, fit, work, needs, ledger, EXACT)
    # The number of swaps may depend on the model's size because no swap changes that.
    begun = round_at_random(work.stream, schedule.swaps * fit.state.terms)
    if begun > 0:
        made += swaps(target, scorer, schedule, window, fit, work, needs, ledger, begun, EXACT)
    if schedule.greedy:
        return made > 0
    sets, rates = schedule.jump_sets, schedule.jump_rates
    for _ in range(round_at_random(work.stream, rates[-1]) if len(rates) else 0):
        pick = first_above(rates, uniform(work.stream) * rates[-1])
        start, end, sums = sets.starts[pick], sets.starts[pick + 1], ledger.jumps[pick]
        terms = sets.items[start:end]
        sums.picked += 1
        if is_aligned(work.gamma, schedule.jump_sides[start:end], terms):
            sums.tried += 1
            sums.made += jump(target, scorer, window, fit, work, needs, terms)
    for count in range(2, schedule.stride + 1):
        terms = work.chosen[: choose_at_random(window, work, count)]
        jump(target, scorer, window, fit, work, needs, terms)
    if scorer is not None:
        for _ in range(round_at_random(work.stream, schedule.guide.exchanges)):
            pairs = 1 if uniform(work.stream) < _SINGLE_EXCHANGES else 2
            terms = work.chosen[: choose_exchange(schedule, window, work, pairs)]
            if len(terms):
                jump(target, scorer, window, fit, work, needs, terms)
    return True


@inlined
def _record(window: Window, fit: LeastSquares, work: Work, trail: Trail, draw: int) -> None:
    for term in window.terms[: window.size.terms]:
        trail.models[draw, term] = work.gamma[term]
    trail.states[draw] = fit.state
