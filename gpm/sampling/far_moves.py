"""When chains leap and scout, and how their other moves give way.

The constants were fitted to logistic regressions of 200 × 5,000. They affect speed alone.
"""

import numpy as np

from gpm.basics.arrays import Floats
from gpm.problem import Problem
from gpm.sampling.kernels.records import Schedule, Scouting, Types
from gpm.sampling.model_types import ONE_TYPE, planned_types

_LEAPS = 2.0
"""In a sweep, once there are types."""
NO_TYPES = planned_types(ONE_TYPE, (), np.zeros(0))

_POOR_GUIDE = 0.8
"""With a larger error, among more terms than a window holds, the chains scout."""
_SCOUTS = 2.0
"""In a sweep."""
NO_SCOUTING = Scouting(rate=0.0, openings=2.0, strong=-3.0, mobility=np.zeros(0))
_LEAST_MOBILITY = 0.05
_CELLS_A_NANOSECOND, _FITS_A_SCAN = 35, 6
"""Of a scout's pass over all columns. Scouts are fewer where that takes more than so many fits."""

SCOUTING_WINDOW = 0.45
"""Of the usual size. Each idle term that an excursion takes in adds to the guide's error."""
_EXCURSIONS, _EXACT_SWAPS, _BLIND_MOVES = 2, 0.1, 0.3
"""Beside scouts, a sweep has so many of the first, and these shares of the usual others."""
_BOLDNESS, _MOST_BOLDNESS = 0.1, 0.6
"""The guide errs most at high scores. Overrating those, by this times its error's variance for
each sd of the score, makes visits there more frequent and shorter."""


def with_leaps(plan: Schedule, types: Types) -> Schedule:
    return plan._replace(types=types, leaps=_LEAPS if len(types.terms) else 0.0)


def should_scout(problem: Problem, guide_error: float) -> bool:
    return problem.allows_far_moves and guide_error > _POOR_GUIDE


def with_scouts(
    plan: Schedule, problem: Problem, inclusion: Floats, guide_error: float
) -> Schedule:
    statistics, guide = problem.statistics, plan.guide
    fit = problem.nanoseconds(float(inclusion @ statistics.widths))
    scan = statistics.n * len(statistics.columns) / _CELLS_A_NANOSECOND
    scouting = NO_SCOUTING._replace(
        rate=_SCOUTS * min(_FITS_A_SCAN * fit / scan, 1.0),
        mobility=np.sqrt((1 - inclusion).clip(0)).clip(_LEAST_MOBILITY),
    )
    boldness = min(_BOLDNESS * guide_error**2, _MOST_BOLDNESS)
    guide = guide._replace(
        curve=guide.curve._replace(score=guide.curve.score + boldness),
        excursions=_EXCURSIONS,
        least_visits=_BLIND_MOVES * guide.least_visits,
        exchanges=_BLIND_MOVES * guide.exchanges,
    )
    return plan._replace(scouting=scouting, guide=guide, swaps=_EXACT_SWAPS * plan.swaps)
