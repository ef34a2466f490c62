"""An ordinary regression over gpm's parameters, for PyMC's predictive tools."""

from typing import Any, cast

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from gpm.data.design import Design, Rows
from gpm.data.groups import GroupMeans
from gpm.families.base import Family
from gpm.families.grouped.effects import SPREAD, GroupEffects
from gpm.families.laplace.kernels.records import GROSS_SCALE
from gpm.families.student.family import StudentT
from gpm.results.layout import CENTRED
from gpm.results.predictive import kept_rows


def companion(family: Family, design: Design) -> pm.Model:
    """The response "y" given the data "X", and "weights", "offset", "trials" and "group" if any.

    The parameters are flat placeholders that a result's draws fill in, so this model is not for
    pm.sample. "y" takes its length from "X".
    """
    family.require_distribution("a companion model")
    rows = kept_rows(design)
    coords = {"row": np.arange(len(rows.y)), "coefficient": list(design.terms.columns)}
    with pm.Model(coords=coords, model=None) as model:
        X = pm.Data("X", rows.X, dims=("row", "coefficient"))
        eta, sizes = _linear_predictor(design, X), 1
        if rows.offset is not None:
            eta += pm.Data("offset", rows.offset, dims="row")
        if rows.trials is not None:
            sizes = pm.Data("trials", rows.trials.astype(int), dims="row")
        elif rows.weights is not None and not family.weights_count_rows:
            sizes = pm.Data("weights", rows.weights, dims="row")
        shapes = {name: pm.HalfFlat(name) for name in family.shape_names}
        if rows.groups is not None:
            eta += _group_effects(rows, shapes)[pm.Data("group", rows.groups, dims="row")]
        distribution, parameters = _distribution(family, eta, shapes, sizes)
        observed = rows.y.astype(int) if family.discrete else rows.y
        distribution("y", **parameters, observed=observed, shape=X.shape[0], dims="row")
    return model


def _group_effects(rows: Rows, shapes: dict[str, Any]) -> Any:
    """Drawn given the other parameters. A random intercept's last one is that of group −1."""
    model, means = pm.modelcontext(None), GroupMeans.of(rows)
    effects = GroupEffects(means, slice(None), model["beta"][None], model["intercept"], shapes)
    groups = np.arange(len(means.sizes))
    mean, sd = effects.moments(np.append(groups, -1) if SPREAD in shapes else groups)
    return pm.Normal("group_effect", mean[:, 0], sd[:, 0])


def _distribution(
    family: Family, eta: Any, shapes: dict[str, Any], sizes: Any
) -> tuple[Any, dict[str, Any]]:
    match family.name:
        case "gaussian":
            return pm.Normal, {"mu": eta, "sigma": shapes["sigma"] / pt.sqrt(sizes)}
        case "t":
            scale = shapes["sigma"] / pt.sqrt(sizes)
            ordinary = {"mu": eta, "sigma": scale, "nu": shapes["nu"]}
            if not (gross := cast("StudentT", family).gross):
                return pm.StudentT, ordinary
            parts = [pm.StudentT.dist(**ordinary), pm.Cauchy.dist(eta, GROSS_SCALE * scale)]
            return pm.Mixture, {"w": [1 - gross, gross], "comp_dists": parts}
        case "bernoulli":
            return pm.Bernoulli, {"logit_p": eta}
        case "binomial":
            return pm.Binomial, {"n": sizes, "logit_p": eta}
        case "poisson":
            return pm.Poisson, {"mu": pt.exp(eta)}
        case "negativebinomial":
            return pm.NegativeBinomial, {"mu": pt.exp(eta), "alpha": shapes["alpha"]}
        case "gamma":
            shape = shapes["alpha"] * sizes
            return pm.Gamma, {"alpha": shape, "beta": shape * pt.exp(-eta)}
    raise ValueError(f"family {family.name!r} has no companion, as PyMC has no such distribution")


def _linear_predictor(design: Design, X: pt.TensorVariable) -> pt.TensorVariable:
    """Coefficients of plain products are first turned into those of the centred columns in `X`."""
    intercept, beta = pm.Flat("intercept"), pm.Flat("beta", dims="coefficient")
    if design.centring:
        undo, plain = design.centring.undo, beta * (1 - pm.Flat(CENTRED))
        slopes = undo.slopes.tocoo()
        intercept += plain @ undo.shifts
        beta = beta[slopes.row].inc(slopes.data * plain[slopes.col])
    return intercept + X @ beta
