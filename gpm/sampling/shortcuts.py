"""Jumps that are learnt from the chains' own draws.

Most of the Monte Carlo error often lies along one or two directions: the chains linger on one side
of a ridge, and then on the other. The commonest patterns on the two sides give jumps across it.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints

_TERMS = 40
"""Directions are sought among this many terms with the largest errors."""
_DIRECTIONS = 2
_LEAST_SWEEPS = 20
"""A direction that the chains cross within this many sweeps needs no help."""
_SPANS = 4, 5, 6, 7, 8, 9, 10, 12, 15
"""Patterns are read on this many of a direction's terms."""
_PATTERNS = 4
"""Of each side and span."""


class Jump(NamedTuple):
    """Flips `terms`, provided that they stand as in `side` or all otherwise."""

    terms: Ints
    side: Indicators
    leverage: float = 0.0
    """If it were made once a sweep, the chains would cross a slow direction this many times as
    often. It is 0 for a jump between modes."""
    least_picks: float = 0.0
    """In a sweep, whatever its record."""


def find_shortcuts(gamma: Indicators, batches: Floats, length: int) -> list[Jump]:
    """From draws (chain, draw, p) and probabilities (chain, batch, p) over `length` sweeps."""
    terms = np.argsort(-batches.var(axis=(0, 1)), kind="stable")[:_TERMS]
    models = gamma[..., terms].reshape(-1, len(terms))
    covariance = np.atleast_2d(np.cov(batches[..., terms].reshape(-1, len(terms)).T))
    variances, directions = np.linalg.eigh(covariance)
    jumps: dict[bytes, Jump] = {}
    for variance, direction in zip(
        variances[-_DIRECTIONS:], directions.T[-_DIRECTIONS:], strict=True
    ):
        places = models @ direction
        spread = max(places.var(), 1e-9)
        crossing = variance * length / batches.shape[1] / (2 * spread)
        if crossing < _LEAST_SWEEPS:
            continue
        order, is_high = np.argsort(-np.abs(direction), kind="stable"), places > places.mean()
        for span in _SPANS:
            some = np.sort(order[:span])
            for high, low in product(
                *(_commonest(models[side][:, some]) for side in (is_high, ~is_high))
            ):
                step = np.zeros(len(terms), np.int8)
                step[some] = high - low
                moved = np.flatnonzero(step)
                if len(moved) > 2:  # Flips and swaps make the smaller steps.
                    leverage = float((step @ direction) ** 2 / (2 * spread) * crossing)
                    side = (step[moved] > 0).astype(np.int8)
                    jumps[(step * step[moved[0]]).tobytes()] = Jump(terms[moved], side, leverage)
    return list(jumps.values())


def _commonest(patterns: Indicators) -> Indicators:
    codes = patterns @ (1 << np.arange(patterns.shape[1]))
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    return patterns[first[np.argsort(-counts, kind="stable")[:_PATTERNS]]]
