"""Each coefficient's posterior given that its term is in, summed over models or over draws."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array

from gpm.basics.arrays import Floats, Ints
from gpm.families.gaussian.conditionals import units_of
from gpm.problem import Problem
from gpm.results.coefficients.shapes import Components, variance_factor
from gpm.results.coefficients.weights import ModelSum, Weights

_KERNEL_WIDTH, _KERNEL_FREEDOM = 0.025, 1e6
"""A draw becomes a normal of so many standard deviations, which widens an interval by 0.03%."""

_ROUNDING = 1e-10
"""Two sums of the same probabilities differ by less than this share."""


@dataclass(frozen=True, eq=False)
class Marginals:
    """For the intercept and then each column. One that no model at hand holds has NaN."""

    mean: Floats
    sd: Floats
    error: Floats
    """The Monte Carlo error of the mean."""
    seen: Floats
    """The weight of the models that hold it."""
    components: Components | None = None
    """None where the shape is that of the draws."""

    def consistent_with(self, problem: Problem, inclusion: Floats) -> "Marginals":
        """Move the forced coefficients, as the others' averages take the engine's probabilities.

        So the averages still make a line through the middle of the data.
        """
        forced, mean = np.append(True, problem.terms.forced_columns), self.mean.copy()
        inside = np.repeat(inclusion, problem.statistics.widths)
        change = np.nan_to_num((inside - self.seen[~forced] / self.seen.max()) * mean[~forced])
        mean[forced] -= problem.information.columns_on_forced @ change
        return replace(self, mean=mean)


def summed_over(problem: Problem, summed: ModelSum, inclusion: Floats) -> Marginals:
    """Under plain normal errors, from the conditional distributions given each model."""
    columns, weights = [], summed.weights
    for batch in summed.given:
        each = batch.models[:, None, None], batch.parameters[..., None], batch.shares[:, None]
        parts = np.broadcast_arrays(*each, batch.centres, batch.square_scales, batch.freedom)
        columns.append([part.ravel() for part in parts])
    model, parameter, share, centre, square_scale, freedom = map(
        np.concatenate, zip(*columns, strict=True)
    )
    units, variance = units_of(problem), square_scale * variance_factor(freedom)
    found, weight = _moments(weights, model, parameter, share, centre, variance, len(units))
    sd = np.where(found.sd > 0, found.sd, 1)[parameter]
    standard = (centre - found.mean[parameter]) / sd, np.sqrt(square_scale) / sd
    components = Components(parameter, weight, *standard, freedom).merged()

    # What a term's probability has beyond the listed models may be missing from the draws too.
    forced, wanted = np.append(True, problem.terms.forced_columns), np.ones(len(units))
    wanted[~forced] = np.repeat(inclusion, problem.statistics.widths)
    missed = 1 - found.seen / np.maximum(wanted, 1e-300)
    missed[missed < _ROUNDING] = 0
    error = np.where(found.error > 0, found.error, missed * found.sd)
    return Marginals(found.mean * units, found.sd * units, error * units, found.seen, components)


def of_draws(intercept: Floats | None, beta: Floats, *, shaped: bool = False) -> Marginals:
    """From (draw,) and (draw, column). If `shaped`, the draws can then be let go."""
    draw, column = np.nonzero(beta)
    parameter, values = column + 1, beta[draw, column]
    if intercept is not None:
        draw, values = np.append(np.arange(len(beta)), draw), np.append(intercept, values)
        parameter = np.append(np.zeros(len(beta), np.int64), parameter)
    units = np.full(1 + beta.shape[1], np.finfo(float).tiny)
    np.maximum.at(units, parameter, np.abs(values))
    weights, values = Weights.equal(len(beta)), values / units[parameter]
    found, weight = _moments(weights, draw, parameter, 1.0, values, 0.0, len(units))
    components = None
    if shaped:
        standard = (values - found.mean[parameter]) / np.where(found.sd > 0, found.sd, 1)[parameter]
        kernel = np.full((len(values), 2), (_KERNEL_WIDTH, _KERNEL_FREEDOM)).T
        components = Components(parameter, weight, standard, *kernel).merged()
    mean, sd, error = (figure * units for figure in (found.mean, found.sd, found.error))
    return Marginals(mean, sd, error, found.seen, components)


def _moments(
    weights: Weights,
    model: Ints,
    parameter: Ints,
    share: Floats | float,
    centre: Floats,
    variance: Floats | float,
    count: int,
) -> tuple[Marginals, Floats]:
    """Of mixtures, with each component's weight within its own. Errors are from batch means."""
    weight = weights.total[model] * share
    seen = np.bincount(parameter, weight, count)
    weight /= seen[parameter]
    blank = np.where(seen > 0, 0, np.nan)
    mean = np.bincount(parameter, weight * centre, count) + blank
    gap = centre - mean[parameter]
    sd = np.sqrt(np.bincount(parameter, weight * (variance + gap * gap), count)) + blank
    shape, batches = (len(weights.known), count), weights.drawn.shape[0]
    at = np.flatnonzero(weights.known[model] == 0)
    gaps = coo_array(((share * gap)[at], (model[at], parameter[at])), shape=shape)
    spread = (weights.drawn @ gaps.tocsr()).toarray().std(axis=0) / (seen + blank)
    error = spread * batches / np.sqrt(max(batches - 1, 1))
    return Marginals(mean, sd, error, seen), weight
