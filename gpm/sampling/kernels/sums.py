"""The sums from which inclusion probabilities are estimated.

Least squares gives every conditional for next to nothing. A scorer does not, so there they are
pieced together from the guide's conditionals, a few exact ones, and counts.
"""

import math

import numpy as np

from gpm.compiled.elementary import exp
from gpm.compiled.jit import inlined
from gpm.compiled.simd import LANES, load, store
from gpm.sampling.kernels.records import Guide, Window, Work

_FAR = 4.5
"""In log odds, of about 100 to 1."""


@inlined
def add_conditionals(work: Work, count: int) -> None:
    """P(in | the rest), for each term that the sweep scored."""
    for at in range(0, count, LANES):
        odds = exp(load(work.conditionals, at))
        share = 1.0 / (1.0 + odds)
        outside = share * load(work.visits, at)
        store(work.inside, at, load(work.inside, at) + odds * outside)
        store(work.outside, at, load(work.outside, at) + outside)
        held = load(work.held, at) * load(work.visits, at)
        store(work.surplus, at, load(work.surplus, at) + held - odds * outside)
        store(work.undecided, at, load(work.undecided, at) + odds * outside * share)


@inlined
def add_counts(guide: Guide, window: Window, work: Work) -> None:
    """After an excursion: the indicators of the terms that lean neither way."""
    if guide.is_close:
        return
    for place, term in enumerate(window.terms[: window.size.terms]):
        weight = (guide.leanings[term] == 0) / (guide.excursions + 1)
        work.inside[place] += weight * work.gamma[term]
        work.outside[place] += weight * (1 - work.gamma[term])


@inlined
def add_visit(
    guide: Guide, work: Work, at: np.uint64, term: int, guessed: float, exact: float, boost: float
) -> None:
    """From a term's log odds of being in: `guessed` by the guide, and `exact` if `boost` is not 0.

    `boost` is 1/chance where the term was scored. No choice of rule depends on the term's own
    indicator, so each sum is unbiased.
    """
    leaning, weight = guide.leanings[term], work.visits[at]
    inside, outside = work.held[at], 1 - work.held[at]
    if _FAR < leaning * guessed < np.inf:  # Counts would seldom see the other side.
        remote = boost * _probability(-leaning * exact)
        inside, outside = (inside, remote) if leaning > 0 else (remote, outside)
    elif (guide.is_close and leaning == 0) or boost == 1:
        inside = (1 - boost) * _probability(guessed) + boost * _probability(exact)
        outside = (1 - boost) * _probability(-guessed) + boost * _probability(-exact)
    if leaning == 0 and not guide.is_close:
        weight /= guide.excursions + 1
    if guide.is_close:
        work.surplus[at] += weight * (work.held[at] - inside)
        work.undecided[at] += weight * _probability(guessed) * _probability(-guessed)
    work.inside[at] += weight * inside
    work.outside[at] += weight * outside


@inlined
def _probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
