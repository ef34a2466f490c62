"""An excursion: many moves by the guide alone, which one exact score accepts or refuses together.

Run forward or backward with equal chances, the moves are reversible for the guide's posterior. So
Metropolis-Hastings needs only the guide's error at the two ends.
"""

import math

import numpy as np

from gpm.compiled.jit import apart
from gpm.compiled.seam import Bound
from gpm.compiled.streams import round_at_random, uniform
from gpm.sampling.kernels.jump import follow_indicators
from gpm.sampling.kernels.records import (
    BACKWARD,
    FORWARD,
    LeastSquares,
    Ledger,
    Needs,
    Schedule,
    Target,
    Window,
    Work,
)
from gpm.sampling.kernels.sums import add_counts
from gpm.sampling.kernels.swap import swaps
from gpm.sampling.kernels.sweep import WILLING, fill_thresholds, sweep
from gpm.sampling.kernels.terms import corrected, true_score

_SWAPS = 0.7
"""Begun for each sweep of an excursion and each term in the model."""
_SPREAD = 6.0
"""The longest excursions are this many times the shortest, which get out where the guide errs."""


@apart
def excursion(
    target: Target,
    scorer: Bound,
    schedule: Schedule,
    window: Window,
    fit: LeastSquares,
    work: Work,
    needs: Needs,
    ledger: Ledger,
) -> None:
    guide, state, terms = schedule.guide, fit.state, window.terms[: window.size.terms]
    for place, term in enumerate(terms):
        work.origin[place] = work.gamma[term]
    guide_score, score = state.guide_score, state.score
    state.score = corrected(guide, state.columns, guide_score)
    error = score - state.score
    course = FORWARD if uniform(work.stream) < 0.5 else BACKWARD
    reach = guide.reach * _SPREAD ** (uniform(work.stream) - 0.5)
    legs = math.ceil(reach)
    for leg in range(legs + 1):
        if leg > 0:
            fill_thresholds(work.thresholds, len(terms), work.stream, WILLING * reach / legs)
            sweep(target, scorer, schedule, window, fit, work, needs, ledger, course)
        begun = round_at_random(work.stream, _SWAPS * reach / (legs + 1) * state.terms)
        swaps(target, scorer, schedule, window, fit, work, needs, ledger, begun, course)
    count, expected = 0, state.score + error
    for place, term in enumerate(terms):
        work.chosen[count] = term
        count += work.gamma[term] != work.origin[place]
        expected += (work.gamma[term] - work.origin[place]) * guide.offsets[np.uint64(term)]
    state.score = true_score(scorer, window, work, state.guide_score)
    if math.log(uniform(work.stream)) < state.score - expected:
        for term in work.chosen[:count]:
            ledger.terms[term].flips += 1
    else:
        for term in work.chosen[:count]:
            work.gamma[term] ^= 1
        follow_indicators(target, window, fit, work, needs, work.chosen[:count], False)
        state.guide_score, state.score = guide_score, score
    add_counts(guide, window, work)
