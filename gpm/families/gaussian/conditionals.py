"""The posterior of the coefficients given a model, without draws.

Given g too, with s = g/(1+g) and f = n − k0, a chosen column's coefficient is Student's t with f
degrees of freedom, the centre sβ̂ and the squared scale s (X'X)⁻¹ⱼⱼ RSS0 (1 − s(1−z)) / f.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.basics.floors import SMALLEST_Z
from gpm.data.statistics import Statistics, lengths_of
from gpm.families.gaussian.draws import batches
from gpm.families.gaussian.factors import Factoriser, Factors
from gpm.families.gaussian.shrinkage import unshrunk_shares
from gpm.problem import Problem


class Conditionals(NamedTuple):
    """For models of one size, a mixture of one or two t distributions for each parameter."""

    models: Ints
    """(model,): positions in the list that was asked about."""
    parameters: Ints
    """(model, entry): 0 for the intercept, and else 1 + the place among all columns."""
    centres: Floats
    """(model, entry, point), in the parameter's `units_of`."""
    square_scales: Floats
    shares: Floats
    """(model, point): the probabilities of `kept`."""
    kept: Floats
    """Values of 1/(1+g)."""
    z: Floats
    k: int
    freedom: int


def units_of(problem: Problem) -> Floats:
    """For the intercept and each column, a unit in which its coefficient cannot overflow."""
    statistics, forced = problem.statistics, np.append(True, problem.terms.forced_columns)
    units = np.empty(len(forced))
    units[forced], units[~forced] = _forced_lengths(statistics), 1 / statistics.column_scales
    return units * statistics.response_scale


def conditionals(problem: Problem, models: Indicators) -> Iterator[Conditionals]:
    statistics, forced = problem.statistics, np.append(True, problem.terms.forced_columns)
    always, position = np.flatnonzero(forced), np.flatnonzero(~forced)
    lengths = _forced_lengths(statistics)
    on_forced = statistics.columns_on_forced / statistics.column_scales / lengths[:, None]
    levels = statistics.response_on_forced / statistics.response_scale / lengths
    for members, columns, factors in _factorised(statistics, models):
        estimates, variances = _least_squares(factors, -on_forced.T[columns].mT)
        sizes = problem.bayes_factors.sizes(columns.shape[1])
        z = factors.residual.clip(SMALLEST_Z, 1)
        kept, shares = unshrunk_shares(problem.prior, z, sizes)
        # Without shrinkage the prior on β is flat, and each coefficient costs a degree of freedom.
        freedom = sizes.freedom - (0 if kept.any() else sizes.k)
        shrinkage, noise = 1 - kept[:, None], (kept + (1 - kept) * z[:, None]) / freedom
        centres, square_scales = shrinkage * estimates[..., None], shrinkage * variances[..., None]
        centres[:, : len(always)] += levels[:, None]
        square_scales[:, : len(always)] += 1
        square_scales *= noise[:, None]
        parameters = np.hstack([np.tile(always, (len(members), 1)), position[columns]])
        yield Conditionals(
            members, parameters, centres, square_scales, shares, kept, z, sizes.k, freedom
        )


def least_squares_signs(problem: Problem, models: Indicators) -> Indicators:
    """(model, all columns): the sign of each least-squares slope, or 0 for a column that is out."""
    statistics, forced = problem.statistics, problem.terms.forced_columns
    signs, position = np.zeros((len(models), len(forced)), np.int8), np.flatnonzero(~forced)
    on_forced = (statistics.columns_on_forced[1:] / statistics.column_scales).T
    levels = statistics.response_on_forced[1:] / statistics.response_scale
    for members, columns, factors in _factorised(statistics, models):
        slopes = factors.solve(factors.fitted)
        signs[members[:, None], position[columns]] = np.sign(slopes)
        taken = np.einsum("ik,ikf->if", slopes, on_forced[columns])
        signs[members[:, None], np.flatnonzero(forced)] = np.sign(levels - taken)
    return signs


def sizes_and_residuals(statistics: Statistics, models: Indicators) -> tuple[Ints, Floats]:
    """Each model's k and z."""
    k, z = np.empty(len(models), np.int64), np.empty(len(models))
    for members, columns, factors in _factorised(statistics, models):
        k[members], z[members] = columns.shape[1], factors.residual.clip(SMALLEST_Z, 1)
    return k, z


def _factorised(statistics: Statistics, models: Indicators) -> Iterator[tuple[Ints, Ints, Factors]]:
    """Batches of models of one size: their numbers, their columns and their factors."""
    factorise = Factoriser(statistics, models)
    for members, own in batches(models, factorise.in_all, statistics):
        columns = np.hstack([np.tile(factorise.shared, (len(own), 1)), own])
        yield members, columns, factorise(own, statistics.response)


def _forced_lengths(statistics: Statistics) -> Floats:
    """The roots of the diagonal of (X0'WX0)⁻¹."""
    factor = statistics.forced_factor
    return lengths_of(solve_triangular(factor, np.eye(len(factor))))


def _least_squares(factors: Factors, contrasts: Floats) -> tuple[Floats, Floats]:
    """The estimates and the unit variances of (model, contrast, column), and then of each slope.

    Both follow from the rows of R⁻¹ = [[S⁻¹, −S⁻¹ cross O⁻¹], [0, O⁻¹]].
    """
    s = len(factors.shared)
    shared, own = solve_triangular(factors.shared, np.eye(s)), _inverse(factors.own[:, :-1, :-1])
    through = shared @ factors.cross
    beside = -through[..., :-1] @ own
    later = own @ factors.own[:, :-1, -1:]
    slopes = np.hstack([through[..., -1:] - through[..., :-1] @ later, later])
    on_shared = contrasts[..., :s] @ shared
    on_own = contrasts[..., :s] @ beside + contrasts[..., s:] @ own
    variances = [
        _squares(on_shared) + _squares(on_own),
        _squares(shared) + _squares(beside),
        _squares(own),
    ]
    return np.hstack([contrasts @ slopes, slopes])[..., 0], np.hstack(variances)


def _inverse(triangles: Floats) -> Floats:
    """By back-substitution in all at once, which is several times as quick as LAPACK in each."""
    upper = np.ascontiguousarray(np.moveaxis(triangles, 0, -1))
    inverse = np.zeros_like(upper)
    for row in reversed(range(len(upper))):
        inverse[row, row], rest = 1 / upper[row, row], slice(row + 1, None)
        sums = np.einsum("jm,jkm->km", upper[row, rest], inverse[rest, rest])
        inverse[row, rest] = -inverse[row, row] * sums
    return np.ascontiguousarray(np.moveaxis(inverse, -1, 0))


def _squares(rows: Floats) -> Floats:
    return np.einsum("...j,...j->...", rows, rows)
