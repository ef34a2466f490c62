"""The t family."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpm.basics import validate
from gpm.basics.arrays import Flags, Floats, Ints
from gpm.basics.objections import Objection
from gpm.data.design import Design, Rows
from gpm.families.base import Shapes
from gpm.families.doubts import Refit
from gpm.families.gaussian import noise
from gpm.families.laplace.kernels import records
from gpm.families.laplace.likelihood import Likelihood
from gpm.families.laplace.residuals import RowChecks, central_fit
from gpm.families.laplace.response import pack
from gpm.families.student.modes import central_model
from gpm.families.student.outliers import OUTLIERS, judge_rows
from gpm.priors.space import ModelSpace
from gpm.problem import Draws, Figures, Problem

if TYPE_CHECKING:
    import xarray as xr

    from gpm.families.laplace.fitter import Fitter

_USUAL_GROSS = 0.02
_SET_ASIDE = 6.0
"""In units of σ. The checks of the rows and R² use squares, which a larger residual would sway."""


@dataclass(frozen=True)
class StudentT(Likelihood):
    """y = η + σ/√weight × t(ν). Without `nu`, ν − 2 ~ Gamma(2, rate 0.1).

    With the chance `gross`, a row's error is 4 × Cauchy in place of t(ν). That is 0.02 by default,
    so that a few mistyped rows do not lower ν for all the others, and 0 if `nu` is stated.
    The prior on β scales with σ², and p(σ²) ∝ 1/σ².
    """

    nu: float | None = None
    gross: float | None = None

    name = "t"
    shape_names = ("sigma", "nu")
    has_several_modes = True

    def __post_init__(self) -> None:
        if self.nu is not None:
            object.__setattr__(self, "nu", validate.number("nu", self.nu, above=0))
        usual = _USUAL_GROSS if self.nu is None else 0
        gross = usual if self.gross is None else self.gross
        gross = 0.0 if gross == 0 else validate.number("gross", gross, above=0, below=0.5)
        object.__setattr__(self, "gross", gross)

    def describe(self, design: Design) -> str:
        freedom = "estimated" if self.nu is None else f"{self.nu:g}"
        text = f"t, with {freedom} degrees of freedom"
        return f"{text}; a row is a gross error with chance {self.gross:g}" if self.gross else text

    def checked(self, design: Design) -> Design:
        """If enough rows share one value, the likelihood rises without end as σ falls to zero."""
        design = super().checked(design)
        values, counts = np.unique(self.kept_rows(design).less_offset(), return_counts=True)
        freedom = min(self.nu or records.LEAST_FREEDOM, 1 if self.gross else math.inf)
        if counts.max() - 1 >= freedom * (counts.sum() - counts.max()):
            raise ValueError(
                f"{counts.max():,} of the {counts.sum():,} rows of {design.response!r} have the "
                f"value {values[counts.argmax()]:g}, so family 't' would take all others for "
                "outliers. Try family 'negativebinomial' for a count, or 'bernoulli' for whether "
                "a row has that value"
            )
        return design

    def central_model(self, fitter: "Fitter", space: ModelSpace) -> Ints:
        return central_model(fitter, space)

    def objections(
        self, design: Design, problem: Problem, draws: Draws, figures: Figures, refit: Refit
    ) -> list[Objection] | None:
        rows = self.kept_rows(design)
        checks = RowChecks(self, design, problem, figures, refit, rows)
        far = _far_from_the_fit(rows, draws)
        fit = checks.fit(without=np.flatnonzero(far))
        if not noise.can_judge(fit):
            return None
        impossible = noise.impossible_values(design, rows, fit)
        residuals = (rows.y - central_fit(rows, draws)[0]) * np.sqrt(rows.weights_or_ones())
        groups = checks.groups(np.where(far, 0, residuals))
        return groups + (impossible or checks.leverage(fit) + checks.spread(fit))

    def ordinary_rows(self, rows: Rows, draws: Draws) -> Rows:
        far = _far_from_the_fit(rows, draws)
        return rows.taken(np.flatnonzero(~far)) if far.any() else rows

    def findings(self, design: Design, draws: Draws) -> dict[str, "xr.Dataset"]:
        return {OUTLIERS: judge_rows(self, self.kept_rows(design), draws)}

    def response(self, rows: Rows) -> records.Response:
        weights = rows.weights_or_ones()
        constant = np.log(weights / math.pi).sum() / 2
        return pack(records.STUDENT_T, rows.y, weights, constant=constant)._replace(
            shapes=2 if self.nu is None else 1,
            dispersed=True,
            setting=float(self.nu or 0),
            gross=float(self.gross or 0),
        )

    def first_guess(self, rows: Rows, offset: Floats) -> list[float]:
        level = np.median(rows.y - offset)
        typical = np.mean(np.abs(rows.y - offset - level) * np.sqrt(rows.weights_or_ones()))
        shapes = [2 * np.log(typical), np.log(5)]
        return [*shapes[: 2 if self.nu is None else 1], level]

    def shapes(self, logs: Floats) -> Shapes:
        sigma = np.exp(logs[..., 0] / 2)
        if self.nu is None:
            return {"sigma": sigma, "nu": records.LEAST_FREEDOM + np.exp(logs[..., 1])}
        return {"sigma": sigma, "nu": np.full_like(sigma, self.nu)}

    def draw_prior_shapes(self, count: int, rng: np.random.Generator) -> Shapes:
        spare = rng.gamma(2, 1 / records.FREEDOM_RATE, count)
        return {"nu": np.full(count, self.nu) if self.nu else records.LEAST_FREEDOM + spare}

    def dispersion(self, shapes: Shapes) -> Floats:
        return shapes["sigma"] ** 2

    def information(self, rows: Rows, eta: Floats, shapes: Shapes, observed: Floats) -> Floats:
        nu, sigma = shapes["nu"], shapes["sigma"]
        return rows.weights_or_ones() * (nu + 1) / (nu + 3) / sigma**2

    def distribution(self, eta: Floats, shapes: Shapes, sizes: Floats) -> Any:
        """Of a row that is no gross error, which is the kind that `predict` forecasts."""
        from scipy import stats

        return stats.t(shapes["nu"], eta, shapes["sigma"] / np.sqrt(sizes))

    def simulate(
        self, eta: Floats, shapes: Shapes, sizes: Floats, rng: np.random.Generator
    ) -> Floats:
        errors = rng.standard_t(shapes["nu"], eta.shape)
        is_gross = rng.random(eta.shape) < (self.gross or 0)
        errors[is_gross] = records.GROSS_SCALE * rng.standard_cauchy(is_gross.sum())
        return eta + errors * shapes["sigma"] / np.sqrt(sizes)

    def log_density(self, y: Floats, eta: Floats, shapes: Shapes, sizes: Floats) -> Floats:
        scale = shapes["sigma"] / np.sqrt(sizes)
        return np.logaddexp(*self.log_parts((y - eta) / scale, shapes["nu"])) - np.log(scale)

    def log_parts(self, standard: Floats, nu: Floats) -> tuple[Floats, Floats]:
        """The log density of a standard residual with that of being ordinary, and a gross error."""
        from scipy import stats

        gross = self.gross or 0.0
        log_gross = math.log(gross) if gross else -math.inf
        return (
            math.log1p(-gross) + stats.t.logpdf(standard, nu),
            log_gross + stats.cauchy.logpdf(standard, scale=records.GROSS_SCALE),
        )


def _far_from_the_fit(rows: Rows, draws: Draws) -> Flags:
    eta, shapes = central_fit(rows, draws)
    return np.abs(rows.y - eta) * np.sqrt(rows.weights_or_ones()) > _SET_ASIDE * shapes["sigma"]
