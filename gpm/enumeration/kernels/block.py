"""Scoring all subsets of a node's open terms, eight models at a time."""

import math
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.elementary import exp
from gpm.compiled.heredity import has_parents
from gpm.compiled.jit import hot, inlined
from gpm.compiled.lookup import Table, log_bayes_factor
from gpm.compiled.simd import LANES, Vector, if_less, larger, largest, load, splat, store, total
from gpm.compiled.streams import scramble, uniform_at
from gpm.enumeration.kernels.inflation import safe_share
from gpm.enumeration.kernels.masses import add_decided, unit_of
from gpm.enumeration.kernels.nodes import at, fullest_z, node_at, room_of
from gpm.enumeration.kernels.polynomials import (
    CURVE,
    CURVES,
    NO_FIT,
    Curves,
    fit_curve,
    step_of,
    tabulated,
)
from gpm.enumeration.kernels.records import LANE_TERMS, MODELS, WORK, ZERO, Lists, Path, Sums, Tree
from gpm.enumeration.kernels.shortlist import admit, bar, wait
from gpm.enumeration.kernels.subsets import LANE_BITS, fit_subsets, form_gram, growth

GROUP = 4 * LANES
"""The models that differ only in the lane and in the two lowest terms."""
_LANE_SIZES = LANE_BITS.reshape(LANE_TERMS, LANES).sum(axis=0).astype(np.int64)
_WORST_GROWTH = 1e10


class BlockSpace(NamedTuple):
    """The layout of a block, and scratch memory."""

    vector_columns: Ints
    vector_sizes: Ints
    vector_odds: Floats
    lane_columns: Ints
    slots: Ints
    gram: Floats
    scores: Floats
    """First each model's z, and then its score."""
    priors: Floats
    """A vector for each of `vector_sizes`."""
    curve_starts: Ints
    """For each of `vector_columns`."""
    sizes: Floats
    """A vector of masses for each of `vector_sizes`."""
    pyramid: Floats
    """Vectors of masses: i is the sum of 2i and 2i + 1, and the last half are the groups."""
    sides: Floats
    """(term, 2): the mass without and with it."""


@inlined
def is_accurate(tree: Tree, path: Path, depth: int, scratch: Floats) -> bool:
    """Whether no model of the block is singular, and a Gram matrix gets each z right.

    The error in a model's z is about ε (z₀ + |β|²), for open columns of length 1.
    """
    factor, _, rows, height, z = node_at(tree, path, depth)
    columns, lowest = tree.starts[path.open[depth]], fullest_z(tree, path, depth)
    if columns > height or lowest < tree.lowest_z:
        return False
    scaled, unscaled = growth(factor, rows, columns, scratch)
    # The open columns multiply the inflation factors by at most 1 + columns × unscaled.
    steady = scaled < _WORST_GROWTH and columns * unscaled * safe_share(tree, path, depth) < 1
    return steady and z + scaled * (z - lowest) < tree.amplification * lowest


@hot
def score_block(
    tree: Tree, table: Table, path: Path, depth: int, space: BlockSpace, curves: Curves, sums: Sums
) -> float:
    """Fill `space.scores`, and return the highest."""
    factor, response, rows, _, z = node_at(tree, path, depth)
    r, k = path.open[depth], path.columns[depth]
    form_gram(factor, response, z, rows, tree.starts[r], space.gram, space.slots[r - LANE_TERMS])
    fit_subsets(space.gram, space.slots, tree.starts, r, space.scores)
    sums.scalars[MODELS] += _lay_out_prior(tree, path, depth, space)
    steps = step_of(table, fullest_z(tree, path, depth)), step_of(table, z)
    degree = _find_curves(tree, table, r, k, steps, space, curves)
    width = tree.starts[3] / 3
    sums.scalars[WORK] += 600 + (1 << r) * (1.3 + 0.5 * width**3 + 5 * (degree == NO_FIT))
    if degree == NO_FIT:
        return _score_by_table(tree, table, r, k, space)
    return _score_by_curves(curves.coefficients, degree, r, space)


