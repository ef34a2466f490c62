"""What every engine takes, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property

from gpm.basics.arrays import Floats, Indicators
from gpm.compiled.seam import Scorer
from gpm.data.statistics import Statistics
from gpm.data.terms import Terms
from gpm.families.gaussian.table import BayesFactors, bayes_factors
from gpm.priors.g import GPrior
from gpm.priors.space import ModelSpace


@dataclass(frozen=True, eq=False)
class Problem:
    """A model's score is `space.log_weight(gamma) + bayes_factors(k, z)`, over candidate terms."""

    statistics: Statistics
    prior: GPrior
    space: ModelSpace
    terms: Terms
    """For naming columns in messages."""

    @cached_property
    def bayes_factors(self) -> BayesFactors:
        statistics = self.statistics
        return bayes_factors(self.prior, statistics.n, len(statistics.columns), statistics.k0)

    def scorer(self) -> Scorer | None:
        """One thread's state for `exact_score`, or None where least squares is the truth."""
        return None


@dataclass(frozen=True, eq=False)
class Figures:
    """What an engine found out about the p candidate terms."""

    inclusion: Floats
    exclusion: Floats
    """1 − inclusion, kept apart because it is often too small to survive the subtraction."""
    mcse: Floats
    size_probability: Floats
    """For the sizes 0 to the limit, in candidate terms."""
    top_gamma: Indicators
    """(rank, p), the most probable model first."""
    top_probability: Floats
