"""An upper bound on the mass below a node.

A Bayes factor never rises with z, so it takes a lower bound on z for each number of added terms.
The fullest model gives one for all. Under a prior that favours small models most of that bound
would come from adding no term or one, so for those the least z is worked out.
"""

import math
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.jit import inlined
from gpm.compiled.lookup import Table, log_bayes_factor
from gpm.compiled.simd import (
    LANES,
    bits_float,
    first_lanes,
    float_bits,
    larger,
    largest,
    load,
    splat,
)
from gpm.compiled.streams import scramble
from gpm.enumeration.kernels.masses import exponentiate
from gpm.enumeration.kernels.nodes import at, fullest_z, node_at, room_of
from gpm.enumeration.kernels.records import ZERO, Path, Pruning, Tree
from gpm.enumeration.kernels.row import RowSpace, measure

MEMOS = 1 << 16
_ROUNDING = 1e-13


class Memos(NamedTuple):
    """A cache of the fullest model's part of a bound."""

    tags: Ints
    """(memo, 2): the node's shape, and the bits of z."""
    values: Floats


@inlined
def log_bound(
    tree: Tree,
    table: Table,
    pruning: Pruning,
    path: Path,
    depth: int,
    space: RowSpace,
    memos: Memos,
) -> float:
    """The log of the bound. Its margin for rounding makes it fall strictly down the tree."""
    fullest, r, k = fullest_z(tree, path, depth), path.open[depth], path.columns[depth]
    if fullest < tree.lowest_z:
        return np.inf
    factor, response, rows, height, z = node_at(tree, path, depth)
    scores, weights, one_more = space.scores, tree.log_size_weights, -np.inf
    # Rounding z down by a share of 1/4n costs the bound little, and lets many nodes share a memo.
    bits = float_bits(fullest) & -(1 << ((float_bits(table.gap) >> 52) - 1023 + 50))
    shape = (k << 20 | depth) << 22 | r
    memo = scramble(scramble(np.uint64(shape)) + np.uint64(bits)) & np.uint64(MEMOS - 1)
    if memos.tags[memo, 0] != shape or memos.tags[memo, 1] != bits:
        memos.tags[memo, 0], memos.tags[memo, 1] = shape, bits
        memos.values[memo] = _many_more(tree, table, pruning, depth, r, k, bits_float(bits), scores)
    if 0 < r <= tree.plain and room_of(tree, depth) and k + 1 < len(tree.possible):
        measure(factor, response, rows, height, r, space)
        least = max(z * (1 - _ROUNDING) - _largest_gain(r, space), fullest)
        one_more = log_bayes_factor(table, k + 1, least) + weights[depth + 1]
    scores[0] = log_bayes_factor(table, k, z) + weights[depth]
    scores[1] = one_more + pruning.log_subset_odds[r, min(room_of(tree, depth), 1)]
    scores[2] = memos.values[memo]
    margin = 16 * (r + 1) * tree.tolerance
    return _log_sum(scores, ZERO + 3) + path.log_odds[depth] + margin


@inlined
def _many_more(
    tree: Tree, table: Table, pruning: Pruning, depth: int, r: int, k: int, z: float, scores: Floats
) -> float:
    """The bound for adding two terms or more, or one as well if some open term is wide."""
    most, plain = min(r, room_of(tree, depth)), r <= tree.plain
    columns, best = min(k + (most if plain else tree.starts[r]), len(tree.possible) - 1), -np.inf
    scores[0] = scores[1] = -np.inf
    for added in range(most, 1 if plain else 0, -1):
        best = -np.inf if plain else best
        while columns >= k + at(pruning.fewest_columns, added):
            if at(tree.possible, columns):
                best = max(best, log_bayes_factor(table, columns, z))
            columns -= 1
        prior = at(tree.log_size_weights, depth + added) + at(pruning.log_subset_odds[r], added)
        scores[added] = best + prior
    return _log_sum(scores, most + 1)


@inlined
def _log_sum(scores: Floats, count: int) -> float:
    peak, mass = exponentiate(scores, count, scores)
    return peak + math.log(mass) if peak > -np.inf else peak


@inlined
def _largest_gain(r: int, space: RowSpace) -> float:
    """The most that one open column takes off z."""
    best = splat(0.0)
    for column in range(0, r, LANES):
        products = load(space.products, column)
        gain = products * products / load(space.squares, column)
        best = larger(first_lanes(gain, r - column), best)
    return largest(best)
