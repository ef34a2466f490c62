"""The questions that need a model's data or priors, and not only a result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from gpm.basics.arrays import Indicators
from gpm.basics.messages import listed
from gpm.priors.models import Uniform
from gpm.specification import Specification

if TYPE_CHECKING:
    import pandas as pd

    from gpm.results.effects import Scenario
    from gpm.results.regressions import Regressions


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

    def effect(
        self,
        idata: xr.DataTree,
        variable: str,
        data: Any,
        prob: float = 0.9,
        *,
        values: Sequence[Any] | None = None,
        offset: Any = None,
    ) -> "pd.DataFrame":
        """What a variable does to the mean response, on average over the rows of `data`.

        It is the slope in a quantity, or else the contrast of each level with the first. `values`
        names the levels, or values of a quantity, to compare. Under Cox's model the scale is the
        log hazard's. A model from arrays takes the rows' `offset`.
        """
        from gpm.results.effects import effect

        return effect(self.family, *self._setting(idata, variable, data, offset), values, prob)

    def partial_effect(
        self,
        idata: xr.DataTree,
        variable: str,
        data: Any,
        prob: float = 0.9,
        *,
        values: Sequence[Any] | None = None,
        offset: Any = None,
    ) -> "pd.DataFrame":
        """The mean response over the rows of `data`, with the variable set to each of its `values`.

        By default those are its levels, or a grid over its range. `gpm.plot_effect` draws this.
        """
        from gpm.results.effects import partial_effect

        setting = self._setting(idata, variable, data, offset)
        return partial_effect(self.family, *setting, values, prob)

    def residuals(self, idata: xr.DataTree) -> "pd.DataFrame":
        """As `gpm.residuals`, for every fitted row."""
        from gpm.results.fit.residuals import all_residuals

        return all_residuals(self, idata)

    def _setting(
        self, idata: xr.DataTree, variable: str, data: Any, offset: Any
    ) -> tuple["Regressions", "Scenario"]:
        from gpm.results.effects import Scenario
        from gpm.results.regressions import as_fitted, regressions_of

        fitted = as_fitted(self, idata)
        regressions = regressions_of(fitted, idata, "average")
        return regressions, Scenario.of(fitted.design, variable, data, offset)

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
