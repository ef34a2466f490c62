"""Cox's partial likelihood with Efron's ties, by running sums over rows sorted by time.

A row's risk is relative to a *level*, the same for all rows of a tie. A running sum is in the
units of its last row, and `carries` convert it to those of the next. Nearly always one level
serves all rows. Near separation the risks can span more than a float holds, and the level rises.
"""

import math

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.elementary import exp, log
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, larger, largest, load, splat, store, total
from gpm.families.laplace.kernels.records import Deaths, Derivatives, Response

WIDEST_RANGE = 300.0
"""Of the log risks that share a level. The square of such a ratio is still a float."""
SIDE_BY_SIDE = 4
"""Columns whose running sums are formed together."""

type Two = tuple[float, float]


@inlined
def _ends(deaths: Deaths, carries: Floats, event: int) -> tuple[int, int, float, float]:
    """The two running sums that an event's risk set blends: their places, and their shares."""
    first, gone = deaths.first[np.uint64(event)], deaths.gone[np.uint64(event)]
    return first, deaths.end[np.uint64(event)], gone * carries[np.uint64(first)], 1 - gone


@inlined
def _two_more(summed: float, carry: float, term: float, next_carry: float, next_term: float) -> Two:
    """The next two running sums. Neither waits for the other, which halves a pass's time."""
    both = term * next_carry + next_term
    return summed * carry + term, summed * (carry * next_carry) + both


@inlined
def _fill_risks(response: Response, eta: Floats, out: Derivatives) -> float:
    """Return the events' summed log risks. The first row is in every risk set."""
    peaks, summed = load(eta, 0), splat(0.0)
    for at in range(0, len(eta), LANES):
        peaks = larger(peaks, load(eta, at))
        store(out.carries, at, splat(1.0))
        store(out.curvatures, at, splat(0.0))
    peak = largest(peaks)
    if peak - eta[0] > WIDEST_RANGE:
        return _fill_risks_by_tie(response, eta, out)
    for at in range(0, len(eta), LANES):
        x = load(eta, at) - peak
        summed += x * load(response.y, at)
        store(out.risks, at, load(response.weights, at) * exp(x))
    return total(summed)


@hot
def _fill_risks_by_tie(response: Response, eta: Floats, out: Derivatives) -> float:
    """Each tie, with the censored rows before it, gets the highest log risk so far as its level."""
    start, level, summed = 0, eta[0], 0.0
    for end in response.deaths.end:
        if end > start:
            last = level
            for row in range(start, end):
                level = max(level, eta[row])
            out.carries[start] = math.exp(last - level)
            for row in range(start, end):
                out.risks[row] = response.weights[row] * math.exp(eta[row] - level)
                summed += response.y[row] * (eta[row] - level)
            start = end
    return summed


@hot
def partial_likelihood(response: Response, eta: Floats, running: Floats, out: Derivatives) -> float:
    """`y` is a row's weight if it is an event, and else 0.

    The Hessian in η is not diagonal. This gives the diagonal part, and `fill_risk_means` the rest.
    """
    deaths, carries, risks, notes = response.deaths, out.carries, out.risks, out.curvatures
    value, logs = _fill_risks(response, eta, out), splat(0.0)
    summed = running[0] = 0.0
    for row in range(0, len(eta), 2):
        one, two = np.uint64(row), np.uint64(row + 1)
        running[two], summed = _two_more(summed, carries[one], risks[one], carries[two], risks[two])
        running[np.uint64(row + 2)] = summed
    for event in range(len(deaths.weights)):
        first, end, without, within = _ends(deaths, carries, event)
        at_risk = without * running[np.uint64(first)] + within * running[np.uint64(end)]
        out.per_risk[np.uint64(event)] = at_risk
    for at in range(0, len(deaths.weights), LANES):
        logs += load(deaths.weights, at) * log(load(out.per_risk, at))
        store(out.per_risk, at, 1.0 / load(out.per_risk, at))
    for event in range(len(deaths.weights)):
        # Each step of the cumulative hazard is noted at the last row that it reaches.
        first, end, without, within = _ends(deaths, carries, event)
        hazard = deaths.weights[np.uint64(event)] * out.per_risk[np.uint64(event)]
        notes[np.uint64(end - 1)] += hazard * within
        if first > 0:
            notes[np.uint64(first - 1)] += hazard * without
    summed, carry = 0.0, 1.0
    for row in range(len(eta) - 1, 0, -2):
        one, two = np.uint64(row), np.uint64(row - 1)
        notes[one], summed = _two_more(summed, carry, notes[one], carries[one], notes[two])
        notes[two], carry = summed, carries[two]
    for at in range(0, len(eta), LANES):
        expected = load(notes, at) * load(risks, at)
        store(out.curvatures, at, expected)
        store(out.slopes, at, load(response.y, at) - expected)
    return value - total(logs)


@hot
def fill_risk_means(
    deaths: Deaths,
    out: Derivatives,
    columns: Floats,
    chosen: Ints,
    count: int,
    running: Floats,
    means: Floats,
) -> None:
    """The mean of each chosen column in each event's risk set. Their products leave the Hessian."""
    risks, carries, last = out.risks, out.carries, count - 1
    carried = splat(0.0)
    for start in range(0, len(carries), LANES):
        carried += load(carries, start)
    levels_rise = total(carried) < len(carries)
    for lane in range(SIDE_BY_SIDE):
        running[lane] = 0.0
    for place in range(0, count, SIDE_BY_SIDE):
        places = place, min(place + 1, last), min(place + 2, last), min(place + 3, last)
        i, j, k, m = chosen[places[0]], chosen[places[1]], chosen[places[2]], chosen[places[3]]
        a = b = c = d = 0.0
        for row in range(len(risks)):
            at, to = np.uint64(row), SIDE_BY_SIDE * (row + 1)
            risk, carry = risks[at], carries[at]
            if levels_rise:
                a, b, c, d = a * carry, b * carry, c * carry, d * carry
            a, b = a + risk * columns[np.uint64(i), at], b + risk * columns[np.uint64(j), at]
            c, d = c + risk * columns[np.uint64(k), at], d + risk * columns[np.uint64(m), at]
            running[np.uint64(to)], running[np.uint64(to + 1)] = a, b
            running[np.uint64(to + 2)], running[np.uint64(to + 3)] = c, d
        for event in range(len(deaths.weights)):
            first, end, without, within = _ends(deaths, carries, event)
            per_risk = out.per_risk[np.uint64(event)]
            for lane in range(SIDE_BY_SIDE):
                mean = without * per_risk * running[np.uint64(SIDE_BY_SIDE * first + lane)]
                mean += within * per_risk * running[np.uint64(SIDE_BY_SIDE * end + lane)]
                means[np.uint64(places[lane]), np.uint64(event)] = mean
