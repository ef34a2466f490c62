"""Matrices of the inner products of a model's columns."""

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, load, splat, total
from gpm.families.laplace.kernels.matrices import TILE, clear, stride_for
from gpm.families.laplace.kernels.records import Products

_CACHED_CELLS = 2**16
"""Rows are taken in runs of so many numbers, which stay in the cache while all pairs meet."""

type Tile = tuple[int, int, int, int]


@inlined
def tile_of(chosen: Ints, first: int, count: int, rows: int) -> Tile:
    """Where four of the chosen columns begin. Past the last one, it is repeated."""
    last = count - 1
    return (
        chosen[np.uint64(first)] * rows,
        chosen[np.uint64(min(first + 1, last))] * rows,
        chosen[np.uint64(min(first + 2, last))] * rows,
        chosen[np.uint64(min(first + 3, last))] * rows,
    )


@hot
def gather(
    products: Products, columns: Ints, first: int, shapes: int, size: int, matrix: Floats
) -> None:
    """Fill the matrix with zeros, and the products of the unknowns from `first` on."""
    stride, chosen, count = stride_for(size), columns[first - shapes :], size - first
    clear(matrix, size)
    block = matrix[first * (stride + 1) :]
    if not len(products.gram):
        add_products(products.root, chosen, count, products.ones, 1.0, block, stride)
        return
    for row in range(count):
        one = np.uint64(chosen[np.uint64(row)])
        for column in range(row, count):
            other = np.uint64(chosen[np.uint64(column)])
            block[np.uint64(row * stride + column)] = products.gram[one, other]


@hot
def add_products(
    columns: Floats,
    chosen: Ints,
    count: int,
    weights: Floats,
    sign: float,
    matrix: Floats,
    stride: int,
) -> None:
    """Add ± X'WX to the upper triangle, a square of sixteen entries at a time."""
    rows = len(weights)
    run = max(_CACHED_CELLS // max(count, 1) & -LANES, 32 * LANES)
    for start in range(0, rows, run):
        span = start, min(start + run, rows)
        for row in range(0, count, TILE):
            down = tile_of(chosen, row, count, rows)
            _add_corner(columns, weights, span, down, sign, matrix[row * (stride + 1) :], stride)
            for column in range(row + TILE, count, TILE):
                across = tile_of(chosen, column, count, rows)
                target = matrix[row * stride + column :]
                _add_square(columns, weights, span, down, across, sign, target, stride)


@inlined
def _add_corner(
    X: Floats,
    weights: Floats,
    span: tuple[int, int],
    tile: Tile,
    sign: float,
    matrix: Floats,
    stride: int,
) -> None:
    """The products among the columns a, b, c and d."""
    aa = ab = ac = ad = bb = bc = bd = cc = cd = dd = splat(0.0)
    for at in range(span[0], span[1], LANES):
        a, b, weight = load(X, tile[0] + at), load(X, tile[1] + at), load(weights, at)
        c, d = load(X, tile[2] + at), load(X, tile[3] + at)
        wa, wb, wc = weight * a, weight * b, weight * c
        aa, ab, ac, ad = aa + wa * a, ab + wa * b, ac + wa * c, ad + wa * d
        bb, bc, bd = bb + wb * b, bc + wb * c, bd + wb * d
        cc, cd, dd = cc + wc * c, cd + wc * d, dd + weight * d * d
    _add_totals(matrix, 0, sign, (aa, ab, ac, ad))
    _add_totals(matrix, stride + 1, sign, (bb, bc, bd))
    _add_totals(matrix, 2 * stride + 2, sign, (cc, cd))
    _add_totals(matrix, 3 * stride + 3, sign, (dd,))


@inlined
def _add_square(
    X: Floats,
    weights: Floats,
    span: tuple[int, int],
    down: Tile,
    across: Tile,
    sign: float,
    matrix: Floats,
    stride: int,
) -> None:
    """The products of the columns a, b, c and d with the columns e, f, g and h."""
    ae = af = ag = ah = be = bf = bg = bh = ce = cf = cg = ch = de = df = dg = dh = splat(0.0)
    for at in range(span[0], span[1], LANES):
        weight = load(weights, at)
        a, b = weight * load(X, down[0] + at), weight * load(X, down[1] + at)
        c, d = weight * load(X, down[2] + at), weight * load(X, down[3] + at)
        e, f = load(X, across[0] + at), load(X, across[1] + at)
        g, h = load(X, across[2] + at), load(X, across[3] + at)
        ae, af, ag, ah = ae + a * e, af + a * f, ag + a * g, ah + a * h
        be, bf, bg, bh = be + b * e, bf + b * f, bg + b * g, bh + b * h
        ce, cf, cg, ch = ce + c * e, cf + c * f, cg + c * g, ch + c * h
        de, df, dg, dh = de + d * e, df + d * f, dg + d * g, dh + d * h
    _add_totals(matrix, 0, sign, (ae, af, ag, ah))
    _add_totals(matrix, stride, sign, (be, bf, bg, bh))
    _add_totals(matrix, 2 * stride, sign, (ce, cf, cg, ch))
    _add_totals(matrix, 3 * stride, sign, (de, df, dg, dh))


@inlined
def _add_totals(matrix: Floats, start: int, sign: float, sums: tuple) -> None:
    for place in range(len(sums)):
        matrix[np.uint64(start + place)] += sign * total(sums[place])
