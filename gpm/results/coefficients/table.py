"""The table of coefficients, of a result or of one model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from gpm.basics import validate
from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.basics.messages import listed
from gpm.basics.numerals import written
from gpm.data.terms import INTERCEPT
from gpm.families.base import Family
from gpm.families.names import FAMILIES
from gpm.results import layout
from gpm.results.coefficients import marginals, stored
from gpm.results.coefficients.shapes import Mixtures, Samples
from gpm.results.coefficients.weights import ModelSum, Weights
from gpm.specification import Specification

_IN_UNITS = ["mean", "sd", "lower", "upper", "mcse"]
_OFTEN_IN = 0.1
"""A rarer term's error is large beside its sd, and next to nothing in its average."""
_INVISIBLE_ERROR = 1e-4


@dataclass(frozen=True)
class View:
    """What is asked of the table."""

    prob: float
    standardized: bool
    ratios: bool


def coefficients(
    idata: xr.DataTree,
    prob: float = 0.9,
    *,
    conditional: bool = False,
    standardized: bool = False,
    ratios: bool = False,
) -> pd.DataFrame:
    """The mean, sd and central interval of the intercept and of each column, over all models.

    A model without the column counts as a zero or, if `conditional`, does not count. `probability`
    is that of the column's term, `positive` and `negative` those of each sign, and `mcse` is the
    mean's Monte Carlo error. A `standardized` coefficient is for one sd of its column and, under
    the identity link, in sds of the response. `ratios` gives odds, rate or hazard ratios.
    """
    figures, posterior = layout.figures_of(idata), idata["posterior"]
    level = posterior["intercept"].to_numpy() if "intercept" in posterior else None
    draws = stored.flat(level, posterior["beta"].to_numpy())
    names = [INTERCEPT, *layout.coefficient_names(idata).tolist()]
    if stored.GROUP in idata.children:
        group, owner = idata[stored.GROUP].to_dataset(), idata["design/term_of_column"].to_numpy()
        parameters = group.indexes["parameter"].get_indexer(names)
        inside, outside, doubt = (
            np.append(intercept, figures[name].values[owner])
            for name, intercept in {"inclusion": 1, "exclusion": 0, "mcse": 0}.items()
        )
    else:
        group, inside, doubt = _from_the_draws(*draws, names)
        parameters, outside = np.arange(len(names)), 1 - inside
    probability = inside
    if conditional:
        inside, outside, doubt = np.ones(len(names)), np.zeros(len(names)), np.zeros(len(names))
    shapes, view = stored.shapes_of(group, *draws), View(prob, standardized, ratios)
    table = _table(group, shapes, parameters, inside, outside, doubt, prob)
    table.insert(4, "probability", probability)
    if not conditional:
        table = table.fillna(0)
    return _viewed(table, group, family_of(idata), view)


def coefficients_of_model(model: Specification, chosen: Indicators, view: View) -> pd.DataFrame:
    """For the model of these candidate terms, without the rows of the others."""
    problem, terms = model.problem, model.design.terms
    draws: tuple[Floats | None, Floats] = None, np.empty((0, 0))
    if problem.has_scorer:
        count = 4 * layout.checked_draws(4, None, len(terms.columns))
        drawn = problem.draw_parameters(np.tile(chosen, (1, count, 1)), np.random.default_rng(0))
        given = marginals.of_draws(*(draws := stored.flat(drawn.intercept, drawn.beta)))
    else:
        certain = Weights.of_draws(np.zeros(0, np.int64), np.ones(1), 0)
        given = marginals.summed_over(
            problem, ModelSum.of(problem, chosen[None], certain), chosen.astype(float)
        )
    group, inside = stored.as_group(model, given), layout.with_forced(chosen, terms.forced, 1)
    parameters = np.flatnonzero(np.append(1, inside[terms.term_of_column]))
    ones, shapes = np.ones(len(parameters)), stored.shapes_of(group, *draws)
    table = _table(group, shapes, parameters, ones, 0 * ones, 0 * ones, view.prob)
    return _viewed(table, group, model.family, view)


