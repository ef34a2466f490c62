"""Draws of the parameters given the model.

With s = g/(1+g):  σ² ~ InvGamma((n−k0)/2, RSS0 (1 − s(1−z))/2)  and  β ~ N(sβ̂, sσ²(X'X)⁻¹).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.priors.g import PointPrior
from gpm.priors.quadrature import draw_g
from gpm.problem import Problem

_BATCH_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Draws:
    """Arrays whose leading axes are (chain, draw), in the data's units."""

    gamma: Indicators
    """Over the candidate terms."""
    beta: Floats
    """Over all columns, the forced ones included."""
    intercept: Floats
    sigma: Floats
    g: Floats
    z: Floats
    log_bayes_factor: Floats
    log_weight: Floats
    """The unnormalised log prior of the model."""


def draw_parameters(
    problem: Problem, gamma: Indicators, rng: np.random.Generator, offsets: Floats | None = None
) -> Draws:
    """Complete indicators of shape (chain, draw, p).

    `offsets` holds what each draw subtracts from the response, in the data's units: k0 coefficients
    on the forced columns, and then the remainder in the basis of `statistics.response`.
    """
    statistics, forced = problem.statistics, problem.terms.forced_columns
    shape, models = gamma.shape[:-1], gamma.reshape(-1, gamma.shape[-1])
    beta, position = np.zeros((len(models), len(forced))), np.flatnonzero(~forced)
    on_forced = np.tile(statistics.response_on_forced, (len(models), 1))
    sigma, g, z, score = np.empty((4, len(models)))
    responses = None
    if offsets is not None:
        on_forced -= offsets[:, : statistics.k0]
        responses = statistics.response - offsets[:, statistics.k0 :] / statistics.response_scale
    for members, columns in _batches(models, statistics.widths, len(statistics.response)):
        own = None if responses is None else responses[members]
        triangles = _triangles(statistics.columns, columns, statistics.response, own)
        slopes, sigma[members], g[members], z[members] = _draw_given(problem, triangles, rng)
        slopes *= statistics.response_scale / statistics.column_scales[columns]
        beta[members[:, None], position[columns]] = slopes
        on_forced[members] -= np.einsum(
            "fik,ik->if", statistics.columns_on_forced[:, columns], slopes
        )
        score[members] = problem.bayes_factors(columns.shape[1], z[members])
    sigma *= statistics.response_scale
    noise = solve_triangular(statistics.forced_factor, rng.standard_normal(on_forced.shape).T)
    on_forced += (noise * sigma).T
    beta[:, forced] = on_forced[:, 1:]
    weight = problem.space.log_weight(models)
    rest = (values.reshape(shape) for values in (on_forced[:, 0], sigma, g, z, score, weight))
    return Draws(gamma, beta.reshape(*shape, -1), *rest)


def _batches(models: Indicators, widths: Ints, length: int) -> Iterator[tuple[Ints, Ints]]:
    """Draws with equally many columns: their numbers, and their columns as (draw, k)."""
    counts = np.einsum("ij,j->i", models, widths)
    for k in np.unique(counts):
        members = np.flatnonzero(counts == k)
        cells = len(members) * max((k + 1) * length, len(widths))
        for batch in np.array_split(members, min(1 + cells // _BATCH_CELLS, len(members))):
            chosen = np.repeat(models[batch], widths, axis=1)
            yield batch, np.nonzero(chosen)[1].reshape(len(batch), k)


def _triangles(vectors: Floats, columns: Ints, response: Floats, own: Floats | None) -> Floats:
    """The R of the QR decomposition of each model's columns and then the response."""
    back: np.ndarray | slice = slice(None)
    if own is None:
        columns, back = np.unique(columns, axis=0, return_inverse=True)
    stacked = np.empty((len(columns), columns.shape[1] + 1, len(response)))
    stacked[:, :-1], stacked[:, -1] = vectors[columns], response if own is None else own
    return np.linalg.qr(stacked.mT, mode="r")[back]


def _draw_given(
    problem: Problem, triangles: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats, Floats]:
    """β, σ, g and z of models of one size, in the units of the scaled statistics."""
    sizes = problem.bayes_factors.sizes(triangles.shape[1] - 1)
    total = (triangles[:, :, -1] ** 2).sum(axis=1)
    z = np.maximum(triangles[:, -1, -1] ** 2 / total, 1e-30)
    prior = problem.prior
    g = prior.value(z, sizes) if isinstance(prior, PointPrior) else draw_g(prior, z, sizes, rng)
    kept = 1 / (1 + g)
    shrinkage = 1 - kept
    # Without shrinkage the prior on β is flat, and each coefficient costs a degree of freedom.
    freedom = sizes.freedom - sizes.k * np.isinf(g)
    sigma = np.sqrt(total * (kept + shrinkage * z) / rng.chisquare(freedom))
    noise = rng.standard_normal((len(z), sizes.k)) * (np.sqrt(shrinkage) * sigma)[:, None]
    rotated = shrinkage[:, None] * triangles[:, :-1, -1] + noise
    return np.linalg.solve(triangles[:, :-1, :-1], rotated[..., None])[..., 0], sigma, g, z
