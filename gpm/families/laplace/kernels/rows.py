"""The passes over the rows: from the unknowns to the log likelihood and its derivatives in them."""

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, load, splat, store, total
from gpm.families.laplace.kernels.cox import fill_risk_means
from gpm.families.laplace.kernels.likelihoods import differentiate
from gpm.families.laplace.kernels.matrices import TILE, clear, stride_for
from gpm.families.laplace.kernels.products import add_products, tile_of
from gpm.families.laplace.kernels.records import COX, Bench, Regression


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
    add_products(columns, bench.columns, count, out.curvatures, 1.0, block, stride)
    if response.likelihood == COX:
        deaths, means = response.deaths, bench.risk_means
        fill_risk_means(deaths, out, columns, bench.columns, count, bench.running, means)
        add_products(means, bench.numbers, count, deaths.weights, -1.0, block, stride)
    for shape in range(shapes):
        row = bench.curvature[shape * stride :]
        for other in range(shape, shapes):
            row[other] = out.shape_curvatures[shape, other]
        _along(columns, bench.columns, count, out.crossed[shape], row[shapes:])


@inlined
def _predict(
    columns: Floats, chosen: Ints, count: int, coefficients: Floats, offset: Floats, bench: Bench
) -> None:
    rows, source = len(offset), offset
    for first in range(0, count, TILE):
        i, j, k, m = tile_of(chosen, first, count, rows)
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
        i, j, k, m = tile_of(chosen, first, count, len(values))
        a = b = c = d = splat(0.0)
        for at in range(0, len(values), LANES):
            value = load(values, at)
            a, b = a + value * load(columns, i + at), b + value * load(columns, j + at)
            c, d = c + value * load(columns, k + at), d + value * load(columns, m + at)
        products[first], products[first + 1] = total(a), total(b)
        products[first + 2], products[first + 3] = total(c), total(d)
