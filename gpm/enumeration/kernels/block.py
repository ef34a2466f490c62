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
from gpm.enumeration.kernels import work
from gpm.enumeration.kernels.inflation import safe_share
from gpm.enumeration.kernels.masses import add_decided, unit_of
from gpm.enumeration.kernels.nodes import at, fullest_z, node_at, room_of
from gpm.enumeration.kernels.polynomials import NO_FIT, Curves, find_curves, step_of, tabulated
from gpm.enumeration.kernels.records import LANE_TERMS, ZERO, Path, Record, Sums, Tree
from gpm.enumeration.kernels.shortlist import admit, bar, wait
from gpm.enumeration.kernels.subsets import LANE_BITS, fit_subsets, form_gram, growth

GROUP = 4 * LANES
"""The models that differ only in the lane and in the two lowest terms."""
_LANE_SIZES = LANE_BITS.reshape(LANE_TERMS, LANES).sum(axis=0).astype(np.int64)
_WORST_GROWTH = 1e10
"""Beyond this, rounding could change the pivots too much for the estimate of the error to hold."""


class BlockScratch(NamedTuple):
    """The layout of a block, and scratch memory."""

    vector_columns: Ints
    vector_sizes: Ints
    vector_odds: Floats
    """By vector: the columns, the number and the log odds of the low terms that its models have."""
    slots: Ints
    gram: Floats
    scores: Floats
    """First each model's z, and then its score."""
    priors: Floats
    """A vector for each of `vector_sizes`."""
    sizes: Floats
    """A vector of masses for each of `vector_sizes`."""
    pyramid: Floats
    """Vectors of masses: i is the sum of 2i and 2i + 1, and the last half are the groups."""
    without: Floats
    within: Floats
    """By term: the mass of the models that lack it, and that have it."""
    curves: Curves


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
    tree: Tree, table: Table, path: Path, depth: int, block: BlockScratch, totals: Record
) -> float:
    """Fill `block.scores`, and return the highest."""
    factor, response, rows, _, z = node_at(tree, path, depth)
    n_open, k = path.open[depth], path.columns[depth]
    root = block.slots[n_open - LANE_TERMS]
    form_gram(factor, response, z, rows, tree.starts[n_open], block.gram, root)
    fit_subsets(block.gram, block.slots, tree.starts, n_open, block.scores)
    totals.models += _lay_out_prior(tree, path, depth, block)
    steps = step_of(table, fullest_z(tree, path, depth)), step_of(table, z)
    degree = find_curves(tree, table, n_open, k, steps, block.curves)
    totals.work += work.of_block(n_open, tree.starts[LANE_TERMS] / LANE_TERMS, degree == NO_FIT)
    if degree == NO_FIT:
        return _score_by_table(tree, table, n_open, k, block)
    return _score_by_curves(block.curves.coefficients, degree, n_open, block)


@inlined
def _lay_out_prior(tree: Tree, path: Path, depth: int, block: BlockScratch) -> float:
    """Split each model's log prior into two parts, and return the number of allowed models."""
    n_open, room = path.open[depth], room_of(tree, depth)
    odds, priors = block.vector_odds, block.priors
    n_low, lane_odds, free = n_open - LANE_TERMS, splat(path.log_odds[depth]), 0
    odds[0] = 0.0
    for term in range(n_open):
        allowed = has_parents(tree.heredity, path.chosen, term)
        own = tree.log_odds[term] if allowed else -np.inf
        free += allowed
        if term >= n_low:
            lane_odds += if_less(0.0, load(LANE_BITS, (term - n_low) * LANES), own, 0.0)
        else:
            for i in range(0, 1 << term, LANES):
                store(odds, (1 << term) + i, load(odds, i) + own)
    for size in range(n_low + 1):
        for lane in range(LANES):
            added = size + _LANE_SIZES[lane]
            weight = at(tree.log_size_weights, depth + added) if added <= room else -np.inf
            priors[np.uint64(size * LANES + lane)] = weight
    for size in range(n_low + 1):
        store(priors, size * LANES, load(priors, size * LANES) + lane_odds)
    count, ways = 0.0, 1.0
    for added in range(min(free, room) + 1):
        count += ways * (tree.log_size_weights[depth + added] > -np.inf)
        ways = ways * (free - added) / (added + 1)
    return count


@inlined
def _start(curves: Floats, block: BlockScratch, vector: int) -> tuple[int, Vector]:
    """Where a vector's powers begin, and its z on their scale."""
    start = at(block.curves.starts, at(block.vector_columns, vector))
    x = load(block.scores, vector * LANES) * load(curves, start) + load(curves, start + LANES)
    return start + 2 * LANES, if_less(x, 1.0, x, 1.0)


@inlined
def _finish(block: BlockScratch, vector: int, log_bayes_factors: Vector) -> Vector:
    prior = load(block.priors, at(block.vector_sizes, vector) * LANES)
    scores = log_bayes_factors + (prior + at(block.vector_odds, vector))
    store(block.scores, vector * LANES, scores)
    return scores


@inlined
def _score_by_curves(curves: Floats, degree: int, n_open: int, block: BlockScratch) -> float:
    """Horner's rule for four vectors at once, as each step must wait for the one before."""
    peaks, top = splat(-np.inf), degree * LANES
    for vector in range(0, 1 << (n_open - LANE_TERMS), 4):
        (i, w), (j, x) = _start(curves, block, vector), _start(curves, block, vector + 1)
        (m, y), (n, z) = _start(curves, block, vector + 2), _start(curves, block, vector + 3)
        a, b = load(curves, i + top), load(curves, j + top)
        c, d = load(curves, m + top), load(curves, n + top)
        for power in range(top - LANES, -LANES, -LANES):
            a, b = a * w + load(curves, i + power), b * x + load(curves, j + power)
            c, d = c * y + load(curves, m + power), d * z + load(curves, n + power)
        a, b = _finish(block, vector, a), _finish(block, vector + 1, b)
        c, d = _finish(block, vector + 2, c), _finish(block, vector + 3, d)
        peaks = larger(peaks, larger(larger(a, b), larger(c, d)))
    return largest(peaks)


