"""Moving from a node to a child, by Givens rotations of the triangular factor.

Dropping the last open term leaves the factor triangular. Adding it takes one sweep of rotations for
each column. So every node is as accurate as a QR decomposition of its own.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, load, splat, store
from gpm.enumeration.kernels import work
from gpm.enumeration.kernels.inflation import is_singular_with
from gpm.enumeration.kernels.records import Path, Record, Tree

_LEAST_SQUARES = 1e-290
"""Entries with a smaller sum of squares are left as they are: its root would lose its digits."""


@inlined
def column_start(rows: int, column: int) -> int:
    """Where a column begins in a factor. Its entries lie LANES apart."""
    return (column & -LANES) * rows + (column & (LANES - 1))


@inlined
def at(array: np.ndarray, index: int) -> Any:
    """array[index], without the test for a negative index."""
    return array[np.uint64(index)]


class Node(NamedTuple):
    factor: Floats
    response: Floats
    rows: int
    """In each strip of the factor."""
    height: int
    """Those in use."""
    z: float


@inlined
def node_at(tree: Tree, path: Path, depth: int) -> Node:
    factor = path.factors[depth - 1] if depth else tree.factor
    rows = len(tree.response) - 1
    return Node(factor, path.responses[depth], rows, path.height[depth], path.tails[depth, 0])


@inlined
def room_of(tree: Tree, depth: int) -> int:
    """How many terms may still be added."""
    return len(tree.log_size_weights) - 1 - depth


@inlined
def fullest_z(tree: Tree, path: Path, depth: int) -> float:
    """No model below the node has a lower z."""
    return path.tails[depth, min(tree.starts[path.open[depth]], path.height[depth])]


@inlined
def mark(tree: Tree, path: Path, depth: int, term: int) -> None:
    """Write down the child that adds a term, all but its factor."""
    path.open[depth + 1], path.chosen[term] = term, 1.0
    path.columns[depth + 1] = path.columns[depth] + tree.starts[term + 1] - tree.starts[term]
    path.log_odds[depth + 1] = path.log_odds[depth] + tree.log_odds[term]
    path.seed[depth + 1] = path.seed[depth] + tree.keys[term]


@inlined
def project(tree: Tree, path: Path, depth: int, term: int, totals: Record) -> bool:
    """Work out the factor of the child that adds a term. False if that model is singular."""
    first, end = tree.starts[term], tree.starts[term + 1]
    needed = first if room_of(tree, depth) == 1 else 0  # A leaf needs none of the open columns.
    source, height, rotations = depth, path.height[depth], path.rotations
    totals.work += work.of_projecting(end - first, min(end, height), end - needed)
    if path.columns[depth] + end - first >= len(tree.possible):
        return False
    for column in range(end - 1, first - 1, -1):
        factor, response, rows, _, z = node_at(tree, path, source)
        height = min(height, column + 1)
        share = _aim(factor, column_start(rows, column), height, rotations)
        count = path.columns[depth] + end - 1 - column
        if is_singular_with(tree, path, count, column, share):
            return False
        overlaps = path.inflation.overlaps[count if tree.dependent else 0]
        node = Node(factor, response, rows, height, z)
        _rotate(node, path.factors[depth], overlaps, needed, column, rotations)
        _rotate_response(path.responses, path.tails, source, depth + 1, height, rotations)
        source, height = depth + 1, height - 1
    path.height[depth + 1] = height
    return True


@hot
def _aim(factor: Floats, start: int, height: int, rotations: Floats) -> float:
    """Find the rotations that fold a column into its first row, and return its sum of squares."""
    if height == 0:
        return 0.0
    length = at(factor, start + (height - 1) * LANES)
    squares = length * length
    for row in range(height - 2, -1, -1):
        entry, below = at(factor, start + row * LANES), length
        squares += entry * entry
        length = math.sqrt(squares)
        inverse, turns = 1 / length, squares > _LEAST_SQUARES
        rotations[np.uint64(2 * row)] = entry * inverse if turns else 1.0
        rotations[np.uint64(2 * row + 1)] = below * inverse if turns else 0.0
        length = length if turns else entry
    return squares


@hot
def _rotate(
    node: Node, target: Floats, top_row: Floats, first: int, end: int, rotations: Floats
) -> None:
    """Rotate the columns from `first` up to `end`, and move their first row to `top_row`."""
    source, _, rows, height, _ = node
    for column in range(first & -LANES, end if first < end else 0, LANES):
        start, carry, top = column * rows, splat(0.0), column + LANES
        if top >= height:
            carry, top = load(source, start + (height - 1) * LANES), height - 1
        for row in range(top - 1, -1, -1):
            cos, sin = at(rotations, 2 * row), at(rotations, 2 * row + 1)
            entries = load(source, start + row * LANES)
            store(target, start + row * LANES, cos * carry - sin * entries)
            carry = sin * carry + cos * entries
        store(top_row, column, carry)


@hot
def _rotate_response(
    responses: Floats, tails: Floats, source: int, target: int, height: int, rotations: Floats
) -> None:
    old, new, sums = responses[source], responses[target], tails[target]
    carry, squares = old[height - 1], tails[source, height]
    sums[height - 1] = squares
    for row in range(height - 2, -1, -1):
        cos, sin, entry = at(rotations, 2 * row), at(rotations, 2 * row + 1), at(old, row)
        rotated = cos * carry - sin * entry
        carry = sin * carry + cos * entry
        squares += rotated * rotated
        new[np.uint64(row)], sums[np.uint64(row)] = rotated, squares
