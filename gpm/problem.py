"""What every engine takes: the data's statistics and the two priors."""

from dataclasses import dataclass
from functools import cached_property

from gpm.design.statistics import Statistics
from gpm.design.terms import Terms
from gpm.priors.g import GPrior
from gpm.priors.space import ModelSpace
from gpm.scoring.table import BayesFactors, bayes_factors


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