@inlined
def _score_by_table(tree: Tree, table: Table, n_open: int, k: int, block: BlockScratch) -> float:
    scores, peaks = block.scores, splat(-np.inf)
    for model in range(1 << n_open):
        vector, lane = model >> LANE_TERMS, model & (LANES - 1)
        columns = k + at(block.vector_columns, vector) + at(block.curves.lane_columns, lane)
        columns = tabulated(tree.possible, columns)
        scores[np.uint64(model)] = log_bayes_factor(table, columns, at(scores, model))
    for vector in range(1 << (n_open - LANE_TERMS)):
        peaks = larger(peaks, _finish(block, vector, load(scores, vector * LANES)))
    return largest(peaks)


@hot
def add_block(path: Path, depth: int, peak: float, block: BlockScratch, sums: Sums) -> None:
    """Add the scored models to the sums and the shortlists."""
    n_open = path.open[depth]
    n_low, mass, unit = n_open - LANE_TERMS, _sum_up(block, n_open, peak), unit_of(sums, peak)
    add_decided(sums, path.chosen, n_open, unit * mass)
    for term in range(n_open):
        sums.exclusion[term] += unit * block.without[term]
        sums.inclusion[term] += unit * block.within[term]
    for size in range(n_low + 1):
        for lane in range(LANES):
            added = np.uint64(depth + size + _LANE_SIZES[lane])
            sums.sizes[added] += unit * at(block.sizes, size * LANES + lane)
    if -peak < bar(sums.top):
        for model in range(1 << n_open):
            key = -block.scores[model]
            if key < bar(sums.top):
                admit(sums.top, sums.totals, key, path.open, depth, ZERO, _terms_of(model, n_low))
    log_mass = peak + math.log(mass)
    for stream in range(len(sums.draws)):
        draws, seed = sums.draws[stream], scramble(path.seed[depth] + sums.seeds[stream])
        arrival, time = ZERO, wait(seed, ZERO)
        while math.log(time) - log_mass < bar(draws):
            key = math.log(time) - log_mass
            model = _pick(block, n_open, peak, mass * uniform_at(seed, 2 * arrival + 1))
            admit(draws, sums.totals, key, path.open, depth, ZERO, _terms_of(model, n_low))
            arrival += 1
            time += wait(seed, arrival)


@inlined
def _terms_of(model: int, n_low: int) -> int:
    return model >> LANE_TERMS | (model & (LANES - 1)) << n_low


@inlined
def _sum_up(block: BlockScratch, n_open: int, peak: float) -> float:
    """Fill the scratch memory's sums with masses relative to the peak, and return their total."""
    scores, sizes, pyramid = block.scores, block.sizes, block.pyramid
    n_low, groups = n_open - LANE_TERMS, (1 << n_open) // GROUP
    for size in range(n_low + 1):
        store(sizes, size * LANES, splat(0.0))
    neither = first = second = both = splat(0.0)
    for group in range(groups):
        spot, size = group * GROUP, at(block.vector_sizes, 4 * group) * LANES
        a, b = exp(load(scores, spot) - peak), exp(load(scores, spot + LANES) - peak)
        c = exp(load(scores, spot + 2 * LANES) - peak)
        d = exp(load(scores, spot + 3 * LANES) - peak)
        neither, first, second, both = neither + a, first + b, second + c, both + d
        store(sizes, size, load(sizes, size) + a)
        store(sizes, size + LANES, load(sizes, size + LANES) + (b + c))
        store(sizes, size + 2 * LANES, load(sizes, size + 2 * LANES) + d)
        store(pyramid, (groups + group) * LANES, (a + d) + (b + c))
    block.without[0], block.within[0] = total(neither + second), total(first + both)
    block.without[1], block.within[1] = total(neither + first), total(second + both)
    for term in range(2, n_low):
        without = within = splat(0.0)
        groups >>= 1
        for node in range(groups, 2 * groups):
            left, right = load(pyramid, 2 * node * LANES), load(pyramid, (2 * node + 1) * LANES)
            without, within = without + left, within + right
            store(pyramid, node * LANES, left + right)
        block.without[term], block.within[term] = total(without), total(within)
    lanes = load(pyramid, LANES)
    for term in range(n_low, n_open):
        within = lanes * load(LANE_BITS, (term - n_low) * LANES)
        block.without[term], block.within[term] = total(lanes - within), total(within)
    return total(lanes)


@inlined
def _pick(block: BlockScratch, n_open: int, peak: float, point: float) -> int:
    """The model at a point of the cumulative mass. Rounding never leads to one without mass."""
    pyramid, groups = block.pyramid, (1 << n_open) // GROUP
    lane, point = _pick_among(pyramid, LANES, LANES, 1, point)
    node = 1
    while node < groups:
        side, point = _pick_among(pyramid, 2 * node * LANES + lane, 2, LANES, point)
        node = 2 * node + side
    first = (node - groups) * GROUP
    for spot in range(0, GROUP, LANES):
        store(block.gram, spot, exp(load(block.scores, first + spot) - peak))
    return first + lane + LANES * _pick_among(block.gram, lane, 4, LANES, point)[0]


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
