"""The log Bayes factor against the null model, by formula or quadrature, under any prior."""

import math

import numpy as np

from gpm.basics.arrays import Floats
from gpm.priors.g import BIC, GPrior, LocalEmpiricalBayes, PointPrior, ScaledInvChi2, Sizes
from gpm.priors.quadrature import log_expectation, log_likelihood


def log_bayes_factor(prior: GPrior, z: Floats, sizes: Sizes) -> Floats:
    """For models of one size whose z lie close together. It never rises with z."""
    if sizes.k == 0:
        return np.zeros_like(z)
    if isinstance(prior, BIC):
        return -(sizes.n * np.log(z) + sizes.k * math.log(sizes.n)) / 2
    if isinstance(prior, PointPrior):
        return log_likelihood(prior.value(z, sizes), z, sizes)
    if isinstance(prior, ScaledInvChi2) and prior.approximate:
        shape, scale = prior.shape_and_scale(sizes)
        log_moment = math.lgamma(shape + sizes.k / 2) - math.lgamma(shape)
        return log_moment - (sizes.k * math.log(scale) + sizes.freedom * np.log(z)) / 2
    return log_expectation(prior, z, sizes)


def smooth_up_to(prior: GPrior, sizes: Sizes) -> float:
    """The z up to which the log Bayes factor is smooth. Beyond it, it is constant."""
    return 1 - sizes.k / sizes.freedom if isinstance(prior, LocalEmpiricalBayes) else 1.0
