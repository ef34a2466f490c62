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

from gpm.by_tests.kernels.state import DROPPED, DUAL, KEPT, NEW, PRIMAL, SHARE, Search
from gpm.compiled.jit import inlined, kernel
from gpm.compiled.simd import LANES, if_less, load, splat, store

_ROUNDING = 1e-13
"""Far more than the relative error of a sum of squares."""


@kernel
def search(state: Search, depth: int, budget: int) -> int:
    """Go on from the node at `depth` for `budget` matrix entries. Return the depth, −1 if done."""
    while depth >= 0 and budget > 0:
        node = state.nodes[depth]
        entries = node.free_columns * node.free_columns
        budget -= entries
        if node.stage == NEW and not _examine(state, depth):
            depth -= 1
            continue
        node.stage += 1
        if node.stage > DROPPED:
            depth -= 1
        elif node.stage == KEPT or _may_drop(state, depth):
            _branch(state, depth)
            budget -= (state.widths[node.term] - 1) * entries // 2
            depth += 1
    return depth


@inlined
def _examine(state: Search, depth: int) -> bool:
    """Record the node's least and fullest subsets, and say if one in between may be a best."""
    node = state.nodes[depth]
    possible = node.kept | node.free
    if _orphans(state, node.kept, possible):
        return False
    m, remaining = node.free_columns, 0.0
    for axis in range(m):
        remaining += state.responses[depth, axis] * state.responses[depth, axis]
    _record(state, node.kept, node.kept_columns, node.excess + remaining)
    _record(state, possible, node.kept_columns + m, node.excess)
    if m < 2 or not _mark_promising(state, depth, remaining):
        return False
    _pick_term(state, depth)
    return True


@inlined
def _orphans(state: Search, terms: int, present: int) -> int:
    """Those of `terms` that lack their parents among `present`."""
    found = 0
    for index in range(len(state.dependents)):
        term = state.dependents[index]
        met = state.parents[term] & present
        if met == 0 or (met != state.parents[term] and not state.weak):
            found |= 1 << term
    return found & terms


@inlined
def _record(state: Search, terms: int, size: int, excess: float) -> None:
    if excess < state.best_excess[size] and not _orphans(state, terms, terms):
        state.best_excess[size], state.best_terms[size] = excess, terms
        state.ceilings[size] = min(excess, state.ceilings[size])


@inlined
def _mark_promising(state: Search, depth: int, remaining: float) -> bool:
    """To keep only r free columns is to drop m − r, and the loss of each must be affordable."""
    node = state.nodes[depth]
    m, size = node.free_columns, node.kept_columns
    for first in range(0, m, LANES):
        room, affordable = load(state.ceilings, size + first) - node.excess, splat(0.0)
        for column in range(m):
            affordable += if_less(state.changes[depth, DUAL, column], room, 1.0, 0.0)
        store(state.affordable, first, affordable)
    gain = 0.0
    for column in range(m):
        gain = max(gain, state.changes[depth, PRIMAL, column])
    if node.excess + remaining * (1 - _ROUNDING) - gain >= state.ceilings[size + 1]:
        state.affordable[1] = 0
    if m > 2 * state.overlap:
        _rule_out_by_sums(state, depth)
    if len(state.widths) < state.owners.shape[1]:
        _rule_out_impossible_sizes(state, depth)
    found = False
    for r in range(1, m):
        state.promising[depth, r] = state.affordable[r] >= m - r
        found |= state.promising[depth, r]
    return found


@inlined
def _rule_out_by_sums(state: Search, depth: int) -> None:
    """Dropping several columns loses at least their Σ (W_j'y)² over the overlap."""
    node, ranks, sums = state.nodes[depth], state.ranks, state.sums
    m, row = node.free_columns, (3 * depth + SHARE) * state.changes.shape[2]
    for first in range(0, m, LANES):
        own = total = load(state.changes, row + first)
        rank = splat(1.0)
        for column in range(m):
            share = state.changes[depth, SHARE, column]
            smaller = if_less(share, own, 1.0, 0.0)
            rank, total = rank + smaller, total + smaller * share
        store(ranks, first, rank)
        store(sums, first, total / state.overlap + node.excess)
    for column in range(m):
        r = m - int(ranks[column])
        state.affordable[r] *= sums[column] < state.ceilings[node.kept_columns + r]


@inlined
def _rule_out_impossible_sizes(state: Search, depth: int) -> None:
    """Clear the count of each size that is no sum of the free terms' widths."""
    node, possible = state.nodes[depth], state.promising[depth]
    for r in range(node.free_columns):
        possible[r] = r == 0
    for term in range(len(state.widths)):
        if node.free >> term & 1:
            for r in range(node.free_columns - 1, state.widths[term] - 1, -1):
                possible[r] |= possible[r - state.widths[term]]
    for r in range(node.free_columns):
        state.affordable[r] *= possible[r]


