"""Cox's partial likelihood with Efron's ties, by running sums over rows sorted by time."""

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.elementary import exp, log
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, larger, largest, load, splat, store, total
from gpm.families.laplace.kernels.records import Deaths, Derivatives, Response

LEAST_RISK = 1e-150
"""Relative to the highest. Its square, by which the curvature divides, is still a float."""


@inlined
def _in_risk_set(deaths: Deaths, running: Floats, event: int) -> float:
    at = np.uint64(event)
    without, within = running[np.uint64(deaths.first[at])], running[np.uint64(deaths.end[at])]
    return within + deaths.gone[at] * (without - within)


@hot
def partial_likelihood(response: Response, eta: Floats, running: Floats, out: Derivatives) -> float:
    """`y` is a row's weight if it is an event, and else 0.

    The Hessian in η is not diagonal. This gives the diagonal part, and `fill_risk_means` the rest.
    """
    deaths, peaks, summed = response.deaths, load(eta, 0), splat(0.0)
    for at in range(0, len(eta), LANES):
        peaks = larger(peaks, load(eta, at))
    peak = largest(peaks)
    for at in range(0, len(eta), LANES):
        x = load(eta, at) - peak
        summed += x * load(response.y, at)
        store(out.risks, at, load(response.weights, at) * larger(exp(x), splat(LEAST_RISK)))
        store(out.curvatures, at, splat(0.0))
    risk = running[0] = 0.0
    for row in range(len(eta)):
        risk += out.risks[row]
        running[row + 1] = risk
    for event in range(len(deaths.weights)):
        out.at_risk[event] = _in_risk_set(deaths, running, event)
        # Each step of the cumulative hazard is noted at the last row that it reaches.
        hazard = deaths.weights[event] / out.at_risk[event]
        out.curvatures[deaths.end[event] - 1] += hazard * (1 - deaths.gone[event])
        out.curvatures[max(deaths.first[event] - 1, 0)] += (
            hazard * deaths.gone[event] if deaths.first[event] else 0.0
        )
    for at in range(0, len(deaths.weights), LANES):
        summed -= load(deaths.weights, at) * log(load(out.at_risk, at))
    hazard = 0.0
    for row in range(len(eta) - 1, -1, -1):
        hazard += out.curvatures[row]
        out.curvatures[row] = hazard * out.risks[row]
        out.slopes[row] = response.y[row] - out.curvatures[row]
    return total(summed)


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
    for place in range(count):
        column, summed = columns[chosen[place]], 0.0
        for row in range(len(column)):
            summed += out.risks[np.uint64(row)] * column[np.uint64(row)]
            running[np.uint64(row + 1)] = summed
        for event in range(len(deaths.weights)):
            means[place, event] = _in_risk_set(deaths, running, event) / out.at_risk[event]
