"""Branch and bound for the subset of each size with the least residual sum of squares.

A node has kept some terms, dropped some, and left m columns free. With the kept columns projected
out, it holds the free ones as an m × m matrix A, their dual basis W (W'A = I), and the response y,
all in one orthonormal basis. Then adding column j to the kept ones gains (A_j'y)²/|A_j|², and
removing it from the kept and free ones loses (W_j'y)²/|W_j|².

To keep a column is to reflect A_j onto the last axis and delete that axis; to drop it is to do the
same with W_j. Only reflections are used, so the condition number is never squared.

A subset's excess is its residual sum of squares minus the full model's. Subsets are bit masks.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpm.arrays import Flags, Floats, Ints
from gpm.kernels.jit import inlined, kernel
from gpm.kernels.simd import LANES, if_less, load, splat, store

PRIMAL, DUAL = 0, 1
NEW, KEPT, DROPPED = 0, 1, 2
ROUNDING = 1e-13

NODE = np.dtype(
    [
        ("stage", np.int64),  # the last branch taken
        ("kept", np.int64),
        ("free", np.int64),
        ("kept_columns", np.int64),
        ("free_columns", np.int64),
        ("term", np.int64),  # the one to branch on
        ("excess", np.float64),  # of the kept and free terms together
        ("loss", np.float64),  # dropping `term` adds at least this
    ]
)


class Tree(NamedTuple):
    """The path from the root to the current node, a row for each depth, and the best so far."""

    widths: Ints
    parents: Ints
    """For each term, the mask of the terms that it needs: all of them, or one if `weak`."""
    dependents: Ints
    """The terms that have parents."""
    weak: bool
    nodes: np.ndarray
    bases: Floats
    """(depth, A or W, axis, column), with the columns padded to whole vectors."""
    responses: Floats
    changes: Floats
    """(depth, gain or loss, column)."""
    owners: Ints
    """(depth, column): the term."""
    promising: Flags
    """(depth, r): whether keeping r more columns might beat the best of that size."""
    scratch: Floats
    best_excess: Floats
    best_terms: Ints


def plant(
    triangle: Floats, response: Floats, widths: Ints, parents: Sequence[Sequence[int]], weak: bool
) -> Tree:
    """The tree at its root, where every term is free."""
    m, depths = len(response), len(widths) + 1
    padded = LANES * (m // LANES + 1)
    masks = np.array([sum(1 << parent for parent in each) for each in parents], dtype=np.int64)
    tree = Tree(
        widths=widths,
        parents=masks,
        dependents=np.flatnonzero(masks),
        weak=weak,
        nodes=np.zeros(depths, dtype=NODE),
        bases=_aligned_zeros(depths, 2, m, padded),
        responses=np.zeros((depths, m)),
        changes=_aligned_zeros(depths, 2, padded),
        owners=np.tile(np.repeat(np.arange(len(widths)), widths), (depths, 1)),
        promising=np.zeros((depths, m), dtype=bool),
        scratch=np.zeros(padded),
        best_excess=np.full(m + LANES, np.inf),
        best_terms=np.zeros(m + LANES, dtype=np.int64),
    )
    both = np.stack([triangle, np.linalg.inv(triangle).T])
    tree.bases[0, :, :, :m], tree.responses[0] = both, response
    tree.changes[0, :, :m] = (response @ both) ** 2 / (both**2).sum(axis=1)
    tree.nodes["free"][0], tree.nodes["free_columns"][0] = 2 ** len(widths) - 1, m
    return tree


def _aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + LANES)
    start = -room.ctypes.data // room.itemsize % LANES
    return room[start : start + size].reshape(shape)


@kernel
def search(tree: Tree, depth: int, budget: int) -> int:
    """Go on from the node at `depth` for `budget` matrix entries. Return the depth, −1 if done."""
    while depth >= 0 and budget > 0:
        node = tree.nodes[depth]
        budget -= node.free_columns**2
        if node.stage == NEW and not _examine(tree, depth):
            depth -= 1
            continue
        node.stage += 1
        if node.stage > DROPPED:
            depth -= 1
        elif node.stage == KEPT or _may_drop(tree, depth):
            _branch(tree, depth)
            depth += 1
    return depth


@inlined
def _examine(tree: Tree, depth: int) -> bool:
    """Record the node's least and fullest subsets, and say if one in between may be a best."""
    node = tree.nodes[depth]
    possible = node.kept | node.free
    if _orphans(tree, node.kept, possible):
        return False
    m, remaining = node.free_columns, 0.0
    for axis in range(m):
        remaining += tree.responses[depth, axis] ** 2
    _record(tree, node.kept, node.kept_columns, node.excess + remaining)
    _record(tree, possible, node.kept_columns + m, node.excess)
    if m < 2 or not _mark_promising(tree, depth, remaining):
        return False
    _pick_term(tree, depth)
    return True