@inlined
def _pick_term(state: Search, depth: int) -> None:
    """The term that is dearest to drop. Wide ones go first, then those that heredity settles."""
    node = state.nodes[depth]
    settled = _orphans(state, node.free, node.kept | node.free)
    wanting = _orphans(state, node.kept, node.kept)
    for index in range(len(state.dependents)):
        if wanting >> state.dependents[index] & 1:
            settled |= state.parents[state.dependents[index]] & node.free
    wide = state.wide & node.free
    eligible = wide if wide else settled if settled else node.free
    term, loss = 0, -1.0
    for column in range(node.free_columns):
        owner = state.owners[depth, column]
        if state.changes[depth, DUAL, column] > loss and eligible >> owner & 1:
            term, loss = owner, state.changes[depth, DUAL, column]
    node.term, node.loss = term, loss


@inlined
def _may_drop(state: Search, depth: int) -> bool:
    node = state.nodes[depth]
    bound = node.excess + node.loss
    for r in range(1, node.free_columns):
        if state.promising[depth, r] and bound < state.ceilings[node.kept_columns + r]:
            return True
    return False


@inlined
def _branch(state: Search, depth: int) -> None:
    """Write the child that keeps or drops the node's term, as the node's stage says."""
    node, child = state.nodes[depth], state.nodes[depth + 1]
    keep, width = node.stage == KEPT, state.widths[node.term]
    child.stage, child.excess = NEW, node.excess
    child.kept = node.kept | (keep << node.term)
    child.free = node.free & ~(1 << node.term)
    child.kept_columns = node.kept_columns + keep * width
    child.free_columns = node.free_columns - width
    source = depth
    for m in range(node.free_columns, child.free_columns, -1):
        column = m - 1
        for other in range(m):
            owner = state.owners[depth + 1, other] = state.owners[source, other]
            column = other if owner == node.term else column
        lost = _reflect(state, source, depth + 1, PRIMAL if keep else DUAL, column, m)
        _remove(state, depth + 1, column, m - 1)
        child.excess += 0.0 if keep else lost * lost
        source = depth + 1


@inlined
def _reflect(state: Search, source: int, target: int, side: np.int64, column: int, m: int) -> float:
    """Turn a column of A or W onto the last axis, and return the response along that axis."""
    normal, last = state.normal, m - 1
    square = along = 0.0
    for axis in range(m):
        normal[axis] = state.bases[source, side, axis, column]
        square += normal[axis] * normal[axis]
        along += normal[axis] * state.responses[source, axis]
    length = np.copysign(np.sqrt(square), normal[last])
    normal[last] += length
    scale = 1 / (length * normal[last])
    shift = scale * (along + length * state.responses[source, last])
    for axis in range(last):
        state.responses[target, axis] = state.responses[source, axis] - shift * normal[axis]
    for first in range(0, m, LANES):
        _reflect_lanes(state, source, target, first, m, scale)
    return along / length


@inlined
def _reflect_lanes(
    state: Search, source: int, target: int, first: int, m: int, scale: float
) -> None:
    """Reflect one vector of columns of both A and W, and find their new gains and losses."""
    bases, normal, stride = state.bases, state.normal, state.bases.shape[3]
    dual = bases.shape[2] * stride
    old, new = 2 * dual * source + first, 2 * dual * target + first
    a_shift = w_shift = a_square = w_square = a_along = w_along = splat(0.0)
    for axis in range(m):
        a_shift += normal[axis] * load(bases, old + axis * stride)
        w_shift += normal[axis] * load(bases, old + axis * stride + dual)
    a_shift, w_shift = a_shift * scale, w_shift * scale
    for axis in range(m - 1):
        step, y = normal[axis], state.responses[target, axis]
        a = load(bases, old + axis * stride) - step * a_shift
        w = load(bases, old + axis * stride + dual) - step * w_shift
        store(bases, new + axis * stride, a)
        store(bases, new + axis * stride + dual, w)
        a_square, w_square = a_square + a * a, w_square + w * w
        a_along, w_along = a_along + a * y, w_along + w * y
    row = 3 * stride * target + first
    store(state.changes, row + PRIMAL * stride, a_along * a_along / a_square)
    store(state.changes, row + DUAL * stride, w_along * w_along / w_square)
    store(state.changes, row + SHARE * stride, w_along * w_along)


@inlined
def _remove(state: Search, depth: int, column: int, last: int) -> None:
    """Put the last column in the place of one that is no longer free."""
    state.owners[depth, column] = state.owners[depth, last]
    for kind in (PRIMAL, DUAL, SHARE):
        state.changes[depth, kind, column] = state.changes[depth, kind, last]
    for side in (PRIMAL, DUAL):
        for axis in range(last):
            state.bases[depth, side, axis, column] = state.bases[depth, side, axis, last]
