"""Polynomials for the log Bayes factor over the range of z in one block.

Reading the table costs a gather for each coefficient. The models of a block have similar z, so one
polynomial for each k serves them all. A curve holds eight of them, for the k of eight lanes.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.compiled.jit import hot, inlined
from gpm.compiled.lookup import Table, log_bayes_factor
from gpm.compiled.simd import LANES, bits_float, float_bits, larger, largest, load, splat, store
from gpm.compiled.streams import uniform_at
from gpm.enumeration.kernels.nodes import at
from gpm.enumeration.kernels.records import LANE_TERMS, ZERO, Tree

NODES = 24
"""Of interpolation. Past this degree, reading the table is as quick."""
CURVE = (NODES + 2) * LANES
"""The floats in a curve: the scale and the offset that map z onto [−1, 1], then the powers."""
CURVES = 4096
NO_FIT = NODES
"""The degree of a curve that missed the tolerance."""

_SPARE = 3
"""So many coefficients at least must be negligible."""
_STEP = 50
"""Ranges are rounded outwards to quarters of the table's octaves, so that blocks share curves."""
_POINTS = chebyshev.chebpts1(NODES)
_TO_CHEBYSHEV = np.ascontiguousarray(np.linalg.inv(chebyshev.chebvander(_POINTS, NODES - 1)))
_TO_POWERS = np.array(
    [np.pad(chebyshev.cheb2poly([0] * j + [1]), (0, NODES - 1 - j)) for j in range(NODES)]
)


class Curves(NamedTuple):
    """A cache. A curve's values depend on its tag alone."""

    coefficients: Floats
    tags: Ints
    degrees: Ints
    values: Floats
    """Scratch memory for two vectors at each node."""
    lane_columns: Ints
    starts: Ints
    """The current block's curves, by the number of columns that its low terms add."""


@inlined
def tabulated(possible: Flags, k: int) -> int:
    """k, or 0 if the table lacks it. Then the model is over the size limit, and has no weight."""
    return k if k < len(possible) and at(possible, k) else 0


@inlined
def step_of(table: Table, z: float) -> int:
    """The step of the grid that holds z."""
    z = min(z, 1.0)
    return (float_bits(z / (1.0 - z + table.gap)) - 1) >> _STEP


@inlined
def _z_of(table: Table, step: int) -> float:
    t = bits_float(step << _STEP)
    return t * (1 + table.gap) / (1 + t)


@inlined
def find_curves(
    tree: Tree, table: Table, n_open: int, k: int, steps: tuple[int, int], curves: Curves
) -> int:
    """Point `curves.starts` at curves for the range of z, and return their highest degree."""
    n_low, starts, lane_columns = n_open - LANE_TERMS, tree.starts, curves.lane_columns
    for bit in range(LANE_TERMS):
        for lane in range(1 << bit):
            width = starts[n_low + bit + 1] - starts[n_low + bit]
            lane_columns[(1 << bit) + lane] = lane_columns[lane] + width
    low_step, high_step = steps
    shape = (low_step << 20 | high_step << 6 | n_open) << 24  # A tag adds k to this.
    first, degree = int(uniform_at(np.uint64(shape), ZERO) * CURVES) + k, 0
    for added in range(starts[n_low] + 1):
        slot = (first + added) % CURVES
        if curves.tags[slot] != shape + k + added:
            curves.tags[slot] = shape + k + added
            _fit_curve(tree, table, k + added, steps, curves, slot)
        curves.starts[added], degree = slot * CURVE, max(degree, curves.degrees[slot])
        if degree == NO_FIT:
            break
    return degree


@hot
def _fit_curve(
    tree: Tree, table: Table, k: int, steps: tuple[int, int], curves: Curves, slot: int
) -> None:
    """Interpolate the table at Chebyshev points, and keep the least degree within the tolerance."""
    start, values, coefficients = slot * CURVE, curves.values, curves.coefficients
    low_step, high_step = steps
    for lane in range(LANES):
        columns = tabulated(tree.possible, k + curves.lane_columns[lane])
        high = min(_z_of(table, high_step + 1), 1 / table.stretch[columns])
        low = min(_z_of(table, low_step), high * (1 - table.gap / 64))  # never an empty range
        coefficients[start + lane] = 2 / (high - low)
        coefficients[start + LANES + lane] = (high + low) / (low - high)
        for node in range(NODES):
            z = (high + low + (high - low) * _POINTS[node]) / 2
            values[node * LANES + lane] = log_bayes_factor(table, columns, z)
    level, dropped, degree = load(values, 0), splat(0.0), 0
    for order in range(NODES - 1, -1, -1):
        summed = splat(0.0)
        for node in range(NODES):
            weight = at(_TO_CHEBYSHEV[order], node)
            summed += (load(values, node * LANES) - level) * weight
        store(values, (NODES + order) * LANES, summed)
        dropped += larger(summed, 0.0 - summed)
        if degree == 0 and largest(dropped) > tree.tolerance:
            degree = order
    for power in range(NODES):
        summed = level if power == 0 else splat(0.0)
        for order in range(power, degree + 1, 2):
            summed += load(values, (NODES + order) * LANES) * _TO_POWERS[order, power]
        store(coefficients, start + (2 + power) * LANES, summed)
    curves.degrees[slot] = degree if degree < NODES - _SPARE else NO_FIT
