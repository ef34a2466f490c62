"""Models drawn from their prior."""

import numpy as np
from scipy.special import expit, softmax

from gpm.basics.arrays import Flags
from gpm.priors.models import log_binomial
from gpm.priors.space import ModelSpace

_MOST_TRIES = 100_000


def draw_model(space: ModelSpace, rng: np.random.Generator) -> Flags:
    """Draw as if there were no heredity, until a model has it."""
    p, sizes = space.n_terms, np.arange(space.max_size + 1)
    if space.nested and not space.log_odds.any():
        return np.arange(p) < rng.choice(sizes, p=softmax(space.log_size_weights))
    by_size = softmax(space.log_size_weights + log_binomial(p, sizes))
    for _ in range(_MOST_TRIES):
        if space.log_odds.any():
            gamma = rng.random(p) < expit(space.log_odds)
        else:
            gamma = rng.permutation(p) < rng.choice(sizes, p=by_size)
        if space.log_weight(gamma) > -np.inf:
            return gamma
    raise ValueError("heredity and the size limit allow too few models to draw one from the prior")
