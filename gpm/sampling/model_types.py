"""Sorting draws into types of model, between which the chains can then leap."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.compiled.simd import LANES
from gpm.sampling.kernels.records import MOST_TYPES, Types

_TYPES, _TERMS, _STEPS = 32, 60, 20
"""So many types are fitted, on the least certain terms, by so many steps of EM."""
_PRIOR_DRAWS = 5
"""A type's chances are shrunk toward the overall ones, which count as this many draws."""
_TRAP_SHARE = 0.02
"""A trap's weight, beside a total of 1 for the fitted types. Its true share is seldom more."""
_TRAP_CHANCE = 0.95
_LEAST_CHANCE = 1e-6


class Mixture(NamedTuple):
    terms: Ints
    chances: Floats
    """(type, term)."""
    shares: Floats


ONE_TYPE = Mixture(np.zeros(0, np.int64), np.zeros((1, 0)), np.ones(1))


def fit_types(models: Indicators) -> Mixture:
    """A mixture of independent indicators. Each type starts near one of the draws."""
    overall = models.mean(axis=0)
    terms = np.argsort(-overall * (1 - overall), kind="stable")[:_TERMS]
    held, overall = models[:, terms].astype(float), _bounded(overall[terms])
    starts = held[np.linspace(0, len(held) - 1, _TYPES).astype(int)]
    chances, shares = (starts + 2 * overall) / 3, np.full(_TYPES, 1 / _TYPES)
    for _ in range(_STEPS):
        belonging = softmax(logit(chances) @ held.T + _log_empty(chances, shares)[:, None], axis=0)
        sizes = belonging.sum(axis=1)
        chances = (belonging @ held + _PRIOR_DRAWS * overall) / (sizes[:, None] + _PRIOR_DRAWS)
        shares = (sizes + 1) / (len(held) + _TYPES)
    return Mixture(terms, chances, shares)


def planned_types(fitted: Mixture, traps: tuple[Ints, ...], inclusion: Floats) -> Types:
    """The fitted types, and one for each of the latest traps. Idle ones fill the last vector."""
    traps = traps[len(fitted.shares) - MOST_TYPES :]
    terms = np.unique(np.concatenate([fitted.terms, *traps]))
    count = len(fitted.shares) + len(traps)
    chances = np.tile(_bounded(inclusion[terms]), (count + -count % LANES, 1))
    chances[: len(fitted.shares), np.searchsorted(terms, fitted.terms)] = fitted.chances
    for row, trap in zip(chances[len(fitted.shares) :], traps, strict=False):
        row[np.searchsorted(terms, trap)] = _TRAP_CHANCE
    shares = np.full(len(chances), 1e-300)
    shares[:count] = np.append(fitted.shares, [_TRAP_SHARE] * len(traps))
    log_odds = np.ascontiguousarray(logit(chances).T)
    return Types(terms, chances, log_odds, _log_empty(chances, shares), np.cumsum(shares))


def _bounded(chances: Floats) -> Floats:
    return chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)


def _log_empty(chances: Floats, shares: Floats) -> Floats:
    return np.log1p(-chances).sum(axis=1) + np.log(shares)
