"""Many sweeps of all the moves, as one call."""

import math

import numpy as np

from gpm.basics.arrays import Ints
from gpm.compiled.jit import entry, hot, inlined
from gpm.compiled.simd import LANES
from gpm.sampling.kernels.fit import padded
from gpm.sampling.kernels.jump import choose_at_random, is_aligned, jump
from gpm.sampling.kernels.records import Fit, Needs, Schedule, Tally, Target, Window, Work
from gpm.sampling.kernels.swap import swaps
from gpm.sampling.kernels.sweep import sweep
from gpm.sampling.kernels.terms import add_term, keeps_heredity, score, width_of
from gpm.sampling.kernels.variates import fill_thresholds, round_at_random, uniform
from gpm.sampling.kernels.window import choose_window, first_above


@inlined
def _lacking(needs: Needs) -> bool:
    return needs.counts[0] + needs.counts[1] + needs.counts[2] > 0


@entry
def run(
    target: Target,
    schedule: Schedule,
    window: Window,
    fit: Fit,
    work: Work,
    needs: Needs,
    tally: Tally,
    sweeps: int,
    propose: bool,
) -> bool:
    """Move `work.gamma` on, and say whether the run had all it needed.

    If `propose`, the indicators are only a wish: terms that the model cannot take are dropped.
    """
    members = 0
    for term in range(len(work.gamma)):
        if work.gamma[term]:
            work.chosen[members] = term
            members += 1
    while sweeps > 0 or propose:
        choose_window(target, schedule, window, work, needs, members)
        if not _lacking(needs):
            _rebuild(target, window, fit, work, needs, members, propose)
        now = min(sweeps, schedule.round_sweeps)
        _round(target, schedule, window, fit, work, needs, tally, now)
        if _lacking(needs):
            return False
        sweeps, propose, members = sweeps - now, False, 0
        for place in range(window.size[0]):
            term = window.terms[place]
            tally.conditionals[0, term] += work.inside[place]
            tally.conditionals[1, term] += work.outside[place] * math.exp(
                -schedule.log_chances[term]
            )
            tally.conditionals[2, term] += work.undecided[place]
            work.chosen[members] = term
            members += work.gamma[term]
    return True


@hot
def _rebuild(
    target: Target, window: Window, fit: Fit, work: Work, needs: Needs, members: int, propose: bool
) -> None:
    """Fit the members afresh."""
    offset = padded(window.size[1], LANES)
    for at in range(len(fit.left)):
        fit.left[at] = fit.along[at] = 0.0
    for row in range(len(fit.slots)):
        for at in range(offset, min(offset + len(fit.slots) + 2 * LANES, len(fit.left))):
            fit.basis[np.uint64(row), np.uint64(at)] = 0.0
    for column in range(window.size[1]):
        correlation = target.correlations[window.columns[column]]
        fit.left[column] = correlation == correlation
        fit.along[column] = correlation if correlation == correlation else 0.0
        fit.entry[column] = column
    fit.counts[0], fit.counts[1], fit.counts[2], fit.values[0] = 0, 0, offset, 1.0
    fit.values[2] = 1.0
    for term in work.chosen[:members]:
        place = window.place[term]
        fits = not propose or (
            fit.counts[1] + 2 < len(target.log_size_weights)
            and fit.counts[0] + width_of(window, place) < len(target.table.stretch)
            and keeps_heredity(target.heredity, work.gamma, term)
        )
        work.gamma[term] = fits and add_term(target, window, fit, needs, place, propose)
    fit.values[1] = score(target.table, needs, fit.counts[0], fit.values[0])


@inlined
def _round(
    target: Target,
    schedule: Schedule,
    window: Window,
    fit: Fit,
    work: Work,
    needs: Needs,
    tally: Tally,
    sweeps: int,
) -> None:
    terms = window.size[0]
    for place in range(padded(terms, LANES)):
        work.inside[place] = work.outside[place] = work.undecided[place] = 0.0
        work.thresholds[place] = 1e-6
    for _ in range(sweeps):
        if _lacking(needs):
            return
        if not schedule.greedy:
            fill_thresholds(work.thresholds, terms, work.stream)
        flips = sweep(target, window, fit, work, needs)
        # The number of swaps may depend on the model's size because no swap changes that.
        tried = round_at_random(work.stream, schedule.swaps * fit.counts[1])
        made = swaps(target, window, fit, work, needs, tried, schedule.greedy) if tried else 0
        tally.moves[0] += flips
        tally.moves[1] += tried
        tally.moves[2] += made
        tally.moves[3] += 1
        if not schedule.greedy:
            _jumps(target, schedule, window, fit, work, needs, tally.jumps)
        elif flips + made == 0:
            return


@inlined
def _jumps(
    target: Target,
    schedule: Schedule,
    window: Window,
    fit: Fit,
    work: Work,
    needs: Needs,
    counts: Ints,
) -> None:
    sets, rates = schedule.jump_sets, schedule.jump_rates
    for _ in range(round_at_random(work.stream, rates[-1]) if len(rates) else 0):
        pick = first_above(rates, uniform(work.stream) * rates[-1])
        terms = sets.items[sets.starts[pick] : sets.starts[pick + 1]]
        counts[0, pick] += 1
        if is_aligned(work.gamma, schedule.hub, terms):
            counts[1, pick] += 1
            counts[2, pick] += jump(target, window, fit, work, needs, terms)
    for count in range(2, schedule.stride + 1):
        jump(target, window, fit, work, needs, work.chosen[: choose_at_random(window, work, count)])
