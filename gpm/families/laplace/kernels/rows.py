"""The passes over the rows: from the unknowns to the log likelihood and its derivatives in them."""

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, load, splat, store, total
from gpm.families.laplace.kernels.cox import fill_risk_means
from gpm.families.laplace.kernels.likelihoods import differentiate
from gpm.families.laplace.kernels.matrices import TILE, clear, stride_for, tile_of
from gpm.families.laplace.kernels.records import COX, Bench, Regression

_CACHED_CELLS = 2**16
"""Rows are taken in runs of so many numbers, which stay in the cache while all pairs meet."""


@hot
def evaluate(regression: Regression, bench: Bench, size: int, cautious: bool) -> float:
    """The log likelihood at `bench.point`. This fills `bench.gradient`."""
    shapes, columns, out = regression.response.shapes, regression.columns, bench.derivatives
    _predict(columns, bench.columns, size - shapes, bench.point[shapes:], regression.offset, bench)
    value = differentiate(regression.response, bench, cautious)
    _along(columns, bench.columns, size - shapes, out.slopes, bench.gradient[shapes:])
    for shape in range(shapes):
        bench.gradient[shape] = out.shape_slopes[shape]
    return value


@hot
def curve(regression: Regression, bench: Bench, size: int) -> None:
    """Fill `bench.curvature` at the point that was evaluated last."""
    response, columns, out = regression.response, regression.columns, bench.derivatives
    shapes, stride = response.shapes, stride_for(size)
    count, block = size - shapes, bench.curvature[shapes * (stride + 1) :]
    clear(bench.curvature, size)
    _add_products(columns, bench.columns, count, out.curvatures, 1.0, block, stride)
    if response.likelihood == COX:
        deaths, means = response.deaths, bench.risk_means
        fill_risk_means(deaths, out, columns, bench.columns, count, bench.running, means)
        _add_products(means, bench.numbers, count, deaths.weights, -1.0, block, stride)
    for shape in range(shapes):
        row = bench.curvature[shape * stride :]
        for other in range(shape, shapes):
            row[other] = out.shape_curvatures[shape, other]
        _along(columns, bench.columns, count, out.crossed[shape], row[shapes:])


@inlined
def _tile(chosen: Ints, first: int, count: int, rows: int) -> tuple[int, int, int, int]:
    """Where four columns begin."""
    i, j, k, m = tile_of(chosen, first, count)
    return i * rows, j * rows, k * rows, m * rows


@inlined
def _predict(
    columns: Floats, chosen: Ints, count: int, coefficients: Floats, offset: Floats, bench: Bench
) -> None:
    rows, source = len(offset), offset
    for first in range(0, count, TILE):
        i, j, k, m = _tile(chosen, first, count, rows)
        a = coefficients[first]
        b = coefficients[first + 1] if first + 1 < count else 0.0
        c = coefficients[first + 2] if first + 2 < count else 0.0
        d = coefficients[first + 3] if first + 3 < count else 0.0
        for at in range(0, rows, LANES):
            summed = load(source, at) + a * load(columns, i + at) + b * load(columns, j + at)
            summed = summed + c * load(columns, k + at) + d * load(columns, m + at)
            store(bench.predictor, at, summed)
        source = bench.predictor
    for at in range(0, 0 if count else rows, LANES):
        store(bench.predictor, at, load(offset, at))


@hot
def _along(columns: Floats, chosen: Ints, count: int, values: Floats, products: Floats) -> None:
    """The inner product of each chosen column with `values`. It writes a whole last tile."""
    for first in range(0, count, TILE):
        i, j, k, m = _tile(chosen, first, count, len(values))
        a = b = c = d = splat(0.0)
        for at in range(0, len(values), LANES):
            value = load(values, at)
            a, b = a + value * load(columns, i + at), b + value * load(columns, j + at)
            c, d = c + value * load(columns, k + at), d + value * load(columns, m + at)
        products[first], products[first + 1] = total(a), total(b)
        products[first + 2], products[first + 3] = total(c), total(d)


@hot
def _add_products(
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
            down = _tile(chosen, row, count, rows)
            _add_corner(columns, weights, span, down, sign, matrix[row * (stride + 1) :], stride)
            for column in range(row + TILE, count, TILE):
                across, target = _tile(chosen, column, count, rows), matrix[row * stride + column :]
                _add_square(columns, weights, span, down, across, sign, target, stride)


type Tile = tuple[int, int, int, int]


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
