"""Draws of the parameters given the model: λ from its own posterior, and the rest given λ."""

import numpy as np

from gpm.basics.arrays import Floats, Indicators
from gpm.families.gaussian.draws import batches, draw_given
from gpm.families.gaussian.factors import Factors
from gpm.families.grouped.effects import SPREAD
from gpm.families.grouped.integral import Integral
from gpm.priors.quadrature import draw_log_linear
from gpm.problem import Draws, Problem

_BATCH_CELLS = 2_000_000


def draw_parameters(
    problem: Problem, integral: Integral, gamma: Indicators, rng: np.random.Generator
) -> Draws:
    """Complete indicators of shape (chain, draw, p)."""
    units, forced = integral.units, problem.terms.forced_columns
    shape, models = gamma.shape[:-1], gamma.reshape(-1, gamma.shape[-1])
    beta, position = np.zeros((len(models), len(forced))), np.flatnonzero(~forced)
    on_forced = np.tile(units.response_on_forced, (len(models), 1))
    ratios, k0 = _draw_ratios(integral, models, rng), units.k0
    sigma, g = np.empty((2, len(models)))
    for members, columns in batches(models, np.zeros(models.shape[1], dtype=bool), units):
        cells = len(members) * (k0 + columns.shape[1] + 1) ** 2
        for part in np.array_split(np.arange(len(members)), _count_batches(cells, len(members))):
            at, own = members[part], columns[part]
            triangles = integral.triangles(models[at], ratios[at])
            chosen = triangles[:, k0:, k0:]
            factors = Factors(np.zeros((0, 0)), chosen[:, :0], chosen)
            slopes, sigma[at], g[at], _ = draw_given(problem, factors, rng)
            on_basis = _draw_forced(triangles[:, :k0], slopes, sigma[at], rng)
            slopes *= units.response_scale / units.column_scales[own]
            beta[at[:, None], position[own]] = slopes
            on_forced[at] += units.response_scale * np.linalg.solve(units.forced_factor, on_basis).T
            on_forced[at] -= np.einsum("fik,ik->if", units.columns_on_forced[:, own], slopes)
    sigma *= units.response_scale
    beta[:, forced] = on_forced[:, 1:]
    return Draws(
        gamma=gamma,
        beta=beta.reshape(*shape, -1),
        intercept=on_forced[:, 0].reshape(shape),
        shapes={"sigma": sigma.reshape(shape), SPREAD: (sigma * np.sqrt(ratios)).reshape(shape)},
        g=g.reshape(shape),
        log_bayes_factor=integral.scores(models).reshape(shape),
        log_weight=problem.space.log_weight(models).reshape(shape),
    )


def _draw_ratios(integral: Integral, models: Indicators, rng: np.random.Generator) -> Floats:
    log_ratios = np.log(integral.lattice.ratios)
    nodes, places = np.arange(float(len(log_ratios))), []
    for batch in np.array_split(models, _count_batches(len(models) * len(nodes), len(models))):
        logs = integral.traces(batch)
        first, last = np.flatnonzero(logs.max(axis=0) > -np.inf)[[0, -1]]
        held = slice(first, last + 1)
        places.append(draw_log_linear(nodes[held], logs[:, held], np.arange(len(batch)), rng))
    return np.exp(np.interp(np.concatenate(places), nodes, log_ratios))


def _draw_forced(top: Floats, slopes: Floats, sigma: Floats, rng: np.random.Generator) -> Floats:
    """The coefficients as (forced column, draw), from those columns' rows of each draw's R."""
    k0 = top.shape[1]
    left = top[:, :, -1] - np.einsum("ifk,ik->if", top[:, :, k0:-1], slopes)
    left += sigma[:, None] * rng.standard_normal(left.shape)
    return np.linalg.solve(top[:, :, :k0], left[..., None])[..., 0].T


def _count_batches(cells: int, draws: int) -> int:
    return min(1 + cells // _BATCH_CELLS, draws)
