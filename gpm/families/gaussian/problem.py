"""The normal model as the engines see it: least squares is the truth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpm.basics.arrays import Floats, Indicators
from gpm.data.statistics import Statistics
from gpm.data.terms import Terms
from gpm.families.gaussian.draws import GaussianDraws, draw_parameters
from gpm.families.gaussian.table import BayesFactors, bayes_factors
from gpm.problem import Problem


@dataclass(frozen=True, eq=False)
class GaussianProblem(Problem):
    @cached_property
    def bayes_factors(self) -> BayesFactors:
        statistics = self.statistics
        return bayes_factors(self.prior, statistics.n, len(statistics.columns), statistics.k0)

    @property
    def log_null_marginal(self) -> float:
        return self.statistics.log_null_marginal

    @property
    def information(self) -> Statistics:
        return self.statistics

    def draw_parameters(self, gamma: Indicators, rng: np.random.Generator) -> GaussianDraws:
        return draw_parameters(self, gamma, rng)

    def exact_mean(self, chosen: Indicators, g: Floats) -> tuple[float, Floats]:
        return shrunk_fit(self.statistics, self.terms, chosen, 1 - float(np.mean(1 / (1 + g))))


def shrunk_fit(
    statistics: Statistics, terms: Terms, chosen: Indicators, shrinkage: float
) -> tuple[float, Floats]:
    """The intercept and all slopes by least squares, with those of the chosen terms shrunk."""
    forced = terms.forced_columns
    columns = np.repeat(chosen != 0, statistics.widths)
    slopes = shrinkage * np.linalg.lstsq(statistics.columns[columns].T, statistics.response)[0]
    slopes *= statistics.response_scale / statistics.column_scales[columns]
    on_forced = statistics.response_on_forced - statistics.columns_on_forced[:, columns] @ slopes
    beta = np.zeros(len(forced))
    beta[forced], beta[np.flatnonzero(~forced)[columns]] = on_forced[1:], slopes
    return on_forced[0], beta
