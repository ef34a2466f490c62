"""A prior on models, once some of the candidates that it was written for are in every model."""

from collections.abc import Sequence
from dataclasses import replace

from gpm.priors.models import Bernoulli, BetaBinomial, ModelPrior, Nested, SizePrior


def narrowed(prior: ModelPrior, written_for: Sequence[str], left: Sequence[str]) -> ModelPrior:
    """The terms that are `left` keep their probabilities, and their sizes keep their weights."""
    if isinstance(prior, Bernoulli) and isinstance(prior.q, tuple | dict):
        prior.log_odds(written_for)  # for its errors
        q = prior.q if isinstance(prior.q, dict) else dict(zip(written_for, prior.q, strict=True))
        return Bernoulli({name: q[name] for name in left})
    if isinstance(prior, Bernoulli | BetaBinomial) and prior.mean_size is not None:
        prior.log_size_weights(len(written_for))
        return replace(prior, mean_size=prior.mean_size * len(left) / len(written_for))
    if isinstance(prior, SizePrior | Nested) and prior.weights is not None:
        prior.log_size_weights(len(written_for))
        if not any(weights := prior.weights[: len(left) + 1]):
            raise ValueError(
                f"{prior!r} gives no weight to a model of the {len(left):,} candidates that the "
                "treatment's confounders leave"
            )
        return replace(prior, weights=weights)
    return prior
