"""The nominal time of a sweep, which sets the length of a draw and of a budget without a clock."""

import numpy as np

from gpm.basics.arrays import Indicators, Ints
from gpm.priors.g import MixturePrior
from gpm.problem import Problem
from gpm.sampling.guide import FEW_TERMS
from gpm.sampling.kernels.records import Schedule
from gpm.sampling.schedule import window_size

DEFAULT_DRAWS, DEFAULT_TUNE = 1000, 250
"""A default run of `sample`, which is the unit of the budget."""
_FIRST_SHARE, _DEFAULT_TARGET = 1 / 16, 0.005
"""Of a default run. Shorter ones miss rare modes, and so understate errors as small as that."""
_REMEMBERED_LENGTH = 3000
"""Where most scores are remembered, so many sweeps cost less than the rest of a fit."""
_DRAW_MICROSECONDS = 400
"""The work in a default draw, which makes PyMC's own cost for a draw small."""
_MOST_SWEEPS = 256
_MOST_SCORED_SWEEPS = 16
_WHOLLY_FITTED = 12
"""So many terms make fewer models than the shortest `sample` scores, and none is fitted twice."""
_GUIDING_MICROSECONDS, _WITH_NEW_WINDOW = 20, 100
"""For all of a sweep but its exact scores: among the same terms, and among new ones."""
_FITS_A_MIXTURE = 4
"""A score under a mixture may fit the model at several values of g."""


def default_sweeps(problem: Problem, plan: Schedule, best: Ints) -> int:
    """Sweeps in a draw, for models like the `best`."""
    widths = problem.statistics.widths
    p, k = len(widths), widths[best].sum()
    if problem.has_scorer and p <= _WHOLLY_FITTED:
        return _MOST_SCORED_SWEEPS
    if problem.has_scorer:
        microseconds = _scoring_microseconds(problem, plan, len(best), float(k + 1))
        return int(np.clip(_DRAW_MICROSECONDS / microseconds, 1, _MOST_SCORED_SWEEPS))
    window = min(p, window_size(p, len(best)))
    scan = window / (100 if window == p else 15)  # A changing window needs new inner products.
    wide_terms = window * np.mean((widths - 1.0) ** 2 * (widths / 6 + k / 2)) / 1000
    updates = (3 + k / 2) * (0.07 + k * window * widths.mean() / 5000)
    return int(np.clip(_DRAW_MICROSECONDS / (scan + wide_terms + updates), 1, _MOST_SWEEPS))


def first_length(problem: Problem, plan: Schedule, sweeps: int, target: float) -> float:
    """The sweeps of each chain before the first look, if `sweeps` make a default draw."""
    to_see_all = plan.round_sweeps * np.exp(-plan.log_chances.min())  # each term in a window
    share = _FIRST_SHARE * min(_DEFAULT_TARGET / target, 1)
    least = max(share * sweeps, 1) * DEFAULT_DRAWS
    if problem.has_scorer and problem.space.n_terms <= FEW_TERMS:
        return max(least, _REMEMBERED_LENGTH)
    return float(np.clip(to_see_all, least, sweeps * DEFAULT_DRAWS))


def dearness(problem: Problem, plan: Schedule, models: Indicators, sweeps: int) -> float:
    """The work of a draw like these `models`, in default draws."""
    if not problem.has_scorer:
        return 1.0
    inclusion = models.mean(axis=0)
    columns = float(inclusion @ problem.statistics.widths)
    microseconds = sweeps * _scoring_microseconds(problem, plan, inclusion.sum(), columns)
    # Where the draws repeat themselves, most scores are remembered.
    novel = len({model.tobytes() for model in np.packbits(models, axis=1)}) / len(models)
    guiding = _GUIDING_MICROSECONDS if len(plan.busy) == len(inclusion) else _WITH_NEW_WINDOW
    return (novel * microseconds + sweeps * guiding) / _DRAW_MICROSECONDS


def _scoring_microseconds(problem: Problem, plan: Schedule, size: float, columns: float) -> float:
    """For the exact scores of one sweep, among models of so many terms and columns."""
    guide, window = plan.guide, np.exp(plan.log_chances).sum()
    visits = window * (guide.least_visits if guide.excursions else 1 / 2)
    scores = guide.excursions + visits + plan.swaps * size + guide.exchanges
    scores += plan.leaps + plan.scouting.rate / 2  # Many scouts end before an exact score.
    fits = scores * (_FITS_A_MIXTURE if isinstance(problem.prior, MixturePrior) else 1)
    return fits * problem.nanoseconds(columns) / 1000
