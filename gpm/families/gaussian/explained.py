"""Draws of the Bayesian R² under normal errors, which need no rows and no coefficients.

Turn a model's basis so that the response's fit lies along one axis. A draw of the fitted vector is
then s × that fit plus spherical noise, and the same holds for the forced columns, with s = 1.
"""

import numpy as np

from gpm.basics.arrays import Floats, Indicators
from gpm.data.statistics import lengths_of
from gpm.families.gaussian.conditionals import sizes_and_residuals
from gpm.families.gaussian.shrinkage import unshrunk_shares
from gpm.problem import Problem


def draw_r_squared(problem: Problem, models: Indicators) -> Floats:
    """One for each of (model, term), and always the same for the same models."""
    statistics, rng = problem.statistics, np.random.default_rng(0)
    (k, z), kept = sizes_and_residuals(statistics, models), np.empty(len(models))
    for size in np.unique(k):
        own = np.flatnonzero(k == size)
        points, shares = unshrunk_shares(problem.prior, z[own], problem.bayes_factors.sizes(size))
        kept[own] = np.where(rng.random(len(own)) < shares[:, 0], points[:, 0], points[:, -1])
    shrinkage = 1 - kept
    sigma = np.sqrt((kept + shrinkage * z) / rng.chisquare(statistics.freedom - k * (kept == 0)))
    by_forced = statistics.forced_factor[1:] @ statistics.response_on_forced
    forced_fit = lengths_of(by_forced[None] / statistics.response_scale)[0]
    explained, left = np.zeros(len(z)), z.copy()
    for columns, fit, share in (k, np.sqrt(1 - z), shrinkage), (len(by_forced), forced_fit, 1):
        spread = sigma * np.sqrt(share) * (columns > 0)
        along = share * fit + spread * rng.standard_normal(len(z))
        across = 2 * spread**2 * rng.gamma(np.maximum(columns - 1, 0) / 2, size=len(z))
        explained += along**2 + across
        left += (fit - along) ** 2 + across
    return explained / (explained + left)
