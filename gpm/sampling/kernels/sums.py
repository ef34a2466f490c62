"""The sums from which inclusion probabilities are estimated.

Least squares gives every conditional for next to nothing. A scorer does not, so there it is counts.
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
    """After each excursion and each sweep: the indicators of the terms that lean neither way."""
    for place, term in enumerate(window.terms[: window.size.terms]):
        weight = (guide.leanings[term] == 0) / (guide.excursions + 1)
        work.inside[place] += weight * work.gamma[term]
        work.outside[place] += weight * (1 - work.gamma[term])


@inlined
def add_leaning(
    work: Work, at: np.uint64, leaning: int, guessed: float, exact: float, boost: float
) -> None:
    """A term that is nearly always in (`leaning` is 1) or out (−1), by its log odds of being in.

    Counts would seldom see the other side. So where the guide's `guessed` odds make that remote,
    its probability is taken from the `exact` odds, times `boost`: 1/chance if they were scored, and
    else 0. Which rule applies does not depend on the term's own indicator, so the sum is unbiased.
    """
    if _FAR < leaning * guessed < np.inf:
        astray = boost / (1 + math.exp(leaning * exact))
    else:
        astray = 1.0 if (work.held[at] == 1) != (leaning > 0) else 0.0
    work.inside[at] += work.visits[at] * (1 - astray if leaning > 0 else astray)
    work.outside[at] += work.visits[at] * (astray if leaning > 0 else 1 - astray)
