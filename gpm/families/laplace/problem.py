"""A likelihood as the engines see it: a scorer, and a least-squares guide to the same models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gpm.basics.arrays import Indicators, Ints
from gpm.compiled.memo import NO_MEMO
from gpm.data.design import Design
from gpm.data.statistics import Statistics
from gpm.families.gaussian.table import BayesFactors, bayes_factors
from gpm.families.laplace.draws import LaplaceDraws, draw_parameters
from gpm.families.laplace.fitter import Fitter
from gpm.families.laplace.guide import averaged_guide
from gpm.families.laplace.kernels.newton import SETTLED
from gpm.families.laplace.kernels.records import FIXED, Laplace
from gpm.families.laplace.memory import new_bench
from gpm.priors.g import FixedG, GPrior, ScaledInvChi2
from gpm.priors.space import ModelSpace
from gpm.problem import Problem, RoughFitter

if TYPE_CHECKING:
    from gpm.families.laplace.likelihood import Likelihood

_ROUGHLY_SETTLED = 1.0


@dataclass(frozen=True, eq=False)
class LaplaceProblem(Problem):
    fitter: Fitter
    guide_g: float
    """The fixed g at which the guide charges a column about what the true score does."""

    has_scorer = True
    allows_far_moves = True

    @cached_property
    def bayes_factors(self) -> BayesFactors:
        guide = self.statistics
        return bayes_factors(FixedG(self.guide_g), guide.n, len(guide.columns), guide.k0)

    @property
    def log_null_marginal(self) -> float:
        return self.fitter.log_null_marginal

    @property
    def information(self) -> Statistics:
        return self.fitter.information

    def scorer(self) -> Laplace:
        shared = self.fitter.scorer
        return shared._replace(bench=new_bench(shared.regression, shared.mixing))

    def scorer_for_neighbours(self) -> Laplace:
        scorer = self.scorer()
        if self.fitter.family.has_several_modes:
            return scorer
        start = scorer.start._replace(
            slope=scorer.start.slope.copy(), follows=True, settled=SETTLED
        )
        return scorer._replace(start=start, memo=NO_MEMO)

    def rough_fitter(self) -> RoughFitter:
        scorer = self.scorer()
        rough = scorer._replace(
            start=scorer.start._replace(settled=_ROUGHLY_SETTLED),
            mixing=scorer.mixing._replace(treatment=FIXED),
            memo=NO_MEMO,
        )
        columns = scorer.regression.columns[scorer.regression.starts[0] :]
        return RoughFitter(rough, scorer.bench.derivatives.slopes, columns)

    def guided_for(self, models: Indicators) -> "LaplaceProblem":
        return replace(self, statistics=averaged_guide(self.fitter, models))

    def nanoseconds(self, columns: float) -> float:
        regression = self.fitter.scorer.regression
        pairs = (columns + len(regression.forced)) ** 2
        shapes = 1 + regression.response.shapes + len(regression.response.deaths.gone[:1])
        return shapes * (1500 + 10 * pairs + len(regression.offset) * (3.5 + 0.1 * pairs))

    def highest_log_bayes_factor(self, gamma: Indicators, open_terms: Ints) -> float:
        chosen = np.flatnonzero(gamma)
        least_columns = int(self.statistics.widths[chosen].sum())
        return self.fitter.highest_log_bayes_factor(np.append(chosen, open_terms), least_columns)

    def separating(self, terms: Ints) -> list[str]:
        return [] if self.fitter.family.link == "identity" else self.fitter.separating(terms)

    def draw_parameters(self, gamma: Indicators, rng: np.random.Generator) -> LaplaceDraws:
        return draw_parameters(self, self.fitter, gamma, rng)


def set_up(
    family: "Likelihood", design: Design, prior: GPrior, space: ModelSpace
) -> LaplaceProblem:
    if isinstance(prior, ScaledInvChi2) and prior.approximate:
        raise ValueError(
            f"approximate=True is a closed form for normal errors, and not for {family.name!r}"
        )
    fitter = Fitter(family, design, prior, space)
    guide, guide_g = fitter.centre(space)
    return LaplaceProblem(guide, prior, space, design.terms, fitter, guide_g)