@inlined
def _lay_out_prior(tree: Tree, path: Path, depth: int, space: BlockSpace) -> float:
    """Split each model's log prior into two parts, and return the number of allowed models."""
    r, room, odds, priors = path.open[depth], room_of(tree, depth), space.vector_odds, space.priors
    bits, lane_odds, free = r - LANE_TERMS, splat(path.log_odds[depth]), 0
    odds[0] = 0.0
    for term in range(r):
        allowed = has_parents(tree.heredity, path.chosen, term)
        own = tree.log_odds[term] if allowed else -np.inf
        free += allowed
        if term >= bits:
            lane_odds += if_less(0.0, load(LANE_BITS, (term - bits) * LANES), own, 0.0)
        else:
            for i in range(0, 1 << term, LANES):
                store(odds, (1 << term) + i, load(odds, i) + own)
    for size in range(bits + 1):
        for lane in range(LANES):
            added = size + _LANE_SIZES[lane]
            weight = at(tree.log_size_weights, depth + added) if added <= room else -np.inf
            priors[np.uint64(size * LANES + lane)] = weight
    for size in range(bits + 1):
        store(priors, size * LANES, load(priors, size * LANES) + lane_odds)
    count, ways = 0.0, 1.0
    for added in range(min(free, room) + 1):
        count += ways * (tree.log_size_weights[depth + added] > -np.inf)
        ways = ways * (free - added) / (added + 1)
    return count


@inlined
def _find_curves(
    tree: Tree,
    table: Table,
    r: int,
    k: int,
    steps: tuple[int, int],
    space: BlockSpace,
    curves: Curves,
) -> int:
    """Point `curve_starts` at curves for the range of z, and return their highest degree."""
    bits, starts, lane_columns = r - LANE_TERMS, tree.starts, space.lane_columns
    lane_columns[0] = 0
    for bit in range(LANE_TERMS):
        for lane in range(1 << bit):
            width = starts[bits + bit + 1] - starts[bits + bit]
            lane_columns[(1 << bit) + lane] = lane_columns[lane] + width
    shape = (steps[0] << 20 | steps[1] << 6 | r) << 24
    first, degree = int(uniform_at(np.uint64(shape), ZERO) * CURVES) + k, 0
    for added in range(starts[bits] + 1):
        slot = (first + added) % CURVES
        if curves.tags[slot] != shape + k + added:
            curves.tags[slot] = shape + k + added
            fit_curve(
                table, tree.possible, lane_columns, k + added, steps, tree.tolerance, curves, slot
            )
        space.curve_starts[added], degree = slot * CURVE, max(degree, curves.degrees[slot])
        if degree == NO_FIT:
            break
    return degree


@inlined
def _start(curves: Floats, space: BlockSpace, vector: int) -> tuple[int, Vector]:
    """Where a vector's powers begin, and its z on their scale."""
    start = at(space.curve_starts, at(space.vector_columns, vector))
    x = load(space.scores, vector * LANES) * load(curves, start) + load(curves, start + LANES)
    return start + 2 * LANES, if_less(x, 1.0, x, 1.0)


@inlined
def _finish(space: BlockSpace, vector: int, log_bayes_factors: Vector) -> Vector:
    prior = load(space.priors, at(space.vector_sizes, vector) * LANES)
    scores = log_bayes_factors + (prior + at(space.vector_odds, vector))
    store(space.scores, vector * LANES, scores)
    return scores


@inlined
def _score_by_curves(curves: Floats, degree: int, r: int, space: BlockSpace) -> float:
    peaks, top = splat(-np.inf), degree * LANES
    for vector in range(0, 1 << (r - LANE_TERMS), 4):
        (i, w), (j, x) = _start(curves, space, vector), _start(curves, space, vector + 1)
        (m, y), (n, z) = _start(curves, space, vector + 2), _start(curves, space, vector + 3)
        a, b = load(curves, i + top), load(curves, j + top)
        c, d = load(curves, m + top), load(curves, n + top)
        for power in range(top - LANES, -LANES, -LANES):
            a, b = a * w + load(curves, i + power), b * x + load(curves, j + power)
            c, d = c * y + load(curves, m + power), d * z + load(curves, n + power)
        a, b = _finish(space, vector, a), _finish(space, vector + 1, b)
        c, d = _finish(space, vector + 2, c), _finish(space, vector + 3, d)
        peaks = larger(peaks, larger(larger(a, b), larger(c, d)))
    return largest(peaks)


@inlined
def _score_by_table(tree: Tree, table: Table, r: int, k: int, space: BlockSpace) -> float:
    scores, peaks = space.scores, splat(-np.inf)
    for model in range(1 << r):
        columns = k + at(space.vector_columns, model >> 3) + at(space.lane_columns, model & 7)
        columns = tabulated(tree.possible, columns)
        scores[np.uint64(model)] = log_bayes_factor(table, columns, at(scores, model))
    for vector in range(1 << (r - LANE_TERMS)):
        peaks = larger(peaks, _finish(space, vector, load(scores, vector * LANES)))
    return largest(peaks)


