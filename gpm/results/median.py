"""The median probability model, kept within the models that an analysis allows."""

from collections.abc import Sequence

import numpy as np

from gpm.basics.arrays import Floats, Indicators
from gpm.data.singular import is_singular
from gpm.problem import Problem
from gpm.results.sets import CredibleSet

_ROUNDING = 1e-9


def median_gamma(
    problem: Problem, inclusion: Floats, top_gamma: Indicators, sets: Sequence[CredibleSet] = ()
) -> Indicators:
    """The candidate terms with probability at least ½, if they form a model of positive weight.

    That model has the fewest expected wrong terms. Where it is ruled out, the top model with the
    fewest is moved toward it, a term at a time, for as long as the result is allowed.

    Where the terms of one of the `sets` share a signal so that none reaches ½, the most probable
    stands in for all, with the probability of the set.
    """
    gain = inclusion - 0.5 + _ROUNDING
    for found in sets:
        if found.hides_a_signal(inclusion):
            gain[found.terms[0]] = found.probability - 0.5
    wanted = (gain > 0).astype(np.int8)
    if _allowed(problem, wanted):
        return wanted
    gamma = top_gamma[np.argmax(top_gamma @ gain)].astype(np.int8)
    while True:
        wrong = np.flatnonzero(gamma != wanted)
        for term in wrong[np.argsort(-np.abs(gain[wrong]), kind="stable")]:
            gamma[term] ^= 1
            if _allowed(problem, gamma):
                break
            gamma[term] ^= 1
        else:
            return gamma


def _allowed(problem: Problem, gamma: Indicators) -> bool:
    statistics = problem.statistics
    columns = statistics.columns[np.repeat(gamma != 0, statistics.widths)]
    if len(columns) >= statistics.freedom or problem.space.log_weight(gamma) == -np.inf:
        return False
    return not is_singular(columns)
