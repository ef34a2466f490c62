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


@inlined
def _in_risk_set(deaths: Deaths, carries: Floats, running: Floats, event: int) -> float:
    at = np.uint64(event)
    first = np.uint64(deaths.first[at])
    without, within = running[first] * carries[first], running[np.uint64(deaths.end[at])]
    return within + deaths.gone[at] * (without - within)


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
    deaths, carries, notes = response.deaths, out.carries, out.curvatures
    value, logs = _fill_risks(response, eta, out), splat(0.0)
    risk = running[0] = 0.0
    for row in range(len(eta)):
        risk = risk * carries[np.uint64(row)] + out.risks[np.uint64(row)]
        running[np.uint64(row + 1)] = risk
    for event in range(len(deaths.weights)):
        at = np.uint64(event)
        out.at_risk[at] = _in_risk_set(deaths, carries, running, event)
        # Each step of the cumulative hazard is noted at the last row that it reaches.
        hazard, gone, first = (
            deaths.weights[at] / out.at_risk[at],
            deaths.gone[at],
            deaths.first[at],
        )
        notes[np.uint64(deaths.end[at] - 1)] += hazard * (1 - gone)
        if first > 0:
            notes[np.uint64(first - 1)] += hazard * gone * carries[np.uint64(first)]
    for start in range(0, len(deaths.weights), LANES):
        logs += load(deaths.weights, start) * log(load(out.at_risk, start))
    hazard, carry = 0.0, 1.0
    for row in range(len(eta) - 1, -1, -1):
        at = np.uint64(row)
        hazard, carry = hazard * carry + notes[at], carries[at]
        out.curvatures[at] = expected = hazard * out.risks[at]
        out.slopes[at] = response.y[at] - expected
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
    risks, carries, at_risk = out.risks, out.carries, out.at_risk
    for place in range(count):
        column, own, summed = columns[chosen[place]], means[place], 0.0
        for row in range(len(column)):
            at = np.uint64(row)
            term = risks[at] * column[at]
            running[np.uint64(row + 1)] = summed = summed * carries[at] + term
        for event in range(len(at_risk)):
            own[np.uint64(event)] = _in_risk_set(deaths, carries, running, event)
        for start in range(0, len(at_risk), LANES):
            store(own, start, load(own, start) / load(at_risk, start))
