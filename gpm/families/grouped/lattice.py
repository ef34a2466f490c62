"""One trapezoid rule over the variance ratio λ that serves every model.

In u = log λ, J groups hold an information of ½ Σ (λm/(1 + λm))², which is at most
(J/2) (λm̃/(1 + λm̃))² for the root mean square size m̃. The nodes are evenly spaced in
t = 2u + √(J/2) log(1 + λm̃), so they are never further apart than a posterior standard deviation,
and are sparse where λ cannot be told from 0. There the rule's error is under 1e-7.
"""

import math

import numpy as np
from scipy.special import expit

from gpm.basics.arrays import Floats
from gpm.families.grouped.classes import count_groups
from gpm.families.grouped.kernels.records import Classes, Lattice
from gpm.families.grouped.kernels.score import BRANCHES
from gpm.priors.ratio import log_ratio_density

_NODES_PER_UNIT = 2.0
"""The fewest, in u."""
_AS_GOOD_AS_ZERO = 1e-9
"""λ times the total weight, at the first node."""
_HIGHEST = 1e14
"""λ times the mean weight. It lies past what the inner products can resolve."""
_NEWTON_STEPS = 50


def lattice_of(sizes: Floats, classes: Classes, mean_weight: float) -> Lattice:
    root_information = math.sqrt(len(sizes) / 2)
    log_size = math.log(mean_weight * math.sqrt(np.mean((sizes / mean_weight) ** 2)))

    def place(u: Floats) -> Floats:
        return _NODES_PER_UNIT * u + root_information * np.logaddexp(0, u + log_size)

    def slope(u: Floats) -> Floats:
        return _NODES_PER_UNIT + root_information * expit(u + log_size)

    ends = np.log([_AS_GOOD_AS_ZERO / sizes.sum(), _HIGHEST / mean_weight])
    first, last = place(ends)
    stride = BRANCHES ** int(math.log((last - first) / BRANCHES, BRANCHES))
    t = first + np.arange(math.ceil((last - first) / stride) * stride + 1)
    u = np.full(len(t), ends[1])
    for _ in range(_NEWTON_STEPS):
        u -= (place(u) - t) / slope(u)
    ratios = np.exp(u)
    log_determinant = np.log1p(ratios[:, None] / classes.inverse_sizes) @ count_groups(classes)
    log_prior = log_ratio_density(u + math.log(mean_weight))
    return Lattice(ratios, log_prior - np.log(slope(u)) - log_determinant / 2, stride)
