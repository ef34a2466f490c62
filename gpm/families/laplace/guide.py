"""Least-squares problems that stand in for a likelihood, to guide the sampler."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gpm.basics.arrays import Indicators, Ints
from gpm.data.statistics import Statistics, project
from gpm.families.laplace.memory import new_bench
from gpm.priors.g import Sizes

if TYPE_CHECKING:
    from gpm.families.laplace.fitter import Fitter

_LEAST_VARIANCE = 1e-6
"""Where a row's linear predictor varies less, its mean curvature takes over from the line."""


def averaged_guide(fitter: "Fitter", models: Indicators) -> Statistics:
    """The quadratic that best suits the fits of all these models.

    Each row's slope is regressed on its linear predictor. Near separation that line is much
    steeper than the tangent at one fit, for the rows that other models find hard.
    """
    bench = new_bench(fitter.scorer.regression, fitter.scorer.mixing)
    rows, n = fitter.rows, len(fitter.rows.y)
    shapes, sums = fitter.scorer.regression.response.shapes, np.zeros((5, n))
    logs = np.zeros(shapes)
    for gamma in models:
        fitter.fit(np.flatnonzero(gamma), bench)
        eta, slopes = bench.predictor[:n], bench.derivatives.slopes[:n]
        sums += eta, slopes, bench.derivatives.curvatures[:n], eta * eta, eta * slopes
        logs += bench.point[:shapes]
    eta, slopes, curvatures, squares, products = sums / len(models)
    variances = (squares - eta * eta).clip(0) + _LEAST_VARIANCE
    falls = (eta * slopes - products + _LEAST_VARIANCE * curvatures) / variances
    mean = bench.derivatives._replace(slopes=slopes, curvatures=falls)
    named = fitter.family.shapes(logs / len(models))
    moments = fitter.family.working_moments(rows, fitter.offset, eta, named, mean)
    working = project(moments, fitter.design.terms, overwrite=True)
    return with_unit_noise(working, np.flatnonzero(models.mean(axis=0) > 0.5), fitter.largest)


def with_unit_noise(working: Statistics, terms: Ints, sizes: Sizes) -> Statistics:
    """A working problem's noise has the variance 1, where least squares would estimate it.

    So it gets as many rows as its central model's residual sum of squares, and an extra coordinate
    makes up any shortfall.
    """
    chosen = np.isin(np.arange(len(working.widths)), terms)
    columns = working.columns[np.repeat(chosen, working.widths)].T
    residual = working.response - columns @ np.linalg.lstsq(columns, working.response)[0]
    squares = float(residual @ residual) * working.response_scale**2
    freedom = max(sizes.freedom, math.ceil(squares))
    response = np.append(working.response * working.response_scale, math.sqrt(freedom - squares))
    scale = float(np.linalg.norm(response))
    return replace(
        working,
        n=freedom + working.k0,
        columns=np.pad(working.columns, ((0, 0), (0, 1))),
        response=response / scale,
        response_scale=scale,
    )
