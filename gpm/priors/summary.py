"""What a model space's prior says before the response is seen."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from gpm.basics.arrays import Flags, Floats
from gpm.priors.counting import Count, TooHard, count_models
from gpm.priors.heredity import Graph
from gpm.priors.models import ModelPrior
from gpm.priors.polynomials import binomial
from gpm.priors.possible import Obstacles, count_possible, most_terms, possible_sequence
from gpm.priors.space import ModelSpace

_NEGLIGIBLE_MASS = 1e-4
"""Models with too many columns are left in the sums if they can hold no more than this."""


@dataclass(frozen=True, eq=False)
class PriorSummary:
    """Exact figures, or NaN where the models are too tangled to sum over.

    The posterior needs none of them.
    """

    log_total: float
    """The log of the summed weights of all allowed models, the impossible ones included."""
    inclusion: Floats
    size_probability: Floats
    """For the sizes 0 to the limit."""
    removable: Flags
    """The terms that may leave any model that holds them."""

    @property
    def mean_size(self) -> float:
        return float(self.size_probability @ np.arange(len(self.size_probability)))

    def describe(self, prior: ModelPrior) -> str:
        """What the prior on models means, and then its name."""
        if math.isnan(self.mean_size):
            return repr(prior)
        size = f"{self.mean_size:,.1f}" if self.mean_size >= 1 else f"{self.mean_size:.2g}"
        return f"expected size {size}, from {prior!r}"


def summarize(space: ModelSpace, obstacles: Obstacles | None = None) -> PriorSummary:
    """The prior given that a model is allowed, and that none of the `obstacles` rules it out."""
    try:
        summary = _normalised(space, _count(space))
    except TooHard:
        return _unknown(space, math.nan)
    if obstacles is None:
        return summary
    always_fit = most_terms(np.sort(obstacles.widths)[::-1], obstacles.freedom)
    crowded = float(summary.size_probability[always_fit + 1 :].sum()) > _NEGLIGIBLE_MASS
    if not crowded and not obstacles.dependent:
        return summary
    try:
        if space.nested:
            count = _count(possible_sequence(space, obstacles))
        else:
            count = count_possible(space, obstacles, crowded)
    except TooHard:
        return _unknown(space, summary.log_total)
    return replace(_normalised(space, count), log_total=summary.log_total)


def log_model_count(space: ModelSpace) -> float:
    """The log of the number of allowed models, singular ones included.

    Where heredity is too tangled to count, it is the upper bound that ignores heredity.
    """
    try:
        logs = _count(replace(space, log_odds=np.zeros(space.n_terms))).logs
    except TooHard:
        logs = binomial(space.n_terms, 0.0, space.max_size)
    return float(logsumexp(logs[space.log_size_weights > -np.inf]))


def _normalised(space: ModelSpace, count: Count) -> PriorSummary:
    weights = space.log_size_weights[: len(count.logs)]
    log_total = float(logsumexp(count.logs + weights))
    if log_total == -math.inf:
        return _unknown(space, log_total)
    worth = weights - log_total
    sizes = np.pad(np.exp(count.logs + worth), (0, space.max_size + 1 - len(weights)))
    return PriorSummary(log_total, np.minimum(count.inclusion(worth), 1), sizes, space.removable)


def _unknown(space: ModelSpace, log_total: float) -> PriorSummary:
    inclusion, sizes = np.full(space.n_terms, np.nan), np.full(space.max_size + 1, np.nan)
    return PriorSummary(log_total, inclusion, sizes, space.removable)


def _count(space: ModelSpace) -> Count:
    if not space.nested:
        return count_models(Graph.of(space), space.max_size)
    logs = np.append(0, np.cumsum(space.log_odds[: space.max_size]))

    def inclusion(worth: Floats) -> Floats:
        at_least = np.cumsum(np.exp(logs + worth)[::-1])[::-1]
        return np.pad(at_least[1:], (0, space.n_terms - space.max_size))

    return Count(logs, inclusion)
