"""The posterior of 1/(1+g) given a model, as a rule of one or two points.

Two points match its first three moments. A coefficient's mean, variance and third moment are
polynomials of at most that degree in it, so the rule gives them exactly.
"""

import numpy as np
from numpy.polynomial import chebyshev

from gpm.basics.arrays import Floats
from gpm.priors.g import GPrior, MixturePrior, PointPrior, Sizes
from gpm.priors.quadrature import posterior_nodes

_LEAST_VARIATION = 1e-30
"""Of the sd over the mean, whose cube divides the skewness and must not round to 0."""
_LEAST_DEGREE = 8
_DEGREES_A_UNIT = 6
"""Of log(z / (1 + 1/n − z)), over which the rule changes slowly."""


def unshrunk_shares(prior: GPrior, z: Floats, sizes: Sizes) -> tuple[Floats, Floats]:
    """Values of 1/(1+g) and their probabilities, as (model, point), for models of one size."""
    if isinstance(prior, PointPrior):
        return 1 / (1 + prior.value(z, sizes)[:, None]), np.ones((len(z), 1))
    if sizes.k == 0:
        return np.ones((len(z), 2)), np.full((len(z), 2), 0.5)
    log_mean, variation, skew = _smoothly(prior, z, sizes).T
    standard = skew[:, None] / 2 + np.outer(np.hypot(skew / 2, 1), [-1, 1])
    points = np.exp(log_mean)[:, None] * (1 + variation[:, None] * standard)
    return points.clip(0, 1), 1 / (1 + standard**2)


def _smoothly(prior: MixturePrior, z: Floats, sizes: Sizes) -> Floats:
    """The moments, by interpolation if there are many models."""
    top = 1 + 1 / sizes.n
    x = np.log(z / (top - z))
    middle, reach = (x.max() + x.min()) / 2, max(np.ptp(x) / 2, 1e-9)
    degree = _LEAST_DEGREE + int(2 * reach * _DEGREES_A_UNIT)
    if len(z) <= degree:
        return _moments(prior, z, sizes)
    nodes = chebyshev.chebpts1(degree + 1)
    values = _moments(prior, top / (1 + np.exp(-middle - reach * nodes)), sizes)
    series = np.linalg.solve(chebyshev.chebvander(nodes, degree), values)
    return chebyshev.chebvander((x - middle) / reach, degree) @ series


def _moments(prior: MixturePrior, z: Floats, sizes: Sizes) -> Floats:
    """For each z, the log of the mean, the sd over the mean, and the skewness."""
    g, weights = posterior_nodes(prior, z, sizes)
    mean = weights @ (1 / (1 + g))
    relative = 1 / np.outer(mean, 1 + g) - 1
    squares = weights * relative * relative
    variation = np.sqrt(squares.sum(axis=1)).clip(min=_LEAST_VARIATION)
    return np.column_stack([np.log(mean), variation, np.vecdot(squares, relative) / variation**3])
