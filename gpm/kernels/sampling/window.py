"""Choosing the terms that a chain works on, and their inner products.

Given the model, each term outside it joins the window with its own probability ρ. Given the
window, the posterior is the usual one on its terms, with each prior odds divided by ρ. To
alternate the two is Gibbs sampling, at a cost that does not grow with p.
"""

import math

import numpy as np

from gpm.arrays import Floats, Ints
from gpm.kernels.jit import hot, inlined
from gpm.kernels.sampling.records import Needs, Schedule, Target, Window, Work
from gpm.kernels.sampling.variates import uniform
from gpm.kernels.simd import LANES, load, splat, total


@hot
def choose_window(
    target: Target, schedule: Schedule, window: Window, work: Work, needs: Needs, members: int
) -> None:
    """Fill the window: the busy terms, the `members` in `work.chosen`, and new arrivals."""
    for term in window.terms[: window.size[0]]:
        window.place[term] = -1
    window.size[0] = window.size[1] = 0
    for term in schedule.busy:
        _admit(target, schedule, window, needs, term)
    lasting = window.size[1]
    for term in work.chosen[:members]:
        _admit(target, schedule, window, needs, term)
    arrivals, clock = schedule.arrivals, -math.log(uniform(work.stream))
    while clock < arrivals[-1]:
        term = first_above(arrivals, clock)
        _admit(target, schedule, window, needs, term)
        clock = arrivals[term] - math.log(uniform(work.stream))
    for column in range(window.size[1]):
        window.known[column] = min(window.known[column], lasting) if column < lasting else 0
    for column in range(window.size[1], min(window.size[1] + LANES, len(window.odds))):
        window.odds[column] = 0.0


@inlined
def first_above(running: Floats, value: float) -> int:
    """The first index at which a running sum exceeds a value that is below its total."""
    low, count = 0, len(running)
    while count > 1:
        half = count >> 1
        low += half * (running[np.uint64(low + half - 1)] <= value)
        count -= half
    return low


@inlined
def _admit(target: Target, schedule: Schedule, window: Window, needs: Needs, term: int) -> None:
    if window.place[term] >= 0:
        return
    place, start = window.size[0], window.size[1]
    end = start + target.starts[term + 1] - target.starts[term]
    if end > len(window.columns):
        needs.counts[1] = max(needs.counts[1], end)
        return
    window.terms[place], window.place[term] = term, place
    window.starts[place], window.starts[place + 1] = start, end
    window.log_odds[place] = target.log_odds[term] - schedule.log_chances[term]
    for column in range(start, end):
        window.columns[column] = target.starts[term] + column - start
        window.term_of[column], window.odds[column] = place, 0.0
    window.odds[start] = math.exp(window.log_odds[place])
    window.size[0], window.size[1] = place + 1, end


@inlined
def need_gram_row(vectors: Floats, window: Window, column: int) -> None:
    known = window.known[np.uint64(column)]
    if known < window.size[1]:
        _fill_gram_row(vectors, window.columns, window.gram[column], column, known, window.size[1])
        window.known[np.uint64(column)] = window.size[1]


@hot
def _fill_gram_row(
    vectors: Floats, columns: Ints, row: Floats, column: int, start: int, end: int
) -> None:
    length = vectors.shape[1]
    whole, own = length // LANES * LANES, columns[column]
    for at in range(start, end, 2):
        one, other = columns[at], columns[min(at + 1, end - 1)]
        first, second = splat(0.0), splat(0.0)
        for i in range(0, whole, LANES):
            x = load(vectors, own * length + i)
            first += x * load(vectors, one * length + i)
            second += x * load(vectors, other * length + i)
        first_sum, second_sum = total(first), total(second)
        for i in range(whole, length):
            value = vectors[np.uint64(own), np.uint64(i)]
            first_sum += value * vectors[np.uint64(one), np.uint64(i)]
            second_sum += value * vectors[np.uint64(other), np.uint64(i)]
        row[at], row[at + 1] = first_sum, second_sum
    for at in range(end, end + LANES):
        row[at] = 0.0
