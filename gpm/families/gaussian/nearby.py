"""A quick, rough posterior from the models near a given one, to guess what a change of rows does.

It needs neither engine, so that a verdict pays for a second fit only where it suspects a change.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from gpm.basics.arrays import Floats, Indicators
from gpm.basics.floors import SMALLEST_Z
from gpm.data.statistics import Statistics
from gpm.problem import Problem

_RUNNERS_UP = 6
"""The search ends once so many models in a row have had no neighbour that beats the best."""
_MOST_STEPS = 100
_MOST_SWAPPED = 10
_TIE = 1e-6
_TRIED_ADDITIONS = 30
_INDEPENDENT = 1e-9
"""The share of a column that a model must leave for it to be added, in a rough sum of squares."""


@dataclass(frozen=True, eq=False)
class Nearby:
    inclusion: Floats
    best: Indicators


def search(problem: Problem, statistics: Statistics, start: Indicators) -> Nearby:
    """Score the neighbours of the best model not yet visited, and weigh all that were scored.

    `statistics` may be of a few rows fewer than the problem has.
    """
    if _flips(statistics, start) is None or problem.space.log_weight(start) == -np.inf:
        start = np.zeros_like(start)
    scores: dict[bytes, float] = {}
    waiting, best, stalled = {start.astype(np.int8).tobytes(): 0.0}, -np.inf, 0
    for _ in range(_MOST_STEPS):
        key = max(waiting, key=waiting.__getitem__)
        gamma = np.frombuffer(key, np.int8)
        models, values = _neighbours(problem, statistics, gamma)
        if stalled == 0 and values.max(initial=-np.inf) <= best + _TIE:
            # At a peak. One term may stand in for another, which only a swap shows.
            smaller = models[models.sum(axis=1) < gamma.sum()][:_MOST_SWAPPED]
            found = [
                (models, values),
                *(_neighbours(problem, statistics, each) for each in smaller),
            ]
            models, values = (np.concatenate(part) for part in zip(*found, strict=True))
        for model, value in zip(map(bytes, models), values.tolist(), strict=True):
            if model not in scores:
                scores[model] = waiting[model] = value
        del waiting[key]
        top = values.max(initial=-np.inf)
        best, stalled = (top, 0) if top > best + _TIE else (best, stalled + 1)
        if stalled == _RUNNERS_UP or not waiting:
            break
    if not scores:
        return Nearby(start.astype(float), start)
    models = np.frombuffer(b"".join(scores), np.int8).reshape(len(scores), -1)
    weights = softmax(list(scores.values()))
    return Nearby(np.einsum("i,ij->j", weights, models), models[weights.argmax()])


def noise_sd(statistics: Statistics, gamma: Indicators) -> float:
    """That of a model's least-squares fit, or NaN if it has none."""
    if (fitted := _flips(statistics, gamma)) is None:
        return np.nan
    freedom = statistics.freedom - gamma @ statistics.widths
    return float(statistics.response_scale * np.sqrt(fitted[0] / freedom))


def _neighbours(
    problem: Problem, statistics: Statistics, gamma: Indicators
) -> tuple[Indicators, Floats]:
    """Those allowed of a model, its removals and its best additions, with their scores."""
    if (fitted := _flips(statistics, gamma)) is None:
        return np.empty((0, len(gamma)), np.int8), np.empty(0)
    z, flipped = fitted
    outside = np.flatnonzero((gamma == 0) & np.isfinite(flipped))
    additions = outside[np.argsort(flipped[outside])[:_TRIED_ADDITIONS]]
    terms = np.append(np.flatnonzero(gamma), additions)
    models = np.tile(gamma, (1 + len(terms), 1))
    models[1 + np.arange(len(terms)), terms] ^= 1
    weights, k = problem.space.log_weight(models), models @ statistics.widths
    allowed = (weights > -np.inf) & (k < statistics.freedom)
    # A Bayes factor goes nearly as z^(−freedom/2), so the problem's table serves for fewer rows.
    power = statistics.freedom / problem.statistics.freedom
    zs = np.append(z, flipped[terms]).clip(SMALLEST_Z, 1) ** power
    return models[allowed], weights[allowed] + problem.bayes_factors(k[allowed], zs[allowed])


def _flips(statistics: Statistics, gamma: Indicators) -> tuple[float, Floats] | None:
    """A model's z, and z after flipping each term, which is inf for a dependent one.

    None if the model's own columns are dependent.
    """
    vectors, starts, widths = statistics.columns, statistics.starts, statistics.widths
    inside = np.repeat(gamma != 0, widths)
    basis, triangle = np.linalg.qr(vectors[inside].T)
    if inside.sum() >= statistics.freedom or np.any(np.diag(triangle) ** 2 < _INDEPENDENT):
        return None
    inverse, fitted = np.linalg.inv(triangle), statistics.response @ basis
    residual = statistics.response - basis @ fitted
    z, along = float(residual @ residual), vectors @ basis
    # A flip changes z by p'M⁻¹p. For a term outside, p holds its products with the residual and M
    # what the model leaves of its own. Inside, they are its slopes and their block of (X'X)⁻¹.
    products, squares = vectors @ residual, np.vecdot(vectors, vectors) - np.vecdot(along, along)
    products[inside], squares[inside] = inverse @ fitted, np.vecdot(inverse, inverse)
    changes = (products**2 / np.where(squares > _INDEPENDENT, squares, np.nan))[starts[:-1]]
    place = np.cumsum(inside) - 1
    for term in np.flatnonzero(widths > 1):
        own = slice(starts[term], starts[term + 1])
        if gamma[term]:
            block = inverse[place[own]] @ inverse[place[own]].T
        else:
            block = vectors[own] @ vectors[own].T - along[own] @ along[own].T
        values, axes = np.linalg.eigh(block)
        independent = values[0] > _INDEPENDENT
        changes[term] = ((products[own] @ axes) ** 2 / values).sum() if independent else np.nan
    return z, np.where(np.isnan(changes), np.inf, np.where(gamma, z + changes, z - changes))
