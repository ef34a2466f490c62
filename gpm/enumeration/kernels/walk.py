"""The depth-first walk over one shard of the tree."""

from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.heredity import has_parents
from gpm.compiled.jit import entry, inlined
from gpm.compiled.lookup import Table
from gpm.enumeration.kernels.block import BlockSpace, add_block, is_accurate, score_block
from gpm.enumeration.kernels.bound import Memos, log_bound
from gpm.enumeration.kernels.masses import log_add
from gpm.enumeration.kernels.nodes import mark, project, room_of
from gpm.enumeration.kernels.polynomials import Curves
from gpm.enumeration.kernels.records import (
    HIGHEST_SKIPPED,
    PERFECT,
    SKIPPED,
    SMALLEST_BLOCK,
    WORK,
    ZERO,
    Lists,
    Path,
    Pruning,
    Sums,
    Tree,
)
from gpm.enumeration.kernels.row import RowSpace, add_row, fit_child_row, fit_row, score_row

_SKIP, _ROW, _BLOCK, _CHILD = range(4)
"""What is done at a node. All but the last finish it."""


class Scratch(NamedTuple):
    rotations: Floats
    row: RowSpace
    block: BlockSpace
    curves: Curves
    memos: Memos


@entry
def walk(
    tree: Tree,
    table: Table,
    pruning: Pruning,
    path: Path,
    scratch: Scratch,
    sums: Sums,
    lists: Lists,
    start: Ints,
    base: int,
    stop: int,
    budget: float,
) -> int:
    """Walk from the node that `start` names, until only `stop` terms are open at depth `base`.

    The result is −1 at the end. If the budget of work runs out first, it is the depth of the next
    node, which `path.open` names.
    """
    depth, scalars, row = ZERO, sums.scalars, scratch.row
    row.held[0] = -1
    path.open[0], unvisited = start[0], len(start) - 1
    while depth > base or unvisited or (depth == base and not 0 < path.open[depth] <= stop):
        r, room, step = path.open[depth], room_of(tree, depth), _CHILD
        due, has_row = True, False
        if not unvisited:
            if scalars[WORK] > budget or scalars[PERFECT]:
                return depth
            bound = _bound(tree, table, pruning, path, depth, scratch, scalars)
            step = _SKIP if bound < pruning.floor else _choose(tree, path, depth, scratch, scalars)
            due = bound < pruning.ceiling or pruning.ceiling == np.inf
        if step == _BLOCK and due:
            peak = score_block(tree, table, path, depth, scratch.block, scratch.curves, sums)
            if peak > -np.inf:
                add_block(path, depth, peak, scratch.block, sums, lists)
        elif step == _ROW and due:
            r, has_row = r if room else 0, True
            fit_row(tree, path, depth, r, row)
            scalars[WORK] += r * path.height[depth] / 12
        elif step == _CHILD:
            r = path.open[depth] = r if unvisited else r - 1
            scalars[WORK] += 5
            if not has_parents(tree.heredity, path.chosen, r):
                unvisited = 0
                continue
            mark(tree, path, depth, r)
            paired = room == 2 and r < tree.plain and not unvisited
            if paired and fit_child_row(tree, path, depth, r, row):
                has_row = due
                scalars[WORK] += r * (1 + min(r / 2, path.height[depth]) / 20)
            else:
                row.held[0] = -1
                scalars[WORK] += _cost_of_projecting(tree, path, depth, r)
                if project(tree, path, depth, r, scratch.rotations):
                    depth += 1
                    if unvisited:
                        path.open[depth], unvisited = start[depth], unvisited - 1
                        scalars[WORK] = 0
                    continue
            depth, unvisited = depth + 1, 0
        if has_row:
            score_row(tree, table, path, depth, r, row.scores, sums)
            add_row(path, depth, r, row, sums, lists)
            scalars[WORK] += 100 + 7 * r + len(path.chosen) / 8
        depth -= 1
        if depth >= 0:
            path.chosen[path.open[depth]] = 0.0
    return -1


@inlined
def _bound(
    tree: Tree,
    table: Table,
    pruning: Pruning,
    path: Path,
    depth: int,
    scratch: Scratch,
    scalars: Floats,
) -> float:
    """The node's bound if there is pruning. It is added to the skipped mass if below the floor."""
    if pruning.floor == -np.inf:
        return np.inf
    bound = log_bound(tree, table, pruning, path, depth, scratch.row, scratch.memos)
    scalars[WORK] += 130 + path.open[depth] * min(path.open[depth], path.height[depth]) / 20
    if bound < pruning.floor:
        scalars[SKIPPED] = log_add(scalars[SKIPPED], bound)
        scalars[HIGHEST_SKIPPED] = max(scalars[HIGHEST_SKIPPED], bound)
    return bound


@inlined
def _choose(tree: Tree, path: Path, depth: int, scratch: Scratch, scalars: Floats) -> int:
    r, room = path.open[depth], room_of(tree, depth)
    if r < tree.lacking[depth]:
        return _SKIP
    if r == 0 or room == 0 or (room == 1 and r <= tree.plain):
        return _ROW
    if SMALLEST_BLOCK <= r <= tree.block_terms[room]:
        scalars[WORK] += 150
        if is_accurate(tree, path, depth, scratch.block.gram):
            return _BLOCK
    return _CHILD


@inlined
def _cost_of_projecting(tree: Tree, path: Path, depth: int, term: int) -> float:
    end = tree.starts[term + 1]
    width, height = end - tree.starts[term], min(end, path.height[depth])
    return 30 + width * height * (6 + (width if room_of(tree, depth) == 1 else end) / 6)
