"""Polynomials whose coefficient of x^s is the summed weight of the models with s terms.

The last axis holds the logs of the coefficients, which span far more than a float does. A *worth*
has the same shape, and holds the log of the prior probability that a unit of each coefficient
stands for. Worths pass backward through a calculation, as derivatives do.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from gpm.basics.arrays import Floats
from gpm.priors.models import log_binomial

_BAND = 340.0
"""The product of two numbers whose logs lie between 0 and this is still a float."""


def binomial(count: int | np.ndarray, log_odds: float | Floats, degree: int) -> Floats:
    """(1 + odds · x)^count, up to x^degree."""
    sizes, counts = np.arange(degree + 1), np.asarray(count)[..., None]
    logs = log_binomial(counts, np.minimum(sizes, counts))  # type: ignore[arg-type]
    return np.where(sizes <= counts, logs + sizes * np.asarray(log_odds)[..., None], -np.inf)


def multiply(first: Floats, second: Floats, degree: int) -> Floats:
    """The products of two equal stacks of polynomials, up to x^degree."""
    short, long = sorted((first, second), key=lambda logs: logs.shape[-1])
    length = min(short.shape[-1] + long.shape[-1] - 1, degree + 1)
    result = np.full((*short.shape[:-1], length), -np.inf)
    if short.shape[-1] > 40:
        for row in np.ndindex(short.shape[:-1]):
            _multiply_in_bands(short[row], long[row], result[row])
        return result
    for power in range(min(short.shape[-1], length)):
        target = result[..., power : power + long.shape[-1]]
        np.logaddexp(target, short[..., power, None] + long[..., : length - power], out=target)
    return result


def factor_worth(worth: Floats, other: Floats, length: int) -> Floats:
    """From the worth of a product, that of the factor which was multiplied by `other`."""
    return multiply(worth[..., ::-1], other, worth.shape[-1] - 1)[..., ::-1][..., :length]


def product(factors: Floats, degree: int) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The product along the first axis, and the function from its worth to each factor's."""
    count, length = len(factors), factors.shape[-1]
    if count == 1:
        return factors[0], lambda worth: worth[None]
    if count % 2:
        one = np.where(np.arange(length) == 0, 0.0, -np.inf)
        factors = np.concatenate([factors, np.broadcast_to(one, factors[:1].shape)])
    left, right = factors[::2], factors[1::2]
    logs, to_pairs = product(multiply(left, right, degree), degree)

    def to_factors(worth: Floats) -> Floats:
        pairs, worths = to_pairs(worth), np.empty_like(factors)
        worths[::2] = factor_worth(pairs, right, length)
        worths[1::2] = factor_worth(pairs, left, length)
        return worths[:count]

    return logs, to_factors


def _multiply_in_bands(short: Floats, long: Floats, result: Floats) -> None:
    """Convolve stretches of like magnitude as plain numbers, after levelling the longer factor."""
    finite = np.flatnonzero(long > -np.inf)
    slope = (long[finite[-1]] - long[finite[0]]) / len(finite) if len(finite) else 0.0
    others = _bands(long - slope * np.arange(len(long)))
    for start, level, values in _bands(short - slope * np.arange(len(short))):
        for other_start, other_level, other_values in others:
            target = result[start + other_start :][: len(values) + len(other_values) - 1]
            if len(target):
                logs = np.log(np.convolve(values, other_values)[: len(target)])
                np.logaddexp(target, logs + (level + other_level), out=target)
    result += slope * np.arange(len(result))


def _bands(logs: Floats) -> list[tuple[int, float, Floats]]:
    """Each stretch of positive coefficients: its start, its log scale, and its scaled values."""
    levels = np.floor(logs / _BAND + 0.5) * _BAND - _BAND / 2
    cuts = [0, *(np.flatnonzero(levels[1:] != levels[:-1]) + 1), len(logs)]
    return [
        (start, levels[start], np.exp(logs[start:end] - levels[start]))
        for start, end in pairwise(cuts)
        if levels[start] > -np.inf
    ]
