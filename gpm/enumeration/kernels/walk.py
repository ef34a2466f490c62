"""The depth-first walk over one shard of the tree."""

from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.heredity import has_parents
from gpm.compiled.jit import entry, inlined
from gpm.compiled.lookup import Table
from gpm.enumeration.kernels import work
from gpm.enumeration.kernels.block import BlockScratch, add_block, is_accurate, score_block
from gpm.enumeration.kernels.bound import log_bound
from gpm.enumeration.kernels.masses import add_skipped
from gpm.enumeration.kernels.nodes import mark, project, room_of
from gpm.enumeration.kernels.records import SMALLEST_BLOCK, ZERO, Path, Pruning, Sums, Tree
from gpm.enumeration.kernels.row import RowScratch, add_row, fit_child_row, fit_row, score_row

_SKIP, _ROW, _BLOCK, _CHILD = range(4)
"""What is done at a node. All but the last finish it."""


class Shortcuts(NamedTuple):
    """Scratch memory for blocks, and for rows that are fitted from their parent's factor."""

    block: BlockScratch
    crossed: Floats


@entry
def walk(
    tree: Tree,
    table: Table,
    path: Path,
    row: RowScratch,
    sums: Sums,
    shortcuts: Shortcuts | None,
    pruning: Pruning | None,
    start: Ints,
    base: int,
    stop: int,
    budget: float,
) -> int:
    """Walk from the node that `start` names, until only `stop` terms are open at depth `base`.

    The result is −1 at the end. If the budget of work runs out first, it is the depth of the next
    node, which `path.open` names. What an argument of None leaves unused is not compiled.
    """
    depth, totals, crossed_term = ZERO, sums.totals, ZERO - 1
    path.open[0], to_descend = start[0], len(start) - 1
    while depth > base or to_descend or (depth == base and not 0 < path.open[depth] <= stop):
        n_open, room, step = path.open[depth], room_of(tree, depth), _CHILD
        due, has_row = True, False  # A node is due unless an earlier pass has scored it.
        if not to_descend:
            if totals.work > budget or totals.perfect:
                return depth
            step = _choose(tree, depth, n_open)
            if pruning is not None:
                bound = log_bound(tree, table, pruning, path, depth, row)
                totals.work += work.of_bound(n_open, path.height[depth])
                due = bound < pruning.ceiling or pruning.ceiling == np.inf
                if bound < pruning.floor:
                    add_skipped(totals, bound)
                    step = _SKIP
        if shortcuts is not None and step == _BLOCK:
            totals.work += work.OF_CHECKING_BLOCK
            if not is_accurate(tree, path, depth, shortcuts.block.gram):
                step = _CHILD
            elif due:
                peak = score_block(tree, table, path, depth, shortcuts.block, totals)
                if peak > -np.inf:
                    add_block(path, depth, peak, shortcuts.block, sums)
        if step == _ROW and due:
            n_open, has_row = n_open if room else 0, True
            fit_row(tree, path, depth, n_open, row)
            totals.work += work.of_fitting_row(n_open, path.height[depth], False)
        elif step == _CHILD:
            term = n_open = path.open[depth] = n_open if to_descend else n_open - 1
            totals.work += work.OF_CHILD
            if not has_parents(tree.heredity, path.chosen, term):
                to_descend = 0
                continue
            mark(tree, path, depth, term)
            fitted = False
            if shortcuts is not None and room == 2 and term < tree.plain and not to_descend:
                crossed = shortcuts.crossed
                fitted = fit_child_row(tree, path, depth, term, row, crossed, crossed_term)
            if fitted:
                has_row, crossed_term = due, term
                totals.work += work.of_fitting_row(term, path.height[depth], True)
            else:
                crossed_term = -1
                if project(tree, path, depth, term, totals):
                    depth += 1
                    if to_descend:
                        path.open[depth], to_descend, totals.work = start[depth], to_descend - 1, 0
                    continue
            depth, to_descend = depth + 1, 0
        if has_row:
            score_row(tree, table, path, depth, n_open, row.scores, totals)
            add_row(path, depth, n_open, row, sums)
            totals.work += work.of_scoring_row(n_open, len(path.chosen))
        depth -= 1
        if depth >= 0:
            path.chosen[path.open[depth]] = 0.0
    return -1


@inlined
def _choose(tree: Tree, depth: int, n_open: int) -> int:
    room = room_of(tree, depth)
    if n_open < tree.lacking[depth]:
        return _SKIP
    if n_open == 0 or room == 0 or (room == 1 and n_open <= tree.plain):
        return _ROW
    return _BLOCK if SMALLEST_BLOCK <= n_open <= tree.block_terms[room] else _CHILD
