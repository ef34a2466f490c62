"""Draws of the parameters given the model.

With s = g/(1+g):  σ² ~ InvGamma((n−k0)/2, RSS0 (1 − s(1−z))/2)  and  β ~ N(sβ̂, sσ²(X'X)⁻¹).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from gpm.basics.arrays import Flags, Floats, Indicators, Ints
from gpm.basics.floors import SMALLEST_Z
from gpm.data.statistics import Statistics
from gpm.families.gaussian.factors import Factoriser, Factors
from gpm.priors.g import PointPrior
from gpm.priors.quadrature import draw_g
from gpm.problem import Draws, Problem

_BATCH_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class GaussianDraws(Draws):
    intercept: Floats
    z: Floats

    @property
    def sigma(self) -> Floats:
        return self.shapes["sigma"]


def draw_parameters(
    problem: Problem, gamma: Indicators, rng: np.random.Generator, offsets: Floats | None = None
) -> GaussianDraws:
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
    factorise = Factoriser(statistics, models)
    for members, own in batches(models, factorise.in_all, statistics):
        factors = factorise(own, statistics.response if responses is None else responses[members])
        columns = np.hstack([np.tile(factorise.shared, (len(own), 1)), own])
        slopes, sigma[members], g[members], z[members] = draw_given(problem, factors, rng)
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
    return GaussianDraws(
        gamma=gamma,
        beta=beta.reshape(*shape, -1),
        intercept=on_forced[:, 0].reshape(shape),
        shapes={"sigma": sigma.reshape(shape)},
        g=g.reshape(shape),
        log_bayes_factor=score.reshape(shape),
        log_weight=problem.space.log_weight(models).reshape(shape),
        z=z.reshape(shape),
    )


def batches(
    models: Indicators, skipped: Flags, statistics: Statistics
) -> Iterator[tuple[Ints, Ints]]:
    """Draws with equally many columns: their numbers, and the columns of terms not `skipped`."""
    draw, term = np.divmod(np.flatnonzero(models != 0), models.shape[1])
    draw, term = draw[~skipped[term]], term[~skipped[term]]
    widths = statistics.widths[term]
    columns = np.repeat(statistics.starts[term + 1] - np.cumsum(widths), widths)
    columns += np.arange(len(columns))
    counts = np.bincount(draw.repeat(widths), minlength=len(models))
    firsts = np.cumsum(counts) - counts
    for k in np.unique(counts):
        members = np.flatnonzero(counts == k)
        cells = len(members) * (k + 1) * len(statistics.response)
        for batch in np.array_split(members, min(1 + cells // _BATCH_CELLS, len(members))):
            yield batch, columns[firsts[batch, None] + np.arange(k)]


def draw_given(
    problem: Problem, factors: Factors, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats, Floats]:
    """β, σ, g and z of models of one size, in the units of the scaled statistics."""
    fitted = factors.fitted
    sizes = problem.bayes_factors.sizes(fitted.shape[1])
    total = (fitted**2).sum(axis=1) + factors.residual
    z = np.maximum(factors.residual / total, SMALLEST_Z)
    prior = problem.prior
    g = prior.value(z, sizes) if isinstance(prior, PointPrior) else draw_g(prior, z, sizes, rng)
    kept = 1 / (1 + g)
    shrinkage = 1 - kept
    # Without shrinkage the prior on β is flat, and each coefficient costs a degree of freedom.
    freedom = sizes.freedom - sizes.k * np.isinf(g)
    sigma = np.sqrt(total * (kept + shrinkage * z) / rng.chisquare(freedom))
    noise = rng.standard_normal((len(z), sizes.k)) * (np.sqrt(shrinkage) * sigma)[:, None]
    noise *= factors.signs  # so that a draw does not depend on the basis of the statistics
    return factors.solve(shrinkage[:, None] * fitted + noise), sigma, g, z
