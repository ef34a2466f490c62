"""The group "coefficients" of a result, and what stands in for it where a result has none."""

import json

import numpy as np
import xarray as xr

from gpm.basics.arrays import Floats
from gpm.data.design import Design
from gpm.data.statistics import lengths_of
from gpm.data.terms import INTERCEPT
from gpm.problem import Draws, Figures
from gpm.results.coefficients import marginals
from gpm.results.coefficients.marginals import Marginals
from gpm.results.coefficients.shapes import Components, Mixtures, Samples
from gpm.results.coefficients.weights import ModelSum
from gpm.results.layout import figures_of
from gpm.specification import Specification

GROUP = "coefficients"


def summarise(
    model: Specification, draws: Draws, figures: Figures, summed: ModelSum | None, *, kept: bool
) -> xr.Dataset:
    """From the sum over models or else the draws, which may be those `kept` in the result."""
    problem = model.problem
    if summed is None:
        given = marginals.of_draws(*flat(draws.intercept, draws.beta), shaped=not kept)
    else:
        given = marginals.summed_over(problem, summed, figures.inclusion)
    return as_group(model, given.consistent_with(problem, figures.inclusion))


def flat(intercept: Floats | None, beta: Floats) -> tuple[Floats | None, Floats]:
    """With one axis for chains and draws."""
    return None if intercept is None else intercept.ravel(), beta.reshape(-1, beta.shape[-1])


def as_group(model: Specification, given: Marginals) -> xr.Dataset:
    figures = {"mean": given.mean, "sd": given.sd, "mcse": given.error}
    figures["standardizer"] = np.append(np.nan, _standardizers(model))
    variables = {name: ("parameter", values) for name, values in figures.items()}
    for name, values in (given.components._asdict() if given.components else {}).items():
        variables[f"component_{name}"] = "component", values
    coords = {"parameter": [INTERCEPT, *model.design.terms.columns]}
    return xr.Dataset(variables, coords, {"references": json.dumps(_references(model.design))})


def reference_levels(idata: xr.DataTree) -> dict[str, str]:
    """For each factor that is a term under its own name, the level without a column."""
    return json.loads(idata[GROUP].attrs["references"]) if GROUP in idata.children else {}


def _references(design: Design) -> dict[str, str]:
    factors, columns = design.inputs.levels if design.inputs else {}, set(design.terms.columns)
    bare = {
        name: [level for level in levels if f"{name}[T.{level}]" not in columns]
        for name, levels in factors.items()
    }
    return {name: levels[0] for name, levels in bare.items() if len(levels) == 1}


def averaged_means(idata: xr.DataTree) -> Floats:
    """The intercept, or 0 if there is none, and then each column's coefficient."""
    if GROUP not in idata.children:
        posterior = idata["posterior"]
        return np.append(posterior["intercept"].mean(), posterior["beta"].values.mean(axis=(0, 1)))
    inclusion = figures_of(idata)["inclusion"].values[idata["design/term_of_column"].values]
    return np.nan_to_num(idata[GROUP]["mean"].values * np.append(1, inclusion))


def shapes_of(group: xr.Dataset, intercept: Floats | None, beta: Floats) -> Mixtures | Samples:
    if "component" not in group.dims:
        return Samples(intercept, beta, group["mean"].values)
    parts = Components._make(group[f"component_{name}"].values for name in Components._fields)
    return Mixtures(parts, group["mean"].values, group["sd"].values)


def _standardizers(model: Specification) -> Floats:
    """Each column's standard deviation, over the response's if the link is the identity."""
    design, family = model.design, model.family
    statistics, forced, rows = design.statistics, design.terms.forced_columns, design.rows
    if rows is not None and (family.has_trials or rows.groups is not None):
        # A row stands for all of its trials, and the statistics may lack what groups explain.
        sizes = family.sizes(rows) if family.has_trials else 1
        weights = sizes * rows.weights_or_ones()
        total = weights.sum()
        vectors = np.vstack([rows.X.T, rows.y])
        lengths = lengths_of((vectors - vectors @ weights[:, None] / total) * np.sqrt(weights))
    else:
        triangle, total = statistics.forced_factor[1:, 1:], statistics.forced_factor[0, 0] ** 2
        on_forced = np.column_stack([statistics.columns_on_forced, statistics.response_on_forced])
        left = np.append(statistics.column_scales, statistics.response_scale)
        lengths, is_forced = np.empty(len(forced) + 1), np.append(forced, False)
        lengths[is_forced] = lengths_of(triangle.T)
        lengths[~is_forced] = np.hypot(left, lengths_of(on_forced[1:].T @ triangle.T))
    if family.link == "identity":
        return lengths[:-1] / lengths[-1]
    n = family.count_rows(design) if family.has_trials or family.discrete else statistics.n
    return lengths[:-1] * np.sqrt(n / (n - 1) / total)
