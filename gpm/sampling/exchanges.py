"""Scoring a model's neighbours of the same size exactly, where the guide might not see them.

At a size limit only exchanges can move a chain, and swaps propose none that the guide despises.
"""

import math
from itertools import combinations, product

import numpy as np

from gpm.basics.arrays import Floats, Indicators
from gpm.problem import Problem

_BUDGET_NANOSECONDS = 2e7
_MOST_CELLS = 2**22
_KEPT = 12


def best_exchanges(problem: Problem, gamma: Indicators) -> tuple[Indicators, Floats]:
    """The best models that exchange one term or two, if all can be tried, and their scores."""
    inside, outside = np.flatnonzero(gamma), np.flatnonzero(gamma == 0)
    fit_nanoseconds = problem.nanoseconds(float(gamma @ problem.statistics.widths))
    affordable = min(_BUDGET_NANOSECONDS / fit_nanoseconds, _MOST_CELLS / len(gamma))
    sets = [
        [*leaving, *entering]
        for pairs in (1, 2)
        if 0 < math.comb(len(inside), pairs) * math.comb(len(outside), pairs) <= affordable
        for leaving, entering in product(combinations(inside, pairs), combinations(outside, pairs))
    ]
    models = np.tile(gamma, (len(sets), 1))
    for model, terms in zip(models, sets, strict=True):
        model[terms] ^= 1
    scores = problem.log_posteriors(models)
    best = np.argsort(-scores, kind="stable")[:_KEPT]
    return models[best], scores[best]
