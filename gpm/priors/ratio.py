"""The prior on λ, the variance of a random intercept over that of a row of average weight.

λ/(λ + MEDIAN_RATIO) is uniform: the uniform shrinkage prior of Daniels (1999). It is nearly flat in
λ wherever data put it, which offsets the degrees of freedom that group-level predictors use up.
"""

import math

import numpy as np

from gpm.basics.arrays import Floats

MEDIAN_RATIO = 100.0


def log_ratio_density(log_ratio: Floats) -> Floats:
    """The density of log λ, which is logistic."""
    centred = log_ratio - math.log(MEDIAN_RATIO)
    return centred - 2 * np.logaddexp(0, centred)


def draw_ratios(count: int, rng: np.random.Generator) -> Floats:
    return MEDIAN_RATIO * np.exp(rng.logistic(size=count))
