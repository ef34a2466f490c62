"""Inclusion probabilities under another prior, from a result's own draws of models."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from gpm.basics.arrays import Floats
from gpm.enumeration.engine import FEW_MODELS, enumerate_models
from gpm.results.coefficients.weights import distinct
from gpm.results.fingerprint import require_same_model
from gpm.results.layout import figures_of, offset_of, with_forced
from gpm.results.regressions import as_fitted
from gpm.results.scores import log_bayes_factors
from gpm.specification import Specification

_LEAST_EFFECTIVE_DRAWS = 100
_QUICKLY_ENUMERATED = 2**24
"""Under normal errors, so many models take a twentieth of a second."""


def sensitivity_of(
    model: Specification, others: Mapping[str, Specification], idata: xr.DataTree
) -> pd.DataFrame:
    """See `prior_sensitivity`. `others` differ from `model` in their priors alone."""
    if as_fitted(model, idata) is not model:
        raise ValueError("this result has the columns of gpm 0.1.0. Leave idata out, to refit")
    require_same_model(model.family, model.design, model.prior, idata)
    if offset_of(idata) is not None or idata.attrs["model_prior"] != repr(model.model_prior):
        raise ValueError("this result has another prior on models, or a PyMC model's offset")
    figures, most = (
        figures_of(idata),
        FEW_MODELS if model.problem.has_scorer else _QUICKLY_ENUMERATED,
    )
    if (
        "exact" in idata.children
        and not figures["error_bound"]
        and figures["models_scored"] <= most
    ):
        found = {name: (_enumerated(each), 0.0) for name, each in others.items()}
    else:
        found = _reweighted_to(model, others, idata)
    index = pd.Index(model.design.terms.names, name="term")
    table = pd.DataFrame({name: each[0] for name, each in found.items()}, index)
    table.attrs["mcse"] = {name: each[1] for name, each in found.items()}
    table.attrs["omitted"] = [name for name in others if name not in found]
    return table.rename_axis(columns="prior")


def _enumerated(model: Specification) -> Floats:
    found = enumerate_models(
        model.problem,
        tolerance=0,
        n_draws=1,
        top=1,
        cores=1,
        client=None,
        rng=np.random.default_rng(0),
        progressbar=False,
    )
    return with_forced(found.figures.inclusion, model.design.terms.forced, 1)


def _reweighted_to(
    model: Specification, others: Mapping[str, Specification], idata: xr.DataTree
) -> dict[str, tuple[Floats, float]]:
    gamma, forced = idata["posterior/gamma"].to_numpy(), model.design.terms.forced
    draws = gamma.reshape(-1, len(forced)).astype(np.int8).compress(~forced, axis=1)
    first, kinds = distinct(draws)
    models, found = draws[first], {}
    own = log_bayes_factors(model.problem, models)
    before = own + model.space.log_weight(models)
    for name, other in others.items():
        scores = own if other.prior == model.prior else log_bayes_factors(other.problem, models)
        if each := reweighted(idata, (scores + other.space.log_weight(models) - before)[kinds]):
            found[name] = each
    return found


def reweighted(idata: xr.DataTree, log_ratios: Floats) -> tuple[Floats, float] | None:
    """The probabilities and their largest error, or None if too few draws carry the weight.

    `log_ratios` has, for each draw, its new log posterior less its old one. Only the change is
    estimated, and added to the result's own probabilities, which are more precise than the draws.
    """
    if not np.isfinite(log_ratios).any():
        return None
    weights, figures = softmax(log_ratios.ravel()), figures_of(idata)
    if _LEAST_EFFECTIVE_DRAWS * (weights @ weights) > 1:
        return None
    gamma = idata["posterior/gamma"].to_numpy().reshape(len(weights), -1)
    shifts = (weights - 1 / len(weights)).astype(gamma.dtype)
    probability = (figures["inclusion"].values + shifts @ gamma).clip(0, 1)
    probability[idata["design/forced"].to_numpy() != 0] = 1
    error = np.sqrt((shifts @ shifts) * np.max(probability * (1 - probability)))
    return probability, float(np.hypot(error, figures["mcse"].values.max()))


def sensitivity_to_size(idata: xr.DataTree) -> pd.DataFrame:
    """As `prior_sensitivity`, for the two changes that need no model."""
    sizes = idata["posterior/gamma"].to_numpy().sum(axis=-1, dtype=float)
    figures = figures_of(idata)
    columns = {"The priors as stated": figures["inclusion"].values}
    for name, factor in {"halved": 0.5, "doubled": 2}.items():
        if found := reweighted(idata, sizes * np.log(factor)):
            columns[f"Each term's prior odds {name}"] = found[0]
    return pd.DataFrame(columns, figures.indexes["term"]).rename_axis(columns="prior")