@hot
def add_block(
    path: Path, depth: int, peak: float, space: BlockSpace, sums: Sums, lists: Lists
) -> None:
    """Add the scored models to the sums and the shortlists."""
    r = path.open[depth]
    bits, mass, unit = r - LANE_TERMS, _sum_up(space, r, peak), unit_of(sums, peak)
    add_decided(sums, path.chosen, r, unit * mass)
    for term in range(r):
        sums.exclusion[term] += unit * space.sides[term, 0]
        sums.inclusion[term] += unit * space.sides[term, 1]
    for size in range(bits + 1):
        for lane in range(LANES):
            added = np.uint64(depth + size + _LANE_SIZES[lane])
            sums.sizes[added] += unit * at(space.sizes, size * LANES + lane)
    if -peak < bar(lists.top):
        for model in range(1 << r):
            if -space.scores[model] < bar(lists.top):
                admit(
                    lists.top, -space.scores[model], path.open, depth, ZERO, _terms_of(model, bits)
                )
    seed, log_mass = scramble(path.seed[depth]), peak + math.log(mass)
    arrival, time = ZERO, wait(seed, ZERO)
    while math.log(time) - log_mass < bar(lists.draws):
        model = _pick(space, r, peak, mass * uniform_at(seed, 2 * arrival + 1))
        admit(
            lists.draws, math.log(time) - log_mass, path.open, depth, ZERO, _terms_of(model, bits)
        )
        arrival += 1
        time += wait(seed, arrival)


@inlined
def _terms_of(model: int, bits: int) -> int:
    return model >> LANE_TERMS | (model & (LANES - 1)) << bits


@inlined
def _sum_up(space: BlockSpace, r: int, peak: float) -> float:
    """Fill `sizes`, `pyramid` and `sides` with masses relative to the peak; return their sum."""
    scores, sizes, pyramid, sides = space.scores, space.sizes, space.pyramid, space.sides
    bits, groups = r - LANE_TERMS, (1 << r) // GROUP
    for size in range(bits + 1):
        store(sizes, size * LANES, splat(0.0))
    neither = first = second = both = splat(0.0)
    for group in range(groups):
        spot, size = group * GROUP, at(space.vector_sizes, 4 * group) * LANES
        a, b = exp(load(scores, spot) - peak), exp(load(scores, spot + LANES) - peak)
        c, d = exp(load(scores, spot + 16) - peak), exp(load(scores, spot + 24) - peak)
        neither, first, second, both = neither + a, first + b, second + c, both + d
        store(sizes, size, load(sizes, size) + a)
        store(sizes, size + LANES, load(sizes, size + LANES) + (b + c))
        store(sizes, size + 2 * LANES, load(sizes, size + 2 * LANES) + d)
        store(pyramid, (groups + group) * LANES, (a + d) + (b + c))
    sides[0, 0], sides[0, 1] = total(neither + second), total(first + both)
    sides[1, 0], sides[1, 1] = total(neither + first), total(second + both)
    for term in range(2, bits):
        without = within = splat(0.0)
        groups >>= 1
        for node in range(groups, 2 * groups):
            left, right = load(pyramid, 2 * node * LANES), load(pyramid, (2 * node + 1) * LANES)
            without, within = without + left, within + right
            store(pyramid, node * LANES, left + right)
        sides[term, 0], sides[term, 1] = total(without), total(within)
    lanes = load(pyramid, LANES)
    for term in range(bits, r):
        within = lanes * load(LANE_BITS, (term - bits) * LANES)
        sides[term, 0], sides[term, 1] = total(lanes - within), total(within)
    return total(lanes)


@inlined
def _pick(space: BlockSpace, r: int, peak: float, point: float) -> int:
    """The model at a point of the cumulative mass. Rounding never leads to one without mass."""
    pyramid, groups = space.pyramid, (1 << r) // GROUP
    lane, point = _pick_among(pyramid, LANES, LANES, 1, point)
    node = 1
    while node < groups:
        side, point = _pick_among(pyramid, 2 * node * LANES + lane, 2, LANES, point)
        node = 2 * node + side
    first = (node - groups) * GROUP
    for spot in range(0, GROUP, LANES):
        store(space.gram, spot, exp(load(space.scores, first + spot) - peak))
    return first + lane + LANES * _pick_among(space.gram, lane, 4, LANES, point)[0]


@inlined
def _pick_among(
    masses: Floats, start: int, count: int, step: int, point: float
) -> tuple[int, float]:
    picked, within = 0, point
    for i in range(count):
        mass = at(masses, start + i * step)
        if mass > 0 and point >= 0:
            picked, within = i, point
        point -= mass
    return picked, within