@inlined
def _orphans(tree: Tree, terms: int, present: int) -> int:
    """Those of `terms` that lack their parents among `present`."""
    found = 0
    for index in range(len(tree.dependents)):
        term = tree.dependents[index]
        met = tree.parents[term] & present
        if met == 0 or (met != tree.parents[term] and not tree.weak):
            found |= 1 << term
    return found & terms


@inlined
def _record(tree: Tree, terms: int, size: int, excess: float) -> None:
    if excess < tree.best_excess[size] and not _orphans(tree, terms, terms):
        tree.best_excess[size], tree.best_terms[size] = excess, terms


@inlined
def _mark_promising(tree: Tree, depth: int, remaining: float) -> bool:
    """To keep only r free columns is to drop m − r, and the loss of each must be affordable."""
    node = tree.nodes[depth]
    m, size = node.free_columns, node.kept_columns
    for first in range(0, m, LANES):
        room, affordable = load(tree.best_excess, size + first) - node.excess, splat(0.0)
        for column in range(m):
            affordable += if_less(tree.changes[depth, DUAL, column], room, 1.0, 0.0)
        store(tree.scratch, first, affordable)
    gain = 0.0
    for column in range(m):
        gain = max(gain, tree.changes[depth, PRIMAL, column])
    if node.excess + remaining * (1 - ROUNDING) - gain >= tree.best_excess[size + 1]:
        tree.scratch[1] = 0
    if len(tree.widths) < tree.owners.shape[1]:
        _rule_out_impossible_sizes(tree, depth)
    found = False
    for r in range(1, m):
        tree.promising[depth, r] = tree.scratch[r] >= m - r
        found |= tree.promising[depth, r]
    return found


@inlined
def _rule_out_impossible_sizes(tree: Tree, depth: int) -> None:
    """Clear the count of each size that is no sum of the free terms' widths."""
    node, possible = tree.nodes[depth], tree.promising[depth]
    for r in range(node.free_columns):
        possible[r] = r == 0
    for term in range(len(tree.widths)):
        if node.free >> term & 1:
            for r in range(node.free_columns - 1, tree.widths[term] - 1, -1):
                possible[r] |= possible[r - tree.widths[term]]
    for r in range(node.free_columns):
        tree.scratch[r] *= possible[r]


@inlined
def _pick_term(tree: Tree, depth: int) -> None:
    """A term that heredity settles, if there is one, and else the one that is dearest to drop."""
    node = tree.nodes[depth]
    settled = _orphans(tree, node.free, node.kept | node.free)
    wanting = _orphans(tree, node.kept, node.kept)
    for index in range(len(tree.dependents)):
        if wanting >> tree.dependents[index] & 1:
            settled |= tree.parents[tree.dependents[index]] & node.free
    eligible = settled if settled else node.free
    term, loss = 0, -1.0
    for column in range(node.free_columns):
        owner = tree.owners[depth, column]
        if tree.changes[depth, DUAL, column] > loss and eligible >> owner & 1:
            term, loss = owner, tree.changes[depth, DUAL, column]
    node.term, node.loss = term, loss


