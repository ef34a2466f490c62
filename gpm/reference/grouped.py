"""Rows in groups: a dummy for each level, or whitened rows at each ratio of the variances."""

import math
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpm.basics.arrays import Flags, Floats
from gpm.priors.ratio import log_ratio_density
from gpm.reference import normal
from gpm.reference.common import Conditional, Scored, rows_of
from gpm.reference.integral import log_sum

_SURVEY = np.arange(-30.0, 25.0, 1.0)
"""Values of log λ, for weights whose mean is 1."""
_NEGLIGIBLE = 20
_TOLERANCE = 1e-4
"""Between a trapezoid rule and the one with half of its steps, whose error is about its square."""


def score(model: Any, chosen: Flags) -> Scored | None:
    """None for a model that has probability zero."""
    return (_with_dummies if model.design.grouping.absorbed else _integrated)(model, chosen)


def _weights(rows: Any) -> Floats:
    return np.ones(len(rows.y)) if rows.weights is None else rows.weights


def _with_dummies(model: Any, chosen: Flags) -> Scored | None:
    """The intercept that comes back is the weighted mean of the levels' own."""
    rows, terms = rows_of(model), model.design.terms
    dummies = np.equal.outer(rows.groups, np.arange(1, rows.groups.max() + 1))
    widths, forced = np.append(terms.widths, dummies.shape[1]), np.append(terms.forced, True)
    design = SimpleNamespace(
        rows=replace(rows, X=np.hstack([rows.X, dummies])),
        terms=replace(terms, names=(*terms.names, "levels"), widths=widths, forced=forced),
    )
    wider = SimpleNamespace(design=design, prior=model.prior)
    if (scored := normal.score(wider, np.append(chosen, True))) is None:
        return None
    (mean, covariance, noise), kept = scored.conditional, 1 + rows.X.shape[1]
    back = np.eye(kept, len(mean))
    back[0, kept:] = np.average(dummies, axis=0, weights=_weights(rows))
    return Scored(scored.log_marginal, Conditional(back @ mean, back @ covariance @ back.T, noise))


def _integrated(model: Any, chosen: Flags) -> Scored | None:
    """The trapezoid rule in log λ closes in on the mass, and halves until the sum stands still."""
    if normal.score(model, chosen) is None:
        return None
    fits = {float(u): _given(model, chosen, u) for u in _SURVEY}
    step, previous = 1.0, math.inf
    while True:
        found = {u: fit for u, fit in fits.items() if fit is not None}
        logs = np.array([fit.log_marginal for fit in found.values()])
        held = np.array(list(found))[logs > logs.max() - _NEGLIGIBLE]
        total = log_sum(logs) + math.log(step)
        if abs(total - previous) < _TOLERANCE and len(held) > 12:
            return Scored(total, _mixed(list(found.values()), np.exp(logs - log_sum(logs))))
        step, previous = step / 2, total
        fits |= {u: _given(model, chosen, u) for u in np.union1d(held - step, held + step).tolist()}


def _given(model: Any, chosen: Flags, log_ratio: float) -> Scored | None:
    """The joint density of the data and of log λ."""
    rows = rows_of(model)
    weights, groups = _weights(rows), rows.groups
    sizes, roots = np.bincount(groups, weights), np.sqrt(weights)[:, None]
    inflation = 1 + math.exp(log_ratio) / weights.mean() * sizes

    def whiten(matrix: Floats) -> Floats:
        """Shrink each group's mean by the root of its variance's inflation."""
        sums = np.array([np.bincount(groups, column) for column in (matrix * roots).T]).T
        return matrix - roots * (sums * ((1 - inflation**-0.5) / sizes)[:, None])[groups]

    if (scored := normal.score(model, chosen, whiten)) is None:
        return None
    extra = log_ratio_density(np.array(log_ratio)) - np.log(inflation).sum() / 2
    return scored._replace(log_marginal=float(scored.log_marginal + extra))


def _mixed(fits: list[Scored], mass: Floats) -> Conditional:
    means, covariances, noises = map(np.array, zip(*(fit.conditional for fit in fits), strict=True))
    gaps = means - mass @ means
    covariance = np.tensordot(mass, covariances, 1) + gaps.T * mass @ gaps
    return Conditional(mass @ means, covariance, float(mass @ noises))
