"""From log scores to masses, and their running sums."""

import math

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.elementary import exp
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, larger, largest, load, splat, store, total
from gpm.enumeration.kernels.records import Record, Sums


@inlined
def add_skipped(totals: Record, log_bound: float) -> None:
    high, low = max(totals.log_skipped, log_bound), min(totals.log_skipped, log_bound)
    totals.log_skipped = high + math.log1p(math.exp(low - high)) if high > -np.inf else high
    totals.highest_skipped = max(totals.highest_skipped, log_bound)


@hot
def exponentiate(scores: Floats, count: int, masses: Floats) -> tuple[float, float]:
    """The highest of some scores, and the sum of their masses relative to it. Pads `scores`."""
    store(scores, count, splat(-np.inf))
    peaks, summed = splat(-np.inf), splat(0.0)
    for i in range(0, count, LANES):
        peaks = larger(peaks, load(scores, i))
    peak = largest(peaks)
    for i in range(0, count, LANES):
        mass = exp(load(scores, i) - peak)
        store(masses, i, mass)
        summed += mass
    return peak, total(summed)


@inlined
def unit_of(sums: Sums, peak: float) -> float:
    """exp(peak) in the units of the sums, which grow if they must."""
    if peak > sums.totals.shift:
        factor = math.exp(sums.totals.shift - peak)
        for values in (sums.inclusion, sums.exclusion, sums.sizes):
            for i in range(len(values)):
                values[i] *= factor
        sums.totals.shift = peak
    return math.exp(peak - sums.totals.shift)


@inlined
def add_decided(sums: Sums, chosen: Floats, first: int, mass: float) -> None:
    """Add the mass of models that agree with `chosen` from term `first` on. Arrays are padded."""
    for term in range(first, len(chosen) - LANES, LANES):
        inside = load(chosen, term) * mass
        store(sums.inclusion, term, load(sums.inclusion, term) + inside)
        store(sums.exclusion, term, load(sums.exclusion, term) + (mass - inside))
