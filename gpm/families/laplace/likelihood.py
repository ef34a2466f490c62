"""What a family adds to its compiled log likelihood, so that Laplace's method can do the rest."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.basics.objections import Objection
from gpm.data.design import Design, Rows
from gpm.data.statistics import Moments
from gpm.families.base import Family, Shapes
from gpm.families.doubts import Refit
from gpm.families.laplace.kernels.records import Derivatives, Response
from gpm.priors.g import GPrior, Sizes
from gpm.priors.space import ModelSpace

if TYPE_CHECKING:
    from gpm.families.laplace.draws import LaplaceDraws
    from gpm.families.laplace.fitter import Fitter
    from gpm.families.laplace.problem import LaplaceProblem
    from gpm.problem import Draws, Figures, Problem

MOST_COLUMNS = 1000
"""In one model. A fit costs the rows times the square of this."""
_LEAST_INFORMATION = 1e-8
"""Of the mean. A row that is all but certain keeps a finite working response."""


@dataclass(frozen=True)
class Likelihood(Family):
    cure_for_overdispersion: ClassVar[str | None] = None
    """For a family whose variance follows from its mean."""
    has_several_modes: ClassVar[bool] = False
    """If so, all fits share one start, or a score would depend on which model came before."""

    def checked(self, design: Design) -> Design:
        y = self.kept_rows(design).y
        if y.min() == y.max():
            raise ValueError(f"the response {design.response!r} has one value, {y[0]:g}")
        return design

    def kept_rows(self, design: Design) -> Rows:
        if design.rows is None:
            raise ValueError(
                f"family {self.name!r} needs the rows in memory, and this data is streamed. Read "
                "it with gpm.read_table, or state family='gaussian' to fit it with normal errors"
            )
        return design.rows

    def largest_model(self, design: Design) -> Sizes:
        sizes = super().largest_model(design)
        if sizes.k < 1:
            raise ValueError(
                f"too few rows: under family {self.name!r} this data counts as {sizes.n:,}, and at "
                f"least {sizes.k0 + 2:,} are needed. Here a weight says how often its row occurs"
            )
        return sizes._replace(k=min(sizes.k, MOST_COLUMNS))

    def problem(self, design: Design, prior: GPrior, space: ModelSpace) -> "Problem":
        from gpm.families.laplace.problem import set_up

        return set_up(self, design, prior, space)

    def objections_to_estimates(
        self, problem: "Problem", draws: "Draws", figures: "Figures"
    ) -> list[Objection]:
        from gpm.families.laplace import checks

        fitter, own = cast("LaplaceProblem", problem).fitter, cast("LaplaceDraws", draws)
        found = checks.separation(fitter, figures) + checks.laplace_error(fitter, own)
        found += checks.small_groups(fitter)
        if self.cure_for_overdispersion:
            found += checks.overdispersion(fitter, own, self.cure_for_overdispersion)
        return found

    def objections(
        self, design: Design, problem: "Problem", draws: "Draws", figures: "Figures", refit: Refit
    ) -> list[Objection] | None:
        """The family's own objections, or None if the rows are too few to look for any."""
        from gpm.families.laplace.residuals import check_discrete_rows

        return check_discrete_rows(self, design, problem, draws, figures, refit)

    def surprises(self, y: Floats, mean: Floats, shapes: Shapes) -> Floats | None:
        """Each row's deviance, where one response can lie arbitrarily far from its mean."""
        return None

    def central_model(self, fitter: "Fitter", space: ModelSpace) -> Ints:
        """The terms of a probable model, from whose fit all others start."""
        return fitter.climb(space)

    def arranged(self, rows: Rows) -> Rows:
        """The rows in the order that the compiled likelihood needs."""
        return rows

    @abstractmethod
    def response(self, rows: Rows) -> Response:
        """What the compiled likelihood reads."""

    @abstractmethod
    def first_guess(self, rows: Rows, offset: Floats) -> list[float]:
        """The log shapes and then the intercept, from which to fit the null model."""

    def shapes(self, logs: Floats) -> Shapes:
        """Name the kernel's shape parameters, which lie along the last axis."""
        return {}

    def information(self, rows: Rows, eta: Floats, shapes: Shapes, observed: Floats) -> Floats:
        """Each row's expected information about η. Under a canonical link it is the observed."""
        return observed

    def working_moments(
        self, rows: Rows, offset: Floats, eta: Floats, shapes: Shapes, derivatives: Derivatives
    ) -> Moments:
        """The least-squares problem that has the likelihood's slope and information at η."""
        from gpm.data.assembly import moments_of

        n = len(rows.y)
        weights = self.information(rows, eta, shapes, derivatives.curvatures[:n])
        weights = np.maximum(weights, _LEAST_INFORMATION * np.median(weights[weights > 0]))
        return moments_of(Rows(rows.X, eta - offset + derivatives.slopes[:n] / weights, weights))
