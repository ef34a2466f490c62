"""The z of every model in a block, which is all subsets of a node's open terms.

Model number i has the terms whose bits are set in i, but for the highest three terms: they are the
lane, and so the lowest bits. The other `n_low` terms number the vector.

The Schur complements of the open columns' Gram matrix are packed triangles of vectors, with the
response first. Leaving the last term out shortens a triangle at no cost, and adding it takes one
elimination for each column.
"""

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, Vector, float_bits, load, splat, store, total
from gpm.enumeration.kernels.nodes import at, column_start
from gpm.enumeration.kernels.records import LANE_TERMS, ZERO

LANE_BITS = (np.arange(LANES) >> np.arange(LANE_TERMS)[:, None] & 1).astype(np.float64).ravel()
"""(term, lane), flat: 1 where the lane has the term."""
_IDENTITY = np.eye(LANES).ravel()


@inlined
def _row(variable: int) -> int:
    return variable * (variable + 1) * (LANES // 2)


@hot
def growth(factor: Floats, rows: int, columns: int, inverse: Floats) -> tuple[float, float]:
    """The trace of the inverse Gram matrix, with the columns scaled to length 1 and without.

    Either bounds the inverse's norm for every subset of the columns.
    """
    width = (columns + LANES - 1) & -LANES
    scaled = unscaled = splat(0.0)
    for first in range(0, columns, LANES):
        squares = inverse_squares = splat(0.0)
        for row in range(min(first + LANES, columns)):
            entries = load(factor, first * rows + row * LANES)
            squares += entries * entries
        for column in range(first, columns):
            start, summed = column_start(rows, column), splat(0.0)
            if column < first + LANES:
                summed = load(_IDENTITY, (column - first) * LANES)
            for row in range(first, column):
                summed -= load(inverse, row * width + first) * at(factor, start + row * LANES)
            summed *= 1 / at(factor, start + column * LANES)
            store(inverse, column * width + first, summed)
            inverse_squares += summed * summed
        scaled += squares * inverse_squares
        unscaled += inverse_squares
    return total(scaled), total(unscaled)


@hot
def form_gram(
    factor: Floats, response: Floats, z: float, rows: int, columns: int, gram: Floats, root: int
) -> None:
    """Write the Gram matrix of the response and the columns into every lane of a triangle."""
    store(gram, root, splat(z))
    for column in range(columns):
        start, target, product = column_start(rows, column), root + _row(column + 1), 0.0
        for row in range(column + 1):
            product += at(factor, start + row * LANES) * at(response, row)
        store(gram, target, splat(product))
        for first in range(0, column + 1, LANES):
            summed, count = splat(0.0), min(LANES, column + 1 - first)
            for row in range(first + count):
                summed += load(factor, first * rows + row * LANES) * at(factor, start + row * LANES)
            spot = target + (first + 1) * LANES
            store(gram, spot, summed)
            for other in range(count - 1, -1, -1):
                store(gram, spot + other * LANES, splat(at(gram, spot + other)))


@inlined
def _add_term(gram: Floats, source: int, target: int, first: int, end: int, lanes: Vector) -> None:
    """Eliminate the columns from `first` up to `end`, in the lanes that hold 1."""
    while end - first > 1:
        _eliminate_two(gram, source, target, end, lanes)
        source, end = target, end - 2
    if end > first:
        pivots, entry = source + _row(end), 0
        inverse = lanes / load(gram, pivots + end * LANES)
        for i in range(0, end * LANES, LANES):
            multiple = load(gram, pivots + i) * inverse
            for j in range(0, i + LANES, LANES):
                reduced = load(gram, source + entry) - multiple * load(gram, pivots + j)
                store(gram, target + entry, reduced)
                entry += LANES


@inlined
def _eliminate_two(gram: Floats, source: int, target: int, last: int, lanes: Vector) -> None:
    """Two columns in one pass, which halves the stores. The start of `gram` holds the second."""
    upper, lower, corner = source + _row(last), source + _row(last - 1), (last - 1) * LANES
    inverse = lanes / load(gram, upper + last * LANES)
    multiple = load(gram, upper + corner) * inverse
    for j in range(0, last * LANES, LANES):
        store(gram, j, load(gram, lower + j) - multiple * load(gram, upper + j))
    second, entry = lanes / load(gram, corner), 0
    for i in range(0, corner, LANES):
        a, b = load(gram, upper + i) * inverse, load(gram, i) * second
        for j in range(0, i + LANES, LANES):
            reduced = load(gram, source + entry) - a * load(gram, upper + j) - b * load(gram, j)
            store(gram, target + entry, reduced)
            entry += LANES


@inlined
def _two_terms(
    z: Floats, spot: int, yy: Vector, ay: Vector, aa: Vector, by: Vector, ba: Vector, bb: Vector
) -> None:
    inverse = 1.0 / bb
    on_y, on_a = by * inverse, ba * inverse
    store(z, spot, yy)
    store(z, spot + LANES, yy - ay * ay / aa)
    yy, ay, aa = yy - on_y * by, ay - on_a * by, aa - on_a * ba
    store(z, spot + 2 * LANES, yy)
    store(z, spot + 3 * LANES, yy - ay * ay / aa)


@inlined
def _three_terms(gram: Floats, source: int, z: Floats, spot: int) -> None:
    """The eight subsets of the single columns a, b and c, from their products with y."""
    a, b, c = source + _row(ZERO + 1), source + _row(ZERO + 2), source + _row(ZERO + 3)
    yy, ay, aa = load(gram, source), load(gram, a), load(gram, a + LANES)
    by, ba, bb = load(gram, b), load(gram, b + LANES), load(gram, b + 2 * LANES)
    cy, ca, cb = load(gram, c), load(gram, c + LANES), load(gram, c + 2 * LANES)
    inverse = 1.0 / load(gram, c + 3 * LANES)
    _two_terms(z, spot, yy, ay, aa, by, ba, bb)
    on_y, on_a, on_b = cy * inverse, ca * inverse, cb * inverse
    yy, ay, aa = yy - on_y * cy, ay - on_a * cy, aa - on_a * ca
    _two_terms(z, spot + 4 * LANES, yy, ay, aa, by - on_b * cy, ba - on_b * ca, bb - on_b * cb)


@hot
def fit_subsets(gram: Floats, slots: Ints, starts: Ints, n_open: int, z: Floats) -> None:
    """Fill `z`. The triangle at slots[t] is for the model whose lowest term is t."""
    n_low = n_open - LANE_TERMS
    for term in range(n_open - 1, n_low - 1, -1):
        lanes = load(LANE_BITS, (term - n_low) * LANES)
        _add_term(gram, slots[n_low], slots[n_low], starts[term], starts[term + 1], lanes)
    unrolled = 3 if starts[3] == 3 else 0
    for vector in range(0, 1 << n_low, 1 << unrolled):
        term, marked = _lowest_bit(vector | 1 << n_low), vector | 1 << n_low
        target = at(slots, term)
        if vector:
            source = at(slots, _lowest_bit(marked & (marked - 1)))
            _add_term(gram, source, target, at(starts, term), at(starts, term + 1), splat(1.0))
        if unrolled:
            _three_terms(gram, target, z, vector * LANES)
        else:
            store(z, vector * LANES, load(gram, target))


@inlined
def _lowest_bit(number: int) -> int:
    return (float_bits(float(number & -number)) >> 52) - 1023
