"""Coordinate descent for the lasso, whose path shows the search for modes where to look."""

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.jit import entry
from gpm.compiled.simd import LANES, load, splat, total


@entry
def descend(
    columns: Floats, some: Ints, slopes: Floats, residual: Floats, penalty: float, passes: int
) -> None:
    """Lower ½|residual|² + penalty Σ|slopes|, over `some` of the columns, each of length one."""
    length = len(residual)
    whole = length // LANES * LANES
    for _ in range(passes):
        for column in some:
            sums = splat(0.0)
            for at in range(0, whole, LANES):
                sums += load(columns, column * length + at) * load(residual, at)
            free = slopes[column] + total(sums)
            for at in range(whole, length):
                free += columns[column, at] * residual[at]
            change = free - min(max(free, -penalty), penalty) - slopes[column]
            if change != 0:
                slopes[column] += change
                for at in range(length):
                    residual[np.uint64(at)] -= change * columns[np.uint64(column), np.uint64(at)]
