"""Updates of the least-squares fit as columns enter and leave, in O(k × window) each.

Entering is a Gram-Schmidt step and leaving a Householder reflection. With the signs as stored,
flipping any column changes z by −along²/left, whether it is in the model or not.
"""

import math

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.jit import apart, inlined
from gpm.compiled.simd import LANES, if_less, load, smallest, splat, store
from gpm.sampling.kernels.records import BLOCK, LeastSquares


@inlined
def padded(count: int, unit: int) -> int:
    return (count + unit - 1) // unit * unit


@apart
def inflation_with(fit: LeastSquares, column: int) -> float:
    """The largest variance inflation factor that the model would have with this column."""
    basis, at, offset = fit.basis, np.uint64(column), fit.state.offset
    if fit.left[at] <= 0:
        return np.inf
    least = splat(-1 / fit.left[at])
    for start in range(offset, offset + fit.state.columns, LANES):
        slopes = splat(0.0)
        for row in range(fit.state.columns):
            slopes += basis[np.uint64(row), at] * load(basis, row * basis.shape[1] + start)
        negated = load(fit.left, start) - slopes * slopes / fit.left[at]
        least = if_less(negated, least, negated, least)
    return -smallest(least)


@inlined
def suspect_below(fit: LeastSquares, dependent: float) -> float:
    """A column with more `left` than this keeps every inflation factor under 1/dependent."""
    return 2 * dependent * fit.state.inflation


@inlined
def add_column(fit: LeastSquares, gram: Floats, column: int) -> None:
    basis, width = fit.basis, fit.basis.shape[1]
    k, offset, at = fit.state.columns, fit.state.offset, np.uint64(column)
    scale = 1 / math.sqrt(max(fit.left[at], 1e-15))
    step = fit.along[at] * scale
    for start in range(0, padded(offset + k + 1, BLOCK), BLOCK):
        first = load(gram, column * gram.shape[1] + start) if start < offset else splat(0.0)
        after = start + LANES
        second = load(gram, column * gram.shape[1] + after) if after < offset else splat(0.0)
        for row in range(k):
            weight = splat(basis[np.uint64(row), at])
            first -= weight * load(basis, row * width + start)
            second -= weight * load(basis, row * width + after)
        for place, new in ((start, first * scale), (after, second * scale)):
            store(basis, k * width + place, new)
            store(fit.left, place, load(fit.left, place) - new * new)
            store(fit.along, place, load(fit.along, place) - new * step)
    least = splat(-scale * scale)
    for start in range(offset, offset + k, LANES):
        negated = load(fit.left, start)
        least = if_less(negated, least, negated, least)
    fit.state.inflation = -smallest(least)
    slot = np.uint64(offset + k)
    basis[np.uint64(k), slot], fit.left[slot], fit.along[slot] = (
        scale,
        -scale * scale,
        -scale * step,
    )
    fit.entry[at], fit.slots[np.uint64(k)] = offset + k, column
    fit.state.columns = k + 1
    fit.state.z -= step * step


@inlined
def remove_column(fit: LeastSquares, column: int) -> None:
    """Turn the basis until only its last vector involves the column, and drop that vector."""
    basis, pivot, width = fit.basis, fit.pivot, fit.basis.shape[1]
    last, offset, at = (
        fit.state.columns - 1,
        fit.state.offset,
        np.uint64(fit.entry[np.uint64(column)]),
    )
    top, square = 0, 0.0
    while top < last and basis[np.uint64(top), at] == 0:  # Older vectors need not turn.
        top += 1
    for row in range(top, last + 1):
        pivot[np.uint64(row)] = basis[np.uint64(row), at]
        square += pivot[np.uint64(row)] * pivot[np.uint64(row)]
    length, tip = math.sqrt(square), pivot[np.uint64(last)]
    scale, sign, turn = 1 / length, math.copysign(1.0, tip), 1 / (length + abs(tip))
    step = -fit.along[at] * scale
    for start in range(0, padded(offset + last + 1, BLOCK), BLOCK):
        after = start + LANES
        last_first, last_second = (
            load(basis, last * width + start),
            load(basis, last * width + after),
        )
        first, second = last_first * tip, last_second * tip
        for row in range(top, last):
            weight = splat(pivot[np.uint64(row)])
            first += weight * load(basis, row * width + start)
            second += weight * load(basis, row * width + after)
        first, second = first * scale, second * scale
        for place, dropped in ((start, first), (after, second)):
            store(fit.left, place, load(fit.left, place) + dropped * dropped)
            store(fit.along, place, load(fit.along, place) + dropped * step)
        first, second = (first + last_first * sign) * turn, (second + last_second * sign) * turn
        for row in range(top, last):
            weight, place = splat(pivot[np.uint64(row)]), row * width + start
            store(basis, place, load(basis, place) - weight * first)
            store(basis, place + LANES, load(basis, place + LANES) - weight * second)
    _close_slot(fit, at, last)
    fit.entry[np.uint64(column)] = column
    fit.state.columns = last
    fit.state.z += step * step


@inlined
def _close_slot(fit: LeastSquares, at: np.uint64, last: int) -> None:
    """Move the last slot into the freed one. Unused slots hold zeros."""
    end, moved = np.uint64(fit.state.offset + last), fit.slots[np.uint64(last)]
    for row in range(last):
        fit.basis[np.uint64(row), at] = fit.basis[np.uint64(row), end]
        fit.basis[np.uint64(row), end] = 0.0
    fit.left[at], fit.along[at] = fit.left[end], fit.along[end]
    fit.left[end] = fit.along[end] = 0.0
    fit.slots[at - np.uint64(fit.state.offset)] = moved
    fit.entry[np.uint64(moved)] = at


@apart
def z_after_block(
    fit: LeastSquares, gram: Floats, block: Floats, columns: Ints, dependent: float
) -> float:
    """z − along' S⁻¹ along for flips of columns, where S extends `left`; inf if S is singular.

    Columns that leave must come before those that enter.
    """
    width, z, entries = len(columns), fit.state.z, block[-1]
    for a in range(padded(width, LANES)):
        entries[a] = 0.0
    for a in range(width):
        for b in range(a // LANES * LANES, padded(width + 1, LANES)):
            block[a, b] = 0.0
        block[a, width] = fit.along[fit.entry[columns[a]]]
        outside = fit.entry[columns[a]] == columns[a]
        for b in range(a, width):
            block[a, b] = gram[columns[a], columns[b]] if outside else 0.0
    for row in range(fit.state.columns):
        for a in range(width):
            entries[a] = fit.basis[np.uint64(row), np.uint64(fit.entry[np.uint64(columns[a])])]
        for a in range(width):
            entry = splat(entries[a])
            for b in range(a // LANES * LANES, width, LANES):
                at = a * block.shape[1] + b
                store(block, at, load(block, at) - entry * load(entries, b))
    for a in range(width):
        if abs(block[a, a]) <= dependent:
            return np.inf
        z -= block[a, width] * block[a, width] / block[a, a]
        for b in range(a + 1, width):
            ratio = block[a, b] / block[a, a]
            for c in range(b // LANES * LANES, width + 1, LANES):
                at = b * block.shape[1] + c
                store(block, at, load(block, at) - ratio * load(block, a * block.shape[1] + c))
    return z
