"""The questions that need a model's data or priors, and not only a result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from gpm.basics.arrays import Indicators
from gpm.basics.messages import listed
from gpm.priors.models import Uniform
from gpm.specification import Specification

if TYPE_CHECKING:
    import pandas as pd


class Answers(Specification):
    """The part of `gpm.Model` that makes tables."""

    def coefficients(
        self,
        terms: Sequence[str],
        prob: float = 0.9,
        *,
        standardized: bool = False,
        ratios: bool = False,
    ) -> "pd.DataFrame":
        """As `gpm.coefficients`, in the one model of these terms and the forced ones."""
        from gpm.results.coefficients.table import View, coefficients_of_model

        model, chosen, _ = self._named(terms)
        return coefficients_of_model(model, chosen, View(prob, standardized, ratios))

    def log_bayes_factor(self, terms: Sequence[str], against: Sequence[str] = ()) -> float:
        """The log of the Bayes factor for one model against another, both with the forced terms.

        The prior on models, heredity and `max_size` have no part in it.
        """
        return self._named(terms)[-1] - self._named(against)[-1]

    def _named(self, terms: Sequence[str]) -> tuple[Specification, Indicators, float]:
        """An analysis with room for the model, its candidate terms, and its log Bayes factor."""
        from gpm.results.scores import log_bayes_factors

        names, known = [terms] if isinstance(terms, str) else list(terms), self.design.terms
        if unknown := [name for name in names if name not in known.names]:
            raise ValueError(f"cannot find {listed(unknown)} among {listed(known.names)}")
        chosen = np.isin(known.candidates, names).astype(np.int8)
        columns, most = (
            chosen @ self.design.statistics.widths,
            self.family.largest_model(self.design).k,
        )
        if columns > most:
            raise ValueError(
                f"this model has {columns:,} chosen columns, and the data allow {most:,}"
            )
        model: Specification = self
        score, size = -np.inf, int(chosen.sum())
        if size > self.space.max_size:
            model = Specification(self.design, self.family, self.prior, Uniform(), size, "none")
        if not (columns and self.design.statistics.is_singular(np.flatnonzero(chosen).tolist())):
            score = float(log_bayes_factors(model.problem, chosen[None])[0])
        if score == -np.inf:
            raise ValueError(f"the columns of {listed(names)} depend on each other")
        return model, chosen, score
