"""Scouting: a move that looks at every term at once, through the family's own residuals.

It vacates one member's place, or opens a new one, and fits the rest roughly. The terms that
correlate well with those residuals are *strong*. One of them, or none, is drawn for the place.
Their weights depend only on the terms that stay, so the reverse move has the same ones.
"""

import math

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.jit import apart, inlined
from gpm.compiled.seam import Bound, exact_score
from gpm.compiled.streams import uniform
from gpm.sampling.kernels.members import flip_members, try_flips
from gpm.sampling.kernels.records import Lookout, Scouting, Target, Work

_NOBODY = -1
"""The holder of an empty place."""
_LARGEST_CODE = 1000
"""Of a residual. A sum of its products with a column's codes stays far inside 32 bits."""
_LARGEST_LOG_ODDS = 40.0


@apart
def scout(
    target: Target, scorer: Bound, lookout: Lookout, plan: Scouting, work: Work, members: int
) -> int:
    """Return the new number of members."""
    pick, flipped = int(uniform(work.stream) * (members + plan.openings)), work.leaping
    old = flipped[0] = work.chosen[pick] if pick < members else _NOBODY
    count = int(old != _NOBODY)
    if count and uniform(work.stream) >= plan.mobility[old]:
        return members
    staying = flip_members(work, members, flipped[:count])
    new = flipped[count] = _successor(target, lookout, plan, work, staying, old)
    members = flip_members(work, staying, flipped[:count])
    if new == old:
        return members
    needed = math.log(uniform(work.stream))
    if old != _NOBODY:
        needed -= lookout.log_odds[old]
    if new != _NOBODY:
        needed, count = needed + lookout.log_odds[new], count + 1
    return try_flips(target, scorer, work, members, flipped[:count], needed)


@inlined
def _successor(
    target: Target, lookout: Lookout, plan: Scouting, work: Work, staying: int, old: int
) -> int:
    """Drawn among the strong terms and nobody. A weak `old` is left to the sweeps, and stays."""
    sizes = target.log_size_weights
    if exact_score(lookout.fitter, work.chosen, staying) == -np.inf:
        return old
    unit = _encode(lookout.residuals, lookout.residual_codes)
    growth = min(max(sizes[staying + 1] - sizes[staying], -_LARGEST_LOG_ODDS), 0.0)
    if old != _NOBODY and not _log_odds(target, lookout, old, unit, growth) > plan.strong:
        return old
    # Each weight includes the chance that a move would pick this place, when it is so filled.
    places = staying + plan.openings
    new, whole = _NOBODY, plan.openings * (places + 1) / places
    for term in range(len(work.gamma)):
        lookout.log_odds[term] = log_odds = _log_odds(target, lookout, term, unit, growth)
        if log_odds > plan.strong and not work.gamma[term]:
            weight = math.exp(log_odds) * plan.mobility[term]
            whole += weight
            if uniform(work.stream) * whole < weight:
                new = term
    return new


@inlined
def _encode(residuals: Floats, codes: np.ndarray) -> float:
    """Round the residuals to whole numbers. Return one over twice their sum of squares."""
    largest, squares = 1e-300, 1.0
    for residual in residuals:
        largest = max(largest, abs(residual))
    for row in range(len(residuals)):
        code = residuals[np.uint64(row)] * (_LARGEST_CODE / largest)
        codes[np.uint64(row)], squares = code, squares + code * code
    return 0.5 / squares


@inlined
def _log_odds(target: Target, lookout: Lookout, term: int, unit: float, growth: float) -> float:
    """A guess at those of adding the term. A column of correlation r gains n r²/2, less a toll."""
    codes, log_odds = lookout.residual_codes, growth + target.log_odds[np.uint64(term)]
    for column in range(target.starts[np.uint64(term)], target.starts[np.uint64(term + 1)]):
        at, product = np.uint64(column), np.int32(0)
        for row in range(len(codes)):
            product = np.int32(product + lookout.codes[at, np.uint64(row)] * codes[np.uint64(row)])
        log_odds += unit * lookout.weights[at] * product * product - lookout.toll
    return min(log_odds, _LARGEST_LOG_ODDS)