@inlined
def _may_drop(tree: Tree, depth: int) -> bool:
    node = tree.nodes[depth]
    bound = node.excess + node.loss
    for r in range(1, node.free_columns):
        if tree.promising[depth, r] and bound < tree.best_excess[node.kept_columns + r]:
            return True
    return False


@inlined
def _branch(tree: Tree, depth: int) -> None:
    """Write the child that keeps or drops the node's term, as the node's stage says."""
    node, child = tree.nodes[depth], tree.nodes[depth + 1]
    keep, width = node.stage == KEPT, tree.widths[node.term]
    child.stage, child.excess = NEW, node.excess
    child.kept = node.kept | (keep << node.term)
    child.free = node.free & ~(1 << node.term)
    child.kept_columns = node.kept_columns + keep * width
    child.free_columns = node.free_columns - width
    source = depth
    for m in range(node.free_columns, child.free_columns, -1):
        column = 0
        for other in range(m):
            owner = tree.owners[depth + 1, other] = tree.owners[source, other]
            column = other if owner == node.term else column
        lost = _reflect(tree, source, depth + 1, PRIMAL if keep else DUAL, column, m)
        _remove(tree, depth + 1, column, m - 1)
        child.excess += 0.0 if keep else lost**2
        source = depth + 1


@inlined
def _reflect(tree: Tree, source: int, target: int, side: int, column: int, m: int) -> float:
    """Turn a column of A or W onto the last axis, and return the response along that axis."""
    normal, last = tree.scratch, m - 1
    square = along = 0.0
    for axis in range(m):
        normal[axis] = tree.bases[source, side, axis, column]
        square += normal[axis] ** 2
        along += normal[axis] * tree.responses[source, axis]
    length = np.copysign(np.sqrt(square), normal[last])
    normal[last] += length
    scale = 1 / (length * normal[last])
    shift = scale * (along + length * tree.responses[source, last])
    for axis in range(last):
        tree.responses[target, axis] = tree.responses[source, axis] - shift * normal[axis]
    for first in range(0, m, LANES):
        _reflect_lanes(tree, source, target, first, m, scale)
    return along / length


@inlined
def _reflect_lanes(tree: Tree, source: int, target: int, first: int, m: int, scale: float) -> None:
    """Reflect one vector of columns of both A and W, and find their new gains and losses."""
    bases, normal, stride = tree.bases, tree.scratch, tree.bases.shape[3]
    dual = bases.shape[2] * stride
    old, new = 2 * dual * source + first, 2 * dual * target + first
    a_shift = w_shift = a_square = w_square = a_along = w_along = splat(0.0)
    for axis in range(m):
        a_shift += normal[axis] * load(bases, old + axis * stride)
        w_shift += normal[axis] * load(bases, old + axis * stride + dual)
    a_shift, w_shift = a_shift * scale, w_shift * scale
    for axis in range(m - 1):
        step, y = normal[axis], tree.responses[target, axis]
        a = load(bases, old + axis * stride) - step * a_shift
        w = load(bases, old + axis * stride + dual) - step * w_shift
        store(bases, new + axis * stride, a)
        store(bases, new + axis * stride + dual, w)
        a_square, w_square = a_square + a * a, w_square + w * w
        a_along, w_along = a_along + a * y, w_along + w * y
    store(tree.changes, 2 * stride * target + first, a_along * a_along / a_square)
    store(tree.changes, 2 * stride * target + first + stride, w_along * w_along / w_square)


@inlined
def _remove(tree: Tree, depth: int, column: int, last: int) -> None:
    """Put the last column in the place of one that is no longer free."""
    tree.owners[depth, column] = tree.owners[depth, last]
    for side in (PRIMAL, DUAL):
        tree.changes[depth, side, column] = tree.changes[depth, side, last]
        for axis in range(last):
            tree.bases[depth, side, axis, column] = tree.bases[depth, side, axis, last]
