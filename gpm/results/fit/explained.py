"""The Bayesian R² of Gelman, Goodrich, Gabry and Vehtari, from the rows.

In each draw it is var(μ) / (var(μ) + var(y − μ)) over the rows, or over the trials. Cox's model
has no μ, so it takes var(η) / (var(η) + π²/6), as Kent and O'Quigley do.
"""

import math

import numpy as np

from gpm.basics.arrays import Floats
from gpm.data.design import Rows
from gpm.families.base import Family
from gpm.families.cox.kaplan_meier import evenly_among
from gpm.problem import Draws
from gpm.results.regressions import Regressions

_CELLS = 500_000
"""Rows × draws. With many rows the R² hardly varies, and few draws show it."""
_FEWEST_DRAWS, _MOST_DRAWS = 20, 1000


def draw_r_squared(family: Family, rows: Rows, draws: Draws) -> Floats:
    rows = family.ordinary_rows(rows, draws)
    regressions = _thinned(draws, int(np.clip(_CELLS // len(rows.y), _FEWEST_DRAWS, _MOST_DRAWS)))
    regressions = regressions.in_groups(rows)
    groups = regressions.effects
    effects = groups.draw(np.random.default_rng(0)) if groups else None
    trials = family.sizes(rows) if family.has_trials else np.ones(len(rows.y))
    weights = trials if rows.weights is None else trials * rows.weights
    weights, y = weights / weights.sum(), rows.y / np.maximum(trials, 1)
    # The sums are taken about the response's mean and in its range, so that none overflows.
    level, unit = (weights @ y, np.ptp(y) or 1) if family.has_intercept else (0, 1)
    if not family.has_intercept:
        regressions = regressions.relative_to(rows)
    sums = np.zeros((4, len(regressions.intercept)))
    for block in regressions.blocks(rows.X):
        offset = None if rows.offset is None else rows.offset[block]
        eta = regressions.predictors(rows.X[block], offset)
        if effects is not None and rows.groups is not None:
            eta += effects[rows.groups[block]]
        fitted = (((family.mean(eta) if family.has_intercept else eta) - level) / unit).clip(
            max=1e100
        )
        gaps = (y[block, None] - level) / unit - fitted
        sums += [weights[block] @ each for each in (fitted, fitted * fitted, gaps, gaps * gaps)]
    explained, left = (sums[1::2] - sums[::2] ** 2).clip(min=0)
    if family.has_trials:
        left += weights @ (y * (1 - y)) / unit**2
    return explained / (explained + (left if family.has_intercept else math.pi**2 / 6))


def _thinned(draws: Draws, count: int) -> Regressions:
    at = np.unravel_index(evenly_among(np.arange(draws.g.size), count), draws.g.shape)
    beta = draws.beta[at]
    columns = np.flatnonzero(beta.any(axis=0))
    intercept = np.zeros(len(beta)) if draws.intercept is None else draws.intercept[at]
    shapes = {name: values[at] for name, values in draws.shapes.items()}
    return Regressions(columns, beta[:, columns], intercept, shapes)
