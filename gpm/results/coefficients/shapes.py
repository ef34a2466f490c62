"""The shape of each coefficient's posterior given inclusion: a mixture, or draws.

A *parameter* is 0 for the intercept, and else 1 + the place of a column.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from gpm.basics.arrays import Floats, Ints
from gpm.families.mixtures import quantiles

_SCALE_STEP = 0.15
_CENTRE_STEP = 0.5
"""Components are merged if their log scales, and their centres in scales, agree this closely. The
variance is kept, and a quantile moves by less than 0.001 standard deviations."""
_LEAST_SCALE = 1e-12
_AS_GOOD_AS_ZERO = 1e-9
"""Empirical Bayes can shrink a coefficient to exactly zero, which has neither sign."""
_LEAST_SHARE = 1e-10
_BRACKETS = 0.25, 0.002


def variance_factor(freedom: Floats | int) -> Floats:
    """A t's variance over its squared scale. Under 3 degrees of freedom, it is taken as at 3."""
    return 1 + 2 / np.maximum(np.asarray(freedom) - 2, 1)


class Components(NamedTuple):
    """Weighted t distributions, in their parameter's standard deviations from its mean."""

    parameter: Ints
    weight: Floats
    centre: Floats
    scale: Floats
    freedom: Floats

    def merged(self) -> "Components":
        """Fewer, in the order of their parameters."""
        level = np.rint(np.log(np.maximum(self.scale, _LEAST_SCALE)) / _SCALE_STEP)
        place = np.rint(self.centre * np.exp(-_SCALE_STEP * level) / _CENTRE_STEP)
        tails = np.rint(np.log2(np.minimum(self.freedom, 128)))
        keys = self.parameter.astype(np.int64)
        for part, reach in (tails, 8), (level, 2**9), (place, 2**20):
            keys = 2 * reach * keys + (part.clip(-reach, reach - 1) + reach).astype(np.int64)
        kinds, distinct = pd.factorize(keys, sort=True)
        weight, parameter = np.bincount(kinds, self.weight), np.empty(len(distinct), np.int64)
        parameter[kinds] = self.parameter

        def average(values: Floats) -> Floats:
            return np.bincount(kinds, self.weight * values) / np.maximum(weight, 1e-300)

        centre, freedom = average(self.centre), average(self.freedom)
        between = average((self.centre - centre[kinds]) ** 2) / variance_factor(freedom)
        scale = np.sqrt(average(self.scale**2) + between).clip(min=_LEAST_SCALE)
        merged = parameter, weight, centre, scale, freedom
        return Components._make(values[weight > _LEAST_SHARE] for values in merged)


@dataclass(frozen=True, eq=False)
class Mixtures:
    components: Components
    mean: Floats
    sd: Floats

    def signs(self, parameters: Ints) -> tuple[Floats, Floats]:
        """The probabilities of a positive and of a negative value."""
        zero = -self.mean[parameters] / self.sd[parameters]
        above = self._beyond(parameters, zero + _AS_GOOD_AS_ZERO, -1)
        return above, self._beyond(parameters, zero - _AS_GOOD_AS_ZERO, 1)

    def quantiles(self, parameters: Ints, inside: Floats, level: float) -> Floats:
        """Of the distribution that is zero, but for the probability `inside`."""
        above, below = (inside * sign for sign in self.signs(parameters))
        off = np.flatnonzero((level < below) | (1 - level < above))
        side = np.where(level < below[off], 1, -1)
        tail = np.where(side > 0, level, 1 - level) / inside[off]
        chosen, found = parameters[off], side * ndtri(tail)

        def excess(rows: Ints, values: Floats) -> Floats:
            return side[rows] * (self._beyond(chosen[rows], values, side[rows]) - tail[rows])

        for reach in _BRACKETS:
            found = quantiles(excess, 0, found - reach, found + reach, discrete=False)
        values = np.zeros(len(parameters))
        values[off] = self.mean[chosen] + self.sd[chosen] * found
        return values

    def _beyond(self, parameters: Ints, values: Floats, side: Ints | int) -> Floats:
        """The probability below each standardised value or, on the side −1, above it."""
        parts = self.components
        starts, ends = np.searchsorted(parts.parameter, [parameters, parameters + 1])
        rows = np.repeat(np.arange(len(parameters)), ends - starts)
        at = np.arange(len(rows)) + (ends - np.cumsum(ends - starts))[rows]
        t = (values[rows] - parts.centre[at]) / parts.scale[at]
        t *= np.broadcast_to(side, len(values))[rows]
        summed = np.bincount(rows, parts.weight[at] * stdtr(parts.freedom[at], t), len(values))
        return summed / np.bincount(rows, parts.weight[at], len(values))


@dataclass(frozen=True, eq=False)
class Samples:
    """Draws, in which a zero means that the column is out."""

    intercept: Floats | None
    beta: Floats
    """(draw, column)."""
    mean: Floats
    """Where the draws are moved to, as the exact probabilities change a forced column's mean."""

    def signs(self, parameters: Ints) -> tuple[Floats, Floats]:
        above = np.array([np.mean(self._of(parameter) > 0) for parameter in parameters])
        return above, 1 - above

    def quantiles(self, parameters: Ints, inside: Floats, level: float) -> Floats:
        """Of the distribution that is zero, but for the probability `inside`."""
        values = np.zeros(len(parameters))
        for row in np.flatnonzero(inside > min(level, 1 - level) / 2):
            drawn = np.sort(self._of(parameters[row]))
            zeros, negative = round(len(drawn) / inside[row]) - len(drawn), np.sum(drawn < 0)
            ranks = np.arange(len(drawn)) + zeros * (drawn > 0)
            if zeros:
                ranks = np.insert(ranks, negative, [negative, negative + zeros - 1])
                drawn = np.insert(drawn, negative, [0, 0])
            values[row] = np.interp(level * ranks[-1], ranks, drawn)
        return values

    def _of(self, parameter: int) -> Floats:
        drawn = self.beta[:, parameter - 1] if parameter else self.intercept
        assert drawn is not None
        drawn = drawn[drawn != 0]
        return drawn + (self.mean[parameter] - drawn.mean())
