"""Leaps: recast a model of one type as a model of another, with the fewest changes.

The types are a mixture q of independent indicators, fitted to earlier draws. Drawing the model's
type, drawing another, and coupling the two term by term is reversible for q. So Metropolis-Hastings
needs only the ratio of the posterior to q at the two ends.
"""

import math

import numpy as np

from gpm.compiled.elementary import exp
from gpm.compiled.jit import apart, inlined
from gpm.compiled.seam import Bound
from gpm.compiled.simd import LANES, larger, largest, load, splat, store, total
from gpm.compiled.streams import uniform
from gpm.sampling.kernels.members import try_flips
from gpm.sampling.kernels.records import Target, Types, Work
from gpm.sampling.kernels.window import first_above


@apart
def leap(target: Target, scorer: Bound, types: Types, work: Work, members: int) -> int:
    """Return the new number of members."""
    gamma, logs, count = work.gamma, work.type_logs, 0
    for at in range(0, len(types.log_empty), LANES):
        store(logs, at, load(types.log_empty, at))
    for place, term in enumerate(types.terms):
        if gamma[np.uint64(term)]:
            _add_log_odds(types, work, place, 1.0)
    peak, mass = _masses(types, work)
    old, mark = 0, uniform(work.stream) * mass
    for kind in range(len(types.log_empty) - 1):
        mark -= work.type_masses[np.uint64(kind)]
        old += mark > 0
    new = first_above(types.running_shares, uniform(work.stream) * types.running_shares[-1])
    if new == old:
        return members
    for place, term in enumerate(types.terms):
        # A uniform number that would give this indicator under the old type gives the new one.
        held, chance = gamma[np.uint64(term)], types.chances[np.uint64(old), np.uint64(place)]
        number = uniform(work.stream) * (held * chance + (1 - held) * (1 - chance))
        number += (1 - held) * chance
        work.leaping[np.uint64(count)] = place
        count += (number < types.chances[np.uint64(new), np.uint64(place)]) != held
    for at in range(count):
        place = work.leaping[at]
        work.leaping[at] = types.terms[place]
        _add_log_odds(types, work, place, 1.0 - 2 * gamma[types.terms[place]])
    new_peak, new_mass = _masses(types, work)
    needed = new_peak - peak + math.log(uniform(work.stream) * new_mass / mass)
    return try_flips(target, scorer, work, members, work.leaping[:count], needed)


@inlined
def _add_log_odds(types: Types, work: Work, place: int, sign: float) -> None:
    count, logs = len(types.log_empty), work.type_logs
    for at in range(0, count, LANES):
        store(logs, at, load(logs, at) + sign * load(types.log_odds, place * count + at))


@inlined
def _masses(types: Types, work: Work) -> tuple[float, float]:
    """Each type's part of q, in units of the largest. Return that one's log, and their sum."""
    peaks, summed = splat(-np.inf), splat(0.0)
    for at in range(0, len(types.log_empty), LANES):
        peaks = larger(peaks, load(work.type_logs, at))
    peak = largest(peaks)
    for at in range(0, len(types.log_empty), LANES):
        masses = exp(load(work.type_logs, at) - peak)
        store(work.type_masses, at, masses)
        summed += masses
    return peak, total(summed)
