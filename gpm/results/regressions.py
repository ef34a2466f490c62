"""A result's draws as regression lines, ready to be applied to rows."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from gpm.basics import validate
from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.data.design import Rows
from gpm.data.groups import GroupMeans
from gpm.families.base import Family, Shapes
from gpm.families.gaussian.family import Gaussian
from gpm.families.grouped.effects import GroupEffects
from gpm.problem import Problem
from gpm.results import fingerprint, layout
from gpm.specification import Specification

_BLOCK_CELLS = 250_000
_SINGLE_MODEL_DRAWS = 4_000
_DRAWN_CELLS = 10_000_000
_SPARSE_BELOW = 0.05


@dataclass(frozen=True, eq=False)
class Regressions:
    """One linear predictor for each draw, with the family's own parameters."""

    columns: np.ndarray | slice
    """The columns of the design that `slopes` refers to."""
    slopes: Any
    """(draws, columns), dense or sparse."""
    intercept: Floats
    shapes: Shapes
    group_means: GroupMeans | None = None

    @classmethod
    def of_result(cls, family: Family, idata: xr.DataTree) -> "Regressions":
        posterior = idata["posterior"]
        slopes = posterior["beta"].to_numpy()
        slopes = slopes.reshape(-1, slopes.shape[-1])
        intercept = np.zeros(len(slopes))
        if family.has_intercept:
            intercept = posterior["intercept"].to_numpy().ravel()
        if np.count_nonzero(posterior["gamma"].to_numpy()) < _SPARSE_BELOW * slopes.size:
            draws, columns = np.divmod(np.flatnonzero(slopes != 0), slopes.shape[1])
            slopes = csr_array((slopes[draws, columns], (draws, columns)), shape=slopes.shape)
        shapes = {name: posterior[name].to_numpy().ravel() for name in family.shape_names}
        return cls(slice(None), slopes, intercept, shapes)

    @classmethod
    def of_model(cls, problem: Problem, gamma: Indicators) -> "Regressions":
        """Fresh draws for one model, given over all terms, moved to any exact mean that it has."""
        terms, rng = problem.terms, np.random.default_rng(0)
        columns, chosen = np.flatnonzero(gamma[terms.term_of_column]), gamma[~terms.forced]
        batches = 1 + _SINGLE_MODEL_DRAWS * len(terms.columns) // _DRAWN_CELLS
        models = np.tile(chosen, (1, -(-_SINGLE_MODEL_DRAWS // batches), 1))
        parts = []
        for _ in range(batches):
            draws = problem.draw_parameters(models, rng)
            level = np.zeros_like(draws.g) if draws.intercept is None else draws.intercept
            parts.append((draws.beta[..., columns], level, draws.g, *draws.shapes.values()))
        slopes, intercept, g, *shapes = (np.hstack(each)[0] for each in zip(*parts, strict=True))
        if exact := problem.exact_mean(chosen, g):
            intercept += exact[0] - intercept.mean()
            slopes += exact[1][columns] - slopes.mean(axis=0)
        return cls(columns, slopes, intercept, dict(zip(draws.shapes, shapes, strict=True)))

    def taken(self, draws: Ints) -> "Regressions":
        shapes = {name: values[draws] for name, values in self.shapes.items()}
        slopes, intercept = self.slopes[draws], self.intercept[draws]
        return replace(self, slopes=slopes, intercept=intercept, shapes=shapes)

    def in_groups(self, rows: Rows | None) -> "Regressions":
        """With the effects of these rows' groups, if they have any."""
        if rows is None or rows.groups is None:
            return self
        return replace(self, group_means=GroupMeans.of(rows))

    @property
    def effects(self) -> GroupEffects | None:
        if self.group_means is None:
            return None
        draws = self.columns, self.slopes, self.intercept, self.shapes
        return GroupEffects(self.group_means, *draws)

    def relative_to(self, rows: Rows) -> "Regressions":
        """With the intercepts that make the linear predictor zero for the average of these rows."""
        average = np.average(rows.X, axis=0, weights=rows.weights)[self.columns]
        offset = 0 if rows.offset is None else np.average(rows.offset, weights=rows.weights)
        return replace(self, intercept=-(self.slopes @ average) - offset)

    def predictors(
        self, X: Floats, offset: Floats | None = None, groups: Ints | None = None
    ) -> Floats:
        """The linear predictor, as (rows, draws). With `groups`, their effects are in it."""
        eta = np.ascontiguousarray(X[:, self.columns] @ self.slopes.T)
        eta += self.intercept
        if offset is not None and offset.any():
            eta += offset[:, None]
        if groups is not None and (effects := self.effects):
            eta += effects.spread_evenly(groups)
        return eta

    def blocks(self, X: Floats) -> list[slice]:
        """Runs of rows short enough for their predictors to stay in the processor's cache."""
        step = max(_BLOCK_CELLS // max(len(self.intercept), X.shape[1]), 32)
        return [slice(start, start + step) for start in range(0, len(X), step)]


def as_fitted(model: Specification, idata: xr.DataTree) -> Specification:
    """The model with the columns that `idata` has, which differ if it is of format 1.

    There an interaction is a plain product, and no factor is absorbed.
    """
    fingerprint.require_same_family(model.family, idata)
    grouping, with_dummies = model.design.grouping, model.design.with_dummies
    if grouping and with_dummies and grouping.name in idata["posterior"]["term"]:
        priors = model.prior, model.model_prior
        model = Specification(with_dummies(), Gaussian(), *priors, model.max_size, model.heredity)
    if not model.design.centring or np.all(idata["posterior"].get(layout.CENTRED, 0)):
        return model
    plain = copy(model)
    plain.design = model.design.uncentred()
    vars(plain).pop("problem", None)
    return plain


def regressions_of(model: Specification, idata: xr.DataTree, estimator: str) -> Regressions:
    """The draws of all models, or of the "best" or the "median" one. `model` is `as_fitted`."""
    regressions = _chosen(model, idata, estimator).in_groups(model.design.rows)
    if model.family.has_intercept or model.design.rows is None:
        return regressions
    return regressions.relative_to(model.design.rows)


def _chosen(model: Specification, idata: xr.DataTree, estimator: str) -> Regressions:
    validate.choice("estimator", estimator, ("average", "best", "median"))
    fingerprint.require_same_model(model.family, model.design, model.prior, idata)
    if estimator == "average":
        return Regressions.of_result(model.family, idata)
    if layout.offset_of(idata) is not None:
        raise ValueError(f"a result with an offset predicts by 'average' only; got {estimator!r}")
    figures = layout.figures_of(idata)
    gamma = figures["top_gamma"][0] if estimator == "best" else figures["median_gamma"]
    return Regressions.of_model(model.problem, gamma.values.astype(np.int8))
