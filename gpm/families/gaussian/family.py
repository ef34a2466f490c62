"""The normal family."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
from scipy.special import ndtri

from gpm.basics.arrays import Floats
from gpm.basics.objections import Objection
from gpm.data.design import Design
from gpm.families.base import Family, Shapes
from gpm.families.doubts import Refit
from gpm.priors.g import GPrior
from gpm.priors.space import ModelSpace
from gpm.problem import Draws, Figures, Problem

if TYPE_CHECKING:
    from gpm.families.gaussian.draws import GaussianDraws


@dataclass(frozen=True)
class Gaussian(Family):
    """y ~ N(η, σ²/weight)."""

    name = "gaussian"
    shape_names: ClassVar[tuple[str, ...]] = ("sigma",)

    def problem(self, design: Design, prior: GPrior, space: ModelSpace) -> Problem:
        from gpm.families.gaussian.problem import GaussianProblem

        return GaussianProblem(design.statistics, prior, space, design.terms)

    def dispersion(self, shapes: Shapes) -> Floats:
        return shapes["sigma"] ** 2

    def distribution(self, eta: Floats, shapes: Shapes, sizes: Floats) -> Any:
        from scipy import stats

        return stats.norm(eta, shapes["sigma"] / np.sqrt(sizes))

    def forecast(self, eta: Floats, shapes: Shapes, sizes: Floats, tail: float) -> Floats:
        """The noise is integrated, not simulated: a row's distribution is a mixture of normals."""
        from gpm.families.gaussian.kernels.mixture import solve_intervals

        mean, sigma = eta.mean(axis=1), shapes["sigma"]
        deviations = eta - mean[:, None]
        sd = np.sqrt(np.vecdot(deviations, deviations) / len(sigma) + np.mean(sigma**2) / sizes)
        bounds = np.outer([1, -1], ndtri(tail) * sd)
        solve_intervals(deviations, sigma.copy(), np.sqrt(sizes), sd, tail, bounds)
        return np.column_stack([mean, sd, *(mean + bounds)])

    def objections(
        self, design: Design, problem: Problem, draws: Draws, figures: Figures, refit: Refit
    ) -> list[Objection] | None:
        from gpm.families.gaussian.checks import check
        from gpm.families.gaussian.clusters import ignored_groups

        found = check(design, problem, cast("GaussianDraws", draws), figures, refit)
        groups = ignored_groups(design, figures.top_gamma[0])
        return [*groups, *(found or ())] if groups else found
