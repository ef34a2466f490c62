"""The priors that a model gets when none is named, and the first paper's pair."""

import math

from gpm.priors.g import GPrior, Robust, ScaledInvChi2
from gpm.priors.models import BetaBinomial, ModelPrior, Uniform


def default_prior() -> GPrior:
    return Robust()


def default_model_prior(terms: int, freedom: int) -> BetaBinomial:
    """BetaBinomial(1, 1 + 2 p log p / f), for p candidate terms and f = n − k0 degrees of freedom.

    As rows are added it tends to BetaBinomial(1, 1). On wide data it expects about f / (2 log p)
    terms, the most that can be recovered, which keeps mass off the models that nearly interpolate.
    """
    return BetaBinomial(1, 1 + 2 * terms * math.log(terms) / max(freedom, 1))


def paper_priors(rows: int, columns: int) -> tuple[GPrior, ModelPrior]:
    """The choice of Mukhopadhyay and Samanta, with a prior on models to suit.

    ν = p is information consistent only with over twice as many rows as columns. With fewer, a
    uniform prior on models would also let noise in.
    """
    if rows > 2 * columns:
        return ScaledInvChi2(nu="p"), Uniform()
    return ScaledInvChi2(nu=1), BetaBinomial(1, 1)
