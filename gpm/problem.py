"""What every engine takes, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.data.statistics import Statistics
from gpm.data.terms import Terms
from gpm.priors.g import GPrior
from gpm.priors.space import ModelSpace

if TYPE_CHECKING:
    from gpm.compiled.seam import Bound, Scorer
    from gpm.families.gaussian.table import BayesFactors


class RoughFitter(NamedTuple):
    """A quick scorer, whose fits show which of all the columns a model lacks."""

    scorer: "Scorer"
    residuals: Floats
    """The log likelihood's slope in each row's linear predictor, at the last model scored."""
    columns: Floats
    """(candidate column, row), with the forced ones projected out."""


@dataclass(frozen=True, eq=False)
class Problem(ABC):
    """One family on one data set, under both priors.

    A model's log posterior is `space.log_weight(gamma)` plus its log Bayes factor. Under normal
    errors that is `bayes_factors(k, z)` on `statistics`. For other families that least-squares
    problem is only a *guide* to where the good models are, and a *scorer* has the truth.
    """

    statistics: Statistics
    prior: GPrior
    space: ModelSpace
    terms: Terms
    """For naming columns in messages."""

    has_scorer: ClassVar[bool] = False
    allows_far_moves: ClassVar[bool] = False
    """Moves without the guide need a scorer that refuses singular models, and a rough fitter."""

    @property
    @abstractmethod
    def bayes_factors(self) -> "BayesFactors":
        """The table of the least-squares problem."""

    @property
    @abstractmethod
    def log_null_marginal(self) -> float:
        """The log marginal likelihood of the model without candidate terms."""

    @property
    @abstractmethod
    def information(self) -> Statistics:
        """The columns whose inner products are G in the prior N(0, g × dispersion × G⁻¹)."""

    def information_given(self, shapes: Mapping[str, float]) -> Statistics:
        """The same, where G depends on the family's own parameters."""
        return self.information

    def scorer(self) -> "Scorer | None":
        """A new one, for one thread, if the problem has one. See `compiled/seam.py`."""
        return None

    def scorer_for_neighbours(self) -> "Scorer | None":
        """One that may start each fit from the last, and need not remember any."""
        return self.scorer()

    def rough_fitter(self) -> RoughFitter:
        """A new one, for one thread, if the problem `allows_far_moves`."""
        raise NotImplementedError("the guide's residuals are all that this problem has")

    def guided_for(self, models: Indicators) -> "Problem":
        """The same posterior, with a guide that is nearer the truth around these `models`."""
        return self

    def bound_scorer(self) -> "Bound | None":
        from gpm.compiled.seam import bind

        return bind(self.scorer()) if self.has_scorer else None

    def supplied(self, bound: "Bound") -> "Bound | None":
        """After a run: a scorer with what this one lacked, if the run must be repeated."""
        return None

    def log_bayes_factors(self, models: Indicators, neighbours: bool = False) -> Floats:
        """The scorer's answers for (model, term), which are −inf for a singular model."""
        from gpm.compiled.seam import bind, score_models

        scores, terms = np.empty(len(models)), np.zeros(models.shape[1] + 1, np.int64)
        bound = bind(self.scorer_for_neighbours() if neighbours else self.scorer())
        score_models(bound, np.ascontiguousarray(models, np.int8), terms, scores)
        return scores

    def log_posteriors(self, models: Indicators, neighbours: bool = False) -> Floats:
        """The same plus the log prior weights. Models that the prior rules out are not fitted."""
        scores = self.space.log_weight(models)
        allowed = scores > -np.inf
        scores[allowed] += self.log_bayes_factors(models[allowed], neighbours)
        return scores

    def nanoseconds(self, columns: float) -> float:
        """About what the scorer takes for a model of so many columns, judged without a clock."""
        raise NotImplementedError("a problem without a scorer reads its table")

    def highest_log_bayes_factor(self, gamma: Indicators, open_terms: Ints) -> float:
        """A bound on the scorer's answer for `gamma` with any of the `open_terms` added."""
        return np.inf

    def separating(self, terms: Ints) -> list[str]:
        """Those of a model's columns along which its likelihood rises without end."""
        return []

    @abstractmethod
    def draw_parameters(self, gamma: Indicators, rng: np.random.Generator) -> "Draws":
        """Complete indicators of shape (chain, draw, term)."""

    def exact_mean(self, chosen: Indicators, g: Floats) -> tuple[float, Floats] | None:
        """One model's mean intercept and slopes, given draws of g, if they have a closed form."""
        return None


@dataclass(frozen=True, eq=False)
class Draws:
    """Arrays whose leading axes are (chain, draw), in the data's units."""

    gamma: Indicators
    """Over the candidate terms."""
    beta: Floats
    """Over all columns, the forced ones included."""
    intercept: Floats | None
    shapes: dict[str, Floats]
    """The family's own parameters, such as "sigma"."""
    g: Floats
    log_bayes_factor: Floats
    log_weight: Floats
    """The unnormalised log prior of the model."""

    @property
    def likeliest(self) -> tuple[np.intp, ...]:
        """The chain and draw of the most probable model."""
        return np.unravel_index((self.log_weight + self.log_bayes_factor).argmax(), self.g.shape)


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
