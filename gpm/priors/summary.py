"""What a model space's prior says before any data is seen."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from gpm.arrays import Floats
from gpm.priors.models import log_binomial
from gpm.priors.space import ModelSpace


@dataclass(frozen=True, eq=False)
class PriorSummary:
    log_total: float
    """The log of the summed weights of all allowed models."""
    inclusion: Floats
    size_probability: Floats


def summarize(space: ModelSpace) -> PriorSummary:
    if space.dependents or space.log_odds.any():
        raise NotImplementedError
    sizes = np.arange(space.max_size + 1)
    log_masses = space.log_size_weights + log_binomial(space.n_terms, sizes)
    log_total = logsumexp(log_masses)
    probability = np.exp(log_masses - log_total)
    inclusion = np.full(space.n_terms, probability @ sizes / space.n_terms)
    return PriorSummary(log_total, inclusion, probability)
