"""Draws of the Bayesian R² under normal errors, which need no rows and no coefficients.

Turn a model's basis so that the response's fit lies along one axis. A draw of the fitted vector is
then s × that fit plus spherical noise, and the same holds for the forced columns, with s = 1.
"""

from collections.abc import Sequence

import numpy as np

from gpm.basics.arrays import Floats
from gpm.data.statistics import Statistics, lengths_of
from gpm.families.gaussian.conditionals import Conditionals

_DRAWS = 4000


def draw_r_squared(
    statistics: Statistics, given: Sequence[Conditionals], weights: Floats
) -> Floats:
    """For models of these weights. Neither a seed nor the models' order changes the draws."""
    rng, parts = np.random.default_rng(0), []
    for batch in given:
        mass = weights[batch.models, None] * batch.shares
        each = np.broadcast_arrays(mass, batch.kept, batch.z[:, None], batch.k)
        parts.append(np.reshape(each, (4, -1)))
    points = np.hstack(parts)
    points = points[:, np.argsort(points[2], kind="stable")]
    reached = np.cumsum(points[0])
    picked = np.searchsorted(reached, reached[-1] * (np.arange(_DRAWS) + 0.5) / _DRAWS)
    kept, z, k = points[1:, picked]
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
