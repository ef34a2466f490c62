"""An upper bound on the mass below a node.

A Bayes factor never rises with z, so it takes a lower bound on z for each number of added terms.
The fullest model gives one for all. Under a prior that favours small models most of that bound
would come from adding no term or one, so for those the least z is worked out.
"""

import math

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled import simd
from gpm.compiled.jit import inlined
from gpm.compiled.lookup import Table, log_bayes_factor
from gpm.compiled.simd import LANES, first_lanes, larger, largest, load, splat
from gpm.compiled.streams import scramble
from gpm.enumeration.kernels.masses import exponentiate
from gpm.enumeration.kernels.nodes import at, fullest_z, node_at, room_of
from gpm.enumeration.kernels.records import ZERO, Path, Pruning, Tree
from gpm.enumeration.kernels.row import RowScratch, measure

_ROUNDING = 1e-13
"""Far more than the relative error of a z, which is found by rotations."""
_MARGIN = 16
"""For each open term, in tolerances of a score: more than rounding could add one level down."""


@inlined
def log_bound(
    tree: Tree, table: Table, pruning: Pruning, path: Path, depth: int, row: RowScratch
) -> float:
    """The log of the bound. Its margin for rounding makes it fall strictly down the tree."""
    fullest, n_open, k = fullest_z(tree, path, depth), path.open[depth], path.columns[depth]
    if fullest < tree.lowest_z:
        return np.inf
    factor, response, rows, height, z = node_at(tree, path, depth)
    scores, weights, one_more = row.scores, tree.log_size_weights, -np.inf
    # Rounding z down by a share of 1/4n costs the bound little, and lets many nodes share a memo.
    z_bits = simd.float_bits(fullest) & -int(table.gap * 2.0**50)
    shape = (k << 20 | depth) << 22 | n_open
    hashed = scramble(scramble(np.uint64(shape)) + np.uint64(z_bits))
    memo = pruning.memos[hashed & np.uint64(len(pruning.memos) - 1)]
    if memo.shape_code != shape or memo.z_bits != z_bits:
        memo.shape_code, memo.z_bits = shape, z_bits
        rounded = simd.bits_float(z_bits)
        memo.log_bound = _many_more(tree, table, pruning, path, depth, rounded, scores)
    if 0 < n_open <= tree.plain and room_of(tree, depth) and k + 1 < len(tree.possible):
        measure(factor, response, rows, height, n_open, row)
        least = max(z * (1 - _ROUNDING) - _largest_gain(n_open, row), fullest)
        one_more = log_bayes_factor(table, k + 1, least) + weights[depth + 1]
    none_more = log_bayes_factor(table, k, z) + weights[depth]
    one_more += pruning.log_subset_odds[n_open, min(room_of(tree, depth), 1)]
    scores[0], scores[1], scores[2] = none_more, one_more, memo.log_bound
    margin = _MARGIN * (n_open + 1) * tree.tolerance
    return _log_sum(scores, ZERO + 3) + path.log_odds[depth] + margin


@inlined
def _many_more(
    tree: Tree, table: Table, pruning: Pruning, path: Path, depth: int, z: float, scores: Floats
) -> float:
    """The bound for adding two terms or more, or one as well if some open term is wide."""
    n_open, k, best = path.open[depth], path.columns[depth], -np.inf
    most, plain = min(n_open, room_of(tree, depth)), n_open <= tree.plain
    columns = min(k + (most if plain else tree.starts[n_open]), len(tree.possible) - 1)
    scores[0] = scores[1] = -np.inf
    for added in range(most, 1 if plain else 0, -1):
        best = -np.inf if plain else best
        while columns >= k + at(pruning.fewest_columns, added):
            if at(tree.possible, columns):
                best = max(best, log_bayes_factor(table, columns, z))
            columns -= 1
        odds = at(pruning.log_subset_odds[n_open], added)
        scores[added] = best + (at(tree.log_size_weights, depth + added) + odds)
    return _log_sum(scores, most + 1)


@inlined
def _log_sum(scores: Floats, count: int) -> float:
    peak, mass = exponentiate(scores, count, scores)
    return peak + math.log(mass) if peak > -np.inf else peak


@inlined
def _largest_gain(n_open: int, row: RowScratch) -> float:
    """The most that one open column takes off z."""
    best = splat(0.0)
    for column in range(0, n_open, LANES):
        products = load(row.products, column)
        gain = products * products / load(row.squares, column)
        best = larger(first_lanes(gain, n_open - column), best)
    return largest(best)
