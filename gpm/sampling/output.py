"""What chains give, whoever drove them, and the checks that it can be trusted to its digits."""

from dataclasses import dataclass

import numpy as np

from gpm.basics.arrays import Flags, Floats, Indicators
from gpm.basics.messages import listed
from gpm.data.rank import PerfectFitError
from gpm.data.singular import DEPENDENT
from gpm.problem import Draws, Problem

_TOLERATED_ERROR = 0.01
"""In the sampler's log Bayes factors, averaged over the draws."""
_TOLERATED_SHARE = 0.01
"""Of draws whose variance inflation is within a tenth of the limit."""
_NEARLY_PERFECT = 1e-9


@dataclass(frozen=True, eq=False)
class Output:
    """All but `gamma` are None if another step method made the draws."""

    gamma: Indicators
    """(chain, draw, p)."""
    sums: Floats | None = None
    """(chain, batch, 3, p): the `TERM_SUMS` inside, outside and surplus."""
    log_bayes_factor: Floats | None = None
    inflation: Floats | None = None
    shortfall: Floats | None = None
    """How far each draw's log posterior lies below that of the best model known."""

    def check_sizes(self, problem: Problem) -> None:
        """A chain starts below the smallest size that the prior allows, and may never reach it."""
        barred = np.setdiff1d(self.gamma.sum(axis=-1, dtype=np.int32), problem.space.allowed_sizes)
        if len(barred):
            raise ValueError(
                f"the draws hold models of {barred[0]} terms, which the prior on models rules out. "
                "The sampler found none of an allowed size with independent columns and a residual "
                "degree of freedom"
            )

    def check_inflation(self, problem: Problem) -> None:
        """Refuse chains that press against the limit past which the step calls a model singular."""
        factors = self.inflation
        if factors is not None and np.mean(factors * DEPENDENT > 0.1) > _TOLERATED_SHARE:
            raise ValueError(
                f"the terms {self._terms_at_most(factors, problem)} are too close to dependent for "
                "the sampler. Remove some, write powers as poly(x, degree), or enumerate"
            )

    def check_scores(self, problem: Problem, draws: Draws) -> None:
        """Compare the sampler's Bayes factors, from inner products, with those of fresh fits."""
        if self.log_bayes_factor is None:
            return
        errors = np.abs(self.log_bayes_factor - draws.log_bayes_factor)
        if errors.mean() <= _TOLERATED_ERROR:
            return
        names = self._terms_at_most(errors, problem)
        z = getattr(draws, "z", np.ones_like(errors))
        worst_z = z.flat[errors.argmax()]
        if worst_z < _NEARLY_PERFECT:
            raise PerfectFitError(
                f"the terms {names} fit the response almost perfectly (1 − R² = "
                f"{worst_z:.1g}), which is past the sampler's precision. If one restates "
                "the response, remove it; if they belong in every model, list them in always",
                self._fewest_columns(z < _NEARLY_PERFECT, problem),
            )
        raise ValueError(
            f"the sampled Bayes factor of the terms {names} is off by {errors.max():.2g} in the "
            "log. Either the draws come from other data or another prior, or these terms are too "
            "close to dependent for the sampler: remove some, or enumerate"
        )

    def _fewest_columns(self, among: Flags, problem: Problem) -> list[str]:
        """The columns of the smallest model in the marked draws."""
        models = self.gamma[among]
        chosen = np.repeat(models[models.sum(axis=1).argmin()] == 1, problem.statistics.widths)
        return np.array(problem.terms.candidate_columns)[chosen].tolist()

    def _terms_at_most(self, values: Floats, problem: Problem) -> str:
        """The terms of the draw that has the largest value."""
        model = self.gamma[np.unravel_index(values.argmax(), values.shape)]
        return listed(np.array(problem.terms.candidates)[model == 1])
