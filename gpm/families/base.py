"""What a family supplies. Priors, engines, tables, plots and storage know nothing else of it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.special import expit

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.basics.objections import Objection
from gpm.data.design import Design, Rows
from gpm.families.doubts import Refit
from gpm.families.mixtures import quantiles, representatives
from gpm.priors.g import GPrior, Sizes
from gpm.priors.space import ModelSpace
from gpm.problem import Draws, Figures, Problem

if TYPE_CHECKING:
    import xarray as xr

type Shapes = Mapping[str, Floats]
"""Draws of a family's own parameters, such as "sigma", by name."""


@dataclass(frozen=True)
class Family(ABC):
    """A distribution of the response, given a row's linear predictor η."""

    name: ClassVar[str]
    link: ClassVar[str] = "identity"
    """Also "log" or "logit"."""
    ratio: ClassVar[str | None] = None
    """What the exponential of a coefficient is called, if it has a meaning."""
    shape_names: ClassVar[tuple[str, ...]] = ()
    has_intercept: ClassVar[bool] = True
    has_trials: ClassVar[bool] = False
    discrete: ClassVar[bool] = False
    weights_count_rows: ClassVar[bool] = False
    """Whether a weight says how often its row occurs. Otherwise it is a relative precision."""
    usual_interval: ClassVar[str] = "observation"

    def describe(self, design: Design) -> str:
        return self.name if self.link == "identity" else f"{self.name}, with the {self.link} link"

    def checked(self, design: Design) -> Design:
        """The design as this family reads it, or an error that says why it cannot."""
        return design

    def count_rows(self, design: Design) -> int:
        """The n of the priors."""
        weights = design.rows.weights if design.rows and self.weights_count_rows else None
        return design.statistics.n if weights is None else round(weights.sum())

    def largest_model(self, design: Design) -> Sizes:
        """Its k is the most columns that a model may choose, which leave a degree of freedom."""
        n, statistics = self.count_rows(design), design.statistics
        p, k0 = len(statistics.columns), statistics.k0
        return Sizes(n, min(p, n - k0 - 1), p, k0)

    @abstractmethod
    def problem(self, design: Design, prior: GPrior, space: ModelSpace) -> Problem:
        """What scores this family's models, and draws their parameters."""

    def mean(self, eta: Floats) -> Floats:
        if self.link == "log":
            with np.errstate(over="ignore"):
                return np.exp(eta)
        return expit(eta) if self.link == "logit" else eta

    def dispersion(self, shapes: Shapes) -> Floats | float:
        """What the variance of the prior on the coefficients scales with."""
        return 1.0

    @abstractmethod
    def distribution(self, eta: Floats, shapes: Shapes, sizes: Floats) -> Any:
        """A frozen scipy.stats distribution of the response. The arguments broadcast.

        `sizes` are the rows' numbers of trials, or their precisions, or else 1.
        """

    def simulate(
        self, eta: Floats, shapes: Shapes, sizes: Floats, rng: np.random.Generator
    ) -> Floats:
        return self.distribution(eta, shapes, sizes).rvs(size=eta.shape, random_state=rng)

    def log_density(self, y: Floats, eta: Floats, shapes: Shapes, sizes: Floats) -> Floats:
        distribution = self.distribution(eta, shapes, sizes)
        return distribution.logpmf(y) if self.discrete else distribution.logpdf(y)

    def forecast(self, eta: Floats, shapes: Shapes, sizes: Floats, tail: float) -> Floats:
        """The mean, sd and central interval of a new observation in each row of (row, draw)."""
        means, picked = self.mean(eta), representatives(eta, tail)
        noise = self.distribution(eta, shapes, sizes[:, None]).var().mean(axis=1)

        def components(rows: Ints, strata: slice | int = slice(None)) -> Any:
            draws = picked[rows, strata].reshape(len(rows), -1)
            own = {name: values[draws] for name, values in shapes.items()}
            return self.distribution(eta[rows[:, None], draws], own, sizes[rows, None])

        def cdf(rows: Ints, values: Floats) -> Floats:
            return components(rows).cdf(values[:, None]).mean(axis=1)

        ends = [components(np.arange(len(eta)), end) for end in (0, -1)]

        def guess(end: Any, level: float) -> Floats:
            """SciPy's quantile of a huge count is NaN."""
            found = end.ppf(level)[:, 0]
            return np.where(np.isnan(found), np.floor(end.mean()[:, 0]), found)

        lower, upper = (
            quantiles(cdf, level, guess(ends[0], level), guess(ends[1], level), self.discrete)
            for level in (tail, 1 - tail)
        )
        sd = np.sqrt(means.var(axis=1) + noise)
        return np.column_stack([means.mean(axis=1), sd, lower, upper])

    def draw_prior_shapes(self, count: int, rng: np.random.Generator) -> Shapes:
        """Those of the family's own parameters that have a proper prior."""
        return {}

    def objections(
        self, design: Design, problem: Problem, draws: Draws, figures: Figures, refit: Refit
    ) -> list[Objection] | None:
        """Reasons to doubt the likelihood, or None if the rows could not be checked."""
        return None

    def objections_to_estimates(
        self, problem: Problem, draws: Draws, figures: Figures
    ) -> list[Objection]:
        """Those that can be made however few the rows are."""
        return []

    def ordinary_rows(self, rows: Rows, draws: Draws) -> Rows:
        """Without those that the family sets aside as outliers."""
        return rows

    def findings(self, design: Design, draws: Draws) -> dict[str, "xr.Dataset"]:
        """Groups of the family's own for a result, which has no other record of the rows."""
        return {}

    def require_distribution(self, purpose: str) -> None:
        """Raise an error, which names the `purpose`, if a row has no distribution of its own."""
        return

    def sizes(self, rows: Rows) -> Floats:
        """Those of the fitted rows."""
        precise = rows.weights is not None and not self.weights_count_rows
        given = rows.weights if precise else rows.trials
        return np.ones(len(rows.y)) if given is None else given


def refuse_rows(design: Design, wrong: Flags, values: Floats, rule: str) -> None:
    """Name the first row that breaks a rule about the response."""
    if wrong.any():
        assert design.rows is not None
        row, labels = int(wrong.argmax()), design.rows.labels
        others = f", as do {wrong.sum() - 1:,} more" if wrong.sum() > 1 else ""
        raise ValueError(
            f"{rule}; row {row if labels is None else labels[row]} of {design.response!r} breaks "
            f"that with {values[row]:.10g}{others}"
        )
