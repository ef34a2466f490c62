"""A random intercept as the engines see it: a scorer, and least squares at a central ratio."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.compiled.seam import Bound, bind
from gpm.data.design import Design
from gpm.data.singular import DEPENDENT, is_singular
from gpm.data.statistics import Statistics
from gpm.families.gaussian.kernels.residual import residual_of
from gpm.families.gaussian.nearby import search
from gpm.families.gaussian.problem import GaussianProblem
from gpm.families.gaussian.table import BayesFactors, bayes_factors
from gpm.families.grouped.draws import draw_parameters
from gpm.families.grouped.effects import SPREAD
from gpm.families.grouped.integral import Integral
from gpm.families.grouped.kernels.records import Grouped
from gpm.families.grouped.kernels.score import SMALLEST_RESIDUAL
from gpm.families.grouped.lattice import lattice_of
from gpm.families.grouped.whitened import Whitener
from gpm.priors.g import BIC, GPrior, ScaledInvChi2
from gpm.priors.space import ModelSpace
from gpm.problem import Draws, Problem

_MOST_ROUNDS = 4
"""Of finding a good model at a ratio, and that model's ratio."""
_LEAST_NOISE = 100 * SMALLEST_RESIDUAL


@dataclass(frozen=True, eq=False)
class GroupedProblem(Problem):
    whitener: Whitener
    integral: Integral

    has_scorer = True

    @property
    def bayes_factors(self) -> BayesFactors:
        return self.integral.table

    @property
    def log_null_marginal(self) -> float:
        """The integral is in the guide's units, and has the groups' part of the determinant."""
        groups_part = self.statistics.log_weights - self.whitener.within.log_weights
        return self.statistics.log_null_marginal - groups_part / 2 + self.integral.null_score

    @property
    def information(self) -> Statistics:
        """At a ratio of 0."""
        return self.whitener.plain

    def information_given(self, shapes: Mapping[str, float]) -> Statistics:
        return self.whitener.statistics((shapes[SPREAD] / shapes["sigma"]) ** 2)

    def scorer(self) -> Grouped:
        return self.integral.scorer()

    def supplied(self, bound: Bound) -> Bound | None:
        scorer = self.integral.supplied(bound.scorer)
        return scorer and bind(scorer)

    def log_bayes_factors(self, models: Indicators, neighbours: bool = False) -> Floats:
        scores, regular = np.full(len(models), -np.inf), np.ones(len(models), dtype=bool)
        if self._has_singular_models:
            regular[:] = [self._is_regular(gamma) for gamma in models.astype(np.int8)]
        scores[regular] = self.integral.scores(models[regular])
        return scores

    def nanoseconds(self, columns: float) -> float:
        size, vectors = self.statistics.k0 + columns + 1, self.integral.vectors
        classes, pairs = self.whitener.classes, size * size / 2
        summed = 0 if len(vectors.products) else vectors.within.shape[1] / 8 + len(classes.shares)
        return 2000 + pairs * (4 * len(classes.starts) + 2 * size + summed)

    def highest_log_bayes_factor(self, gamma: Indicators, open_terms: Ints) -> float:
        fullest, widths = gamma.copy(), self.statistics.widths
        fullest[open_terms] = 1
        can_fit = fullest @ widths + self.statistics.k0 <= self.whitener.freedom_within
        if not can_fit or not self._is_regular(fullest):
            return np.inf
        return self.integral.highest(fullest, int(gamma @ widths))

    def draw_parameters(self, gamma: Indicators, rng: np.random.Generator) -> Draws:
        return draw_parameters(self, self.integral, gamma, rng)

    @cached_property
    def _has_singular_models(self) -> bool:
        columns = self.statistics.columns
        return len(columns) >= self.statistics.freedom or is_singular(columns)

    def _is_regular(self, gamma: Indicators) -> bool:
        guide, most = self.statistics, self.bayes_factors.max_columns
        k, _ = residual_of(guide.columns, guide.starts, gamma, guide.response, DEPENDENT, most)
        return k >= 0


def set_up(design: Design, prior: GPrior, space: ModelSpace) -> GroupedProblem:
    """The central ratio only sets the speed of the sampler, and not its answers."""
    whitener, plain = Whitener(design), design.statistics
    _refuse_endless(whitener, design, prior, space)
    table = bayes_factors(prior, plain.n, len(plain.columns), plain.k0)
    mean_weight = whitener.within.total_weight / plain.n
    lattice = lattice_of(whitener.means.sizes, whitener.classes, mean_weight)
    integral, best = Integral(whitener, lattice, plain, table), np.zeros(space.n_terms, np.int8)
    for _ in range(_MOST_ROUNDS):
        guide = whitener.statistics(lattice.ratios[integral.traces(best[None]).argmax()])
        given_ratio = GaussianProblem(guide, prior, space, design.terms)
        start, best = best, search(given_ratio, guide, best).best
        if np.array_equal(start, best):
            break
    integral = Integral(whitener, lattice, guide, table)
    return GroupedProblem(guide, prior, space, design.terms, whitener, integral)


def _refuse_endless(whitener: Whitener, design: Design, prior: GPrior, space: ModelSpace) -> None:
    """Where nothing is left within the groups, the likelihood rises with the ratio for ever."""
    assert design.grouping is not None
    name, freedom = design.grouping.name, whitener.freedom_within
    if whitener.share_of_noise() < _LEAST_NOISE:
        raise ValueError(
            f"{name!r} and the predictors leave under {math.sqrt(_LEAST_NOISE):g} of the sd of "
            f"{design.response!r}, which is too little noise for (1|{name}). If the response is "
            "the same within each group, fit one row for each"
        )
    widest = design.statistics.most_columns(space.max_size)
    unbounded = isinstance(prior, BIC) or (isinstance(prior, ScaledInvChi2) and prior.approximate)
    if unbounded and widest + design.statistics.k0 > freedom:
        raise ValueError(
            f"under {prior!r}, (1|{name}) needs models of fewer columns than the {freedom:,} "
            "degrees of freedom within the groups. Set max_size, or use another prior"
        )