def error_in_words(idata: xr.DataTree) -> str:
    """A sentence on the means' Monte Carlo error, or nothing if no printed digit would show it."""
    if stored.GROUP not in idata.children:
        return ""
    group, owner = idata[stored.GROUP], idata["design/term_of_column"].to_numpy()
    often = np.append(1, layout.figures_of(idata)["inclusion"].values[owner]) >= _OFTEN_IN
    often &= group["sd"].values > 0
    share = np.max(group["mcse"].values[often] / group["sd"].values[often], initial=0)
    if share < _INVISIBLE_ERROR:
        return ""
    return f"Draws leave a mean with an error of up to {written(100 * share, 1)}% of its sd."


def family_of(idata: xr.DataTree) -> Family:
    """With the family's default settings, which no table depends on."""
    return FAMILIES[idata.attrs.get("family", "gaussian")]()


def _from_the_draws(
    intercept: Floats | None, beta: Floats, names: list[str]
) -> tuple[xr.Dataset, Floats, Floats]:
    """The group, with each parameter's share of the draws and the error of that."""
    given = marginals.of_draws(intercept, beta)
    figures = {"mean": given.mean, "sd": given.sd, "mcse": given.error}
    group = xr.Dataset({name: ("parameter", each) for name, each in figures.items()})
    inside = np.rint(given.seen * len(beta)) / len(beta)
    return group.assign_coords(parameter=names), inside, np.sqrt(inside * (1 - inside) / len(beta))


def _table(
    group: xr.Dataset,
    shapes: Mixtures | Samples,
    parameters: Ints,
    inside: Floats,
    outside: Floats,
    doubt: Floats,
    prob: float,
) -> pd.DataFrame:
    """`inside` and `outside` are each parameter's probabilities, and `doubt` is their error."""
    tail = (1 - validate.number("prob", prob, above=0, below=1)) / 2
    mean, sd, error = (group[name].values[parameters] for name in ("mean", "sd", "mcse"))
    lower, upper = np.tile(inside * mean, (2, 1))
    positive, negative = inside * np.heaviside(mean, 0), inside * np.heaviside(-mean, 0)
    spread = np.flatnonzero(sd > 0)
    for bound, level in (lower, tail), (upper, 1 - tail):
        bound[inside < 1] *= 0
        bound[spread] = shapes.quantiles(parameters[spread], inside[spread], level)
    positive[spread], negative[spread] = inside[spread] * np.array(shapes.signs(parameters[spread]))
    columns = {
        "mean": inside * mean,
        "sd": np.sqrt(inside) * np.hypot(sd, np.sqrt(outside) * mean),
        "lower": lower,
        "upper": upper,
        "positive": positive,
        "negative": negative,
        "mcse": np.hypot(inside * error, doubt * mean),
    }
    index = pd.Index(group["parameter"].values[parameters].tolist(), name="coefficient")
    return pd.DataFrame(columns, index=index) + 0.0  # which leaves no zero negative


def _viewed(table: pd.DataFrame, group: xr.Dataset, family: Family, view: View) -> pd.DataFrame:
    if view.standardized or view.ratios or not family.has_intercept:
        table = table.drop(index=INTERCEPT)
    if view.standardized:
        if "standardizer" not in group:
            raise ValueError(
                "standardized coefficients need the columns' standard deviations, which a result "
                "of gpm 0.1.0 does not hold. Fit the model again"
            )
        factors = group["standardizer"].sel(parameter=table.index.to_numpy()).values
        table[_IN_UNITS] = table[_IN_UNITS].mul(factors, axis=0)
    if not view.ratios:
        return table
    require_ratios(family)
    table = table.drop(columns=["sd", "mcse"]).rename(columns={"mean": "ratio"})
    with np.errstate(over="ignore"):
        return table.assign(**{name: np.exp(table[name]) for name in ("ratio", "lower", "upper")})


def require_ratios(family: Family) -> None:
    if family.ratio is None:
        others = listed(name for name, each in FAMILIES.items() if each().ratio)
        raise ValueError(
            f"under family {family.name!r} a coefficient is a difference, and has no ratio. "
            f"Ratios are for {others}"
        )
