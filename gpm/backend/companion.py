"""An ordinary regression over gpm's parameters, for PyMC's predictive tools."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from gpm.data.design import Design
from gpm.results.layout import CENTRED
from gpm.results.predictive import kept_rows


def companion(design: Design) -> pm.Model:
    """y ~ N(intercept + Xβ, σ²/weights), with the data "X" and, if the model has them, "weights".

    The parameters are flat placeholders that a result's draws fill in, so this model is not for
    pm.sample. "y" takes its length from "X".
    """
    rows = kept_rows(design)
    coords = {"row": np.arange(len(rows.y)), "coefficient": list(design.terms.columns)}
    with pm.Model(coords=coords, model=None) as model:
        X = pm.Data("X", rows.X, dims=("row", "coefficient"))
        mean = _linear_predictor(design, X)
        scale = pm.HalfFlat("sigma")
        if rows.weights is not None:
            scale = scale / pm.math.sqrt(pm.Data("weights", rows.weights, dims="row"))
        pm.Normal("y", mean, scale, observed=rows.y, shape=X.shape[0], dims="row")
    return model


def _linear_predictor(design: Design, X: pt.TensorVariable) -> pt.TensorVariable:
    """Coefficients of plain products are first turned into those of the centred columns in `X`."""
    intercept, beta = pm.Flat("intercept"), pm.Flat("beta", dims="coefficient")
    if design.centring:
        undo, plain = design.centring.undo, beta * (1 - pm.Flat(CENTRED))
        slopes = undo.slopes.tocoo()
        intercept += plain @ undo.shifts
        beta = beta[slopes.row].inc(slopes.data * plain[slopes.col])
    return intercept + X @ beta
