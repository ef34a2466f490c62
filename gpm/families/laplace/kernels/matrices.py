"""Small symmetric matrices: the upper triangle of a flat array, whose rows are `stride` apart."""

import math

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, load, splat, store

TILE = 4
"""Products of columns are formed in squares of this side, which overhang the matrix."""


@inlined
def stride_for(size: int) -> int:
    return (size + TILE + LANES - 2) & -LANES


@inlined
def clear(matrix: Floats, size: int) -> None:
    for at in range(0, (size + TILE - 1) * stride_for(size), LANES):
        store(matrix, at, splat(0.0))


@hot
def cholesky(matrix: Floats, first: int, size: int) -> bool:
    """Overwrite the block from `first` on with U, where U'U is that block. False if it has none.

    The diagonal is stored as its reciprocal.
    """
    stride, end = stride_for(size), (size + LANES - 1) & -LANES
    for pivot in range(first, size):
        start = pivot * stride
        square = matrix[np.uint64(start + pivot)]
        if not 0 < square < math.inf:
            return False
        inverse = 1 / square
        for row in range(pivot + 1, size):
            share = matrix[np.uint64(start + row)] * inverse
            for column in range(row & -LANES, end, LANES):
                at = row * stride + column
                store(matrix, at, load(matrix, at) - share * load(matrix, start + column))
        root = math.sqrt(inverse)
        for column in range(pivot & -LANES, end, LANES):
            store(matrix, start + column, load(matrix, start + column) * root)
        matrix[np.uint64(start + pivot)] = root
    return True


@hot
def log_determinant(factor: Floats, first: int, end: int, size: int) -> float:
    """What the pivots from `first` up to `end` add to that of the matrix."""
    stride, summed, product = stride_for(size), 0.0, 1.0
    for pivot in range(first, end):
        product *= factor[np.uint64(pivot * (stride + 1))]
        if not 1e-100 < product < 1e100:
            summed, product = summed + math.log(product), 1.0
    return -2 * (summed + math.log(product))


@hot
def largest_inflation(factor: Floats, first: int, size: int, scratch: Floats) -> float:
    """The largest diagonal entry of the inverse of the block from `first` on."""
    stride, worst = stride_for(size), 0.0
    for column in range(first, size):
        squares = 0.0
        for row in range(column, size):
            entry = 1.0 if row == column else 0.0
            for above in range(column, row):
                entry -= factor[above * stride + row] * scratch[above]
            scratch[row] = entry * factor[row * stride + row]
            squares += scratch[row] * scratch[row]
        worst = max(worst, squares)
    return worst


@hot
def solve_lower(factor: Floats, size: int, vector: Floats) -> float:
    """Overwrite the vector v with the solution of U'x = v, and return x'x."""
    stride, squares = stride_for(size), 0.0
    for row in range(size):
        entry = vector[np.uint64(row)]
        for above in range(row):
            entry -= factor[np.uint64(above * stride + row)] * vector[np.uint64(above)]
        entry *= factor[np.uint64(row * stride + row)]
        vector[np.uint64(row)] = entry
        squares += entry * entry
    return squares


@hot
def solve_upper(factor: Floats, size: int, vector: Floats) -> None:
    """Overwrite the vector v with the solution of Ux = v."""
    stride = stride_for(size)
    for row in range(size - 1, -1, -1):
        entry = vector[np.uint64(row)]
        for later in range(size - 1, row, -1):
            entry -= factor[np.uint64(row * stride + later)] * vector[np.uint64(later)]
        vector[np.uint64(row)] = entry * factor[np.uint64(row * stride + row)]


@hot
def multiply(matrix: Floats, first: int, size: int, vector: Floats, product: Floats) -> float:
    """Fill `product` with Mv, for an M that is zero before `first`, and return v'Mv."""
    stride, form = stride_for(size), 0.0
    for row in range(size):
        product[np.uint64(row)] = 0.0
    for row in range(first, size):
        own = vector[np.uint64(row)]
        summed = product[np.uint64(row)] + matrix[np.uint64(row * stride + row)] * own
        for column in range(row + 1, size):
            entry = matrix[np.uint64(row * stride + column)]
            summed += entry * vector[np.uint64(column)]
            product[np.uint64(column)] += entry * own
        product[np.uint64(row)] = summed
        form += summed * own
    return form
