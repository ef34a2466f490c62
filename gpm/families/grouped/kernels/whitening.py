"""Least squares for one model at eight variance ratios at once."""

from gpm.basics.arrays import Ints
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, Vector, dot, if_less, load, splat, store
from gpm.families.grouped.kernels.records import Grouped

_LOST = 1e-14
"""A column of which less than this share is left is rounding error at that λ, and is skipped."""


@inlined
def start_of(row: int) -> int:
    """Where a row of a packed triangle begins."""
    return row * (row + 1) // 2


@hot
def gather(scorer: Grouped, terms: Ints, count: int) -> int:
    """Fetch a model's inner products, if there is room. Count its rows, the response included."""
    vectors, rows = scorer.vectors, scorer.scratch.rows
    size = vectors.starts[0]
    for term in terms[:count]:
        for row in range(vectors.starts[term], vectors.starts[term + 1]):
            rows[min(size, len(rows) - 1)] = row
            size += 1
    if size < len(rows):
        rows[size] = len(vectors.within) - 1
        for a in range(size + 1):
            for b in range(a + 1):
                _fetch(scorer, rows[a], rows[b], start_of(a) + b)
    return size + 1


@inlined
def _fetch(scorer: Grouped, one: int, other: int, pair: int) -> None:
    vectors, classes, products = scorer.vectors, scorer.classes, scorer.scratch.products
    if len(vectors.products):
        for part in range(products.shape[1]):
            products[pair, part] = vectors.products[one, other, part]
        return
    products[pair, 0] = dot(vectors.within, one, other, vectors.within.shape[1])
    for r in range(len(classes.inverse_sizes)):
        product = 0.0
        for i in range(classes.starts[r], classes.starts[r + 1]):
            group = classes.members[i]
            product += classes.shares[i] * vectors.means[one, group] * vectors.means[other, group]
        products[pair, 1 + r] = product


@hot
def factorise(scorer: Grouped, size: int) -> Vector:
    """LDL' of the gathered model at the ratios in `lanes`. Return the response's sum of squares."""
    scratch, inverse_sizes = scorer.scratch, scorer.classes.inverse_sizes
    lower, scaled, products = scratch.lower, scratch.scaled, scratch.products
    ratios, whole = load(scratch.lanes, 0), splat(0.0)
    for r in range(len(inverse_sizes)):
        store(scratch.precisions, r * LANES, 1.0 / (ratios + inverse_sizes[r]))
    for pair in range(start_of(size)):
        whole = splat(products[pair, 0])
        for r in range(len(inverse_sizes)):
            whole += products[pair, 1 + r] * load(scratch.precisions, r * LANES)
        store(lower, pair * LANES, whole)
    for a in range(size):
        own = start_of(a) * LANES
        for b in range(a + 1):
            other, left = start_of(b) * LANES, load(lower, own + b * LANES)
            for i in range(0, b * LANES, LANES):
                left -= load(scaled, i) * load(lower, other + i)
            store(scaled, b * LANES, left)
            diagonal = load(lower, other + b * LANES)
            if b < a:
                store(lower, own + b * LANES, left * diagonal)
            else:
                store(lower, own + b * LANES, if_less(_LOST * diagonal, left, 1.0 / left, 0.0))
    return whole
