"""The integral over g, by Gauss-Legendre panels."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import expit, log_expit

from gpm.basics.arrays import Floats
from gpm.priors.g import MixturePrior, Sizes

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)


def quadrature(
    prior: MixturePrior,
    sizes: Sizes,
    log_likelihood: Callable[[Floats], Floats],
    tolerance: float = 1e-10,
) -> tuple[Floats, Floats]:
    """Nodes g, and the logs of terms that sum to the Bayes factor.

    Gauss-Legendre panels close in on the mass, and then halve until the sum stands still.
    """
    edges, previous = np.linspace(-600.0, 600.0, 65), math.inf
    while len(edges) < 2**16:
        half = (edges[1] - edges[0]) / 2
        g, log_slope = _onto(*prior.support(sizes), edges[:-1, None] + half * (1 + _NODES))
        with np.errstate(over="ignore", divide="ignore"):
            logs = prior.log_density(g.ravel(), sizes).reshape(g.shape)
        logs = logs + log_likelihood(g) + log_slope + np.log(half * _WEIGHTS)
        total = log_sum(logs)
        if abs(total - previous) < tolerance + 1e-14 * (sizes.n + abs(total)):
            return g.ravel(), logs.ravel()
        held = np.flatnonzero(logs.max(axis=1) > total - 50)
        first, last = max(held[0] - 1, 0), min(held[-1] + 2, len(edges) - 1)
        edges = np.linspace(edges[first], edges[last], max(2 * (last - first), 32) + 1)
        previous = total
    raise ValueError(f"the integral over g does not converge under {prior!r}")


def _onto(lower: float, upper: float, u: Floats) -> tuple[Floats, Floats]:
    """Map the real line onto an interval: g, and log dg/du."""
    if math.isinf(upper):
        return lower + np.exp(u), u
    width = upper - lower
    return lower + width * expit(u), math.log(width) + log_expit(u) + log_expit(-u)


def log_sum(logs: Floats) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
