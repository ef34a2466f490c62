"""Branch and bound for the subset of each size with the least residual sum of squares.

A node has kept some terms, dropped some, and left m columns free. With the kept columns projected
out, it holds the free ones as an m × m matrix A, their dual basis W (W'A = I), and the response y,
all in one orthonormal basis. Then adding column j to the kept ones gains (A_j'y)²/|A_j|², and
removing it from the kept and free ones loses (W_j'y)²/|W_j|².

To keep a column is to reflect A_j onto the last axis and delete that axis; to drop it is to do the
same with W_j. Only reflections are used, so the condition number is never squared.

A subset's excess is its residual sum of squares minus the full model's. Subsets are bit masks.
"""

import numpy as np

from gpm.by_tests.kernels.tree import DROPPED, DUAL, KEPT, NEW, PRIMAL, SHARE, Tree
from gpm.compiled.jit import inlined, kernel
from gpm.compiled.simd import LANES, if_less, load, splat, store

ROUNDING = 1e-13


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
        tree.ceilings[size] = min(excess, tree.ceilings[size])


@inlined
def _mark_promising(tree: Tree, depth: int, remaining: float) -> bool:
    """To keep only r free columns is to drop m − r, and the loss of each must be affordable."""
    node = tree.nodes[depth]
    m, size = node.free_columns, node.kept_columns
    for first in range(0, m, LANES):
        room, affordable = load(tree.ceilings, size + first) - node.excess, splat(0.0)
        for column in range(m):
            affordable += if_less(tree.changes[depth, DUAL, column], room, 1.0, 0.0)
        store(tree.scratch, first, affordable)
    gain = 0.0
    for column in range(m):
        gain = max(gain, tree.changes[depth, PRIMAL, column])
    if node.excess + remaining * (1 - ROUNDING) - gain >= tree.ceilings[size + 1]:
        tree.scratch[1] = 0
    if m > 2 * tree.overlap:
        _rule_out_by_sums(tree, depth)
    if len(tree.widths) < tree.owners.shape[1]:
        _rule_out_impossible_sizes(tree, depth)
    found = False
    for r in range(1, m):
        tree.promising[depth, r] = tree.scratch[r] >= m - r
        found |= tree.promising[depth, r]
    return found


@inlined
def _rule_out_by_sums(tree: Tree, depth: int) -> None:
    """Dropping several columns loses at least their Σ (W_j'y)² over the overlap."""
    node, ranks, sums = tree.nodes[depth], tree.ranks, tree.sums
    m, row = node.free_columns, (3 * depth + SHARE) * tree.changes.shape[2]
    for first in range(0, m, LANES):
        own = total = load(tree.changes, row + first)
        rank = splat(1.0)
        for column in range(m):
            share = tree.changes[depth, SHARE, column]
            smaller = if_less(share, own, 1.0, 0.0)
            rank, total = rank + smaller, total + smaller * share
        store(ranks, first, rank)
        store(sums, first, total / tree.overlap + node.excess)
    for column in range(m):
        r = m - int(ranks[column])
        tree.scratch[r] *= sums[column] < tree.ceilings[node.kept_columns + r]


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
        if tree.promising[depth, r] and bound < tree.ceilings[node.kept_columns + r]:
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
    row = 3 * stride * target + first
    store(tree.changes, row + PRIMAL * stride, a_along * a_along / a_square)
    store(tree.changes, row + DUAL * stride, w_along * w_along / w_square)
    store(tree.changes, row + SHARE * stride, w_along * w_along)


@inlined
def _remove(tree: Tree, depth: int, column: int, last: int) -> None:
    """Put the last column in the place of one that is no longer free."""
    tree.owners[depth, column] = tree.owners[depth, last]
    for kind in (PRIMAL, DUAL, SHARE):
        tree.changes[depth, kind, column] = tree.changes[depth, kind, last]
    for side in (PRIMAL, DUAL):
        for axis in range(last):
            tree.bases[depth, side, axis, column] = tree.bases[depth, side, axis, last]
