"""What a model space's prior says before any data is seen."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from gpm.basics.arrays import Floats
from gpm.priors.counting import Tally, TooHard, tally
from gpm.priors.heredity import Graph
from gpm.priors.models import ModelPrior
from gpm.priors.polynomials import binomial
from gpm.priors.space import ModelSpace


@dataclass(frozen=True, eq=False)
class PriorSummary:
    """Exact figures, or NaN throughout where heredity is too tangled to sum over.

    The posterior needs none of them.
    """

    log_total: float
    """The log of the summed weights of all allowed models."""
    inclusion: Floats
    size_probability: Floats
    """For the sizes 0 to the limit."""

    @property
    def mean_size(self) -> float:
        return float(self.size_probability @ np.arange(len(self.size_probability)))

    def describe(self, prior: ModelPrior) -> str:
        """What the prior on models means, and then its name."""
        if math.isnan(self.mean_size):
            return repr(prior)
        size = f"{self.mean_size:,.1f}" if self.mean_size >= 1 else f"{self.mean_size:.2g}"
        return f"{size} of {len(self.inclusion):,} terms expected, by {prior!r}"


def summarize(space: ModelSpace) -> PriorSummary:
    try:
        logs, inclusion = _tally(space)
    except TooHard:
        return PriorSummary(
            math.nan, np.full(space.n_terms, np.nan), np.full(space.max_size + 1, np.nan)
        )
    log_total = float(logsumexp(logs + space.log_size_weights))
    worth = space.log_size_weights - log_total
    return PriorSummary(log_total, np.minimum(inclusion(worth), 1), np.exp(logs + worth))


def log_model_count(space: ModelSpace) -> float:
    """The log of the number of allowed models, singular ones included.

    Where heredity is too tangled to count, it is the upper bound that ignores heredity.
    """
    try:
        logs = _tally(replace(space, log_odds=np.zeros(space.n_terms))).logs
    except TooHard:
        logs = binomial(space.n_terms, 0.0, space.max_size)
    return float(logsumexp(logs[space.log_size_weights > -np.inf]))


def _tally(space: ModelSpace) -> Tally:
    if not space.nested:
        return tally(Graph.of(space), space.max_size)
    logs = np.append(0, np.cumsum(space.log_odds[: space.max_size]))

    def inclusion(worth: Floats) -> Floats:
        at_least = np.cumsum(np.exp(logs + worth)[::-1])[::-1]
        return np.pad(at_least[1:], (0, space.n_terms - space.max_size))

    return Tally(logs, inclusion)
