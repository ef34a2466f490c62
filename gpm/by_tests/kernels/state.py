"""The state of a branch and bound search, whose steps and symbols are in `branch.py`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints, aligned
from gpm.compiled.simd import LANES

PRIMAL, DUAL, SHARE = map(np.int64, range(3))
"""A and its gains; W and its losses; and each (W_j'y)². As literals they would compile twice."""
NEW, KEPT, DROPPED = 0, 1, 2
_WIDE = 32
"""A term with more columns is decided first, as every node above it costs their square."""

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


class Search(NamedTuple):
    """The path from the root to the current node, a row for each depth, and the best so far."""

    widths: Ints
    parents: Ints
    """For each term, the mask of the terms that it needs: all of them, or one if `weak`."""
    dependents: Ints
    """The terms that have parents."""
    weak: bool
    wide: int
    """The mask of the wide terms."""
    overlap: float
    """The largest eigenvalue of W'W at the root, where W has unit columns. No node's is larger."""
    nodes: np.ndarray
    bases: Floats
    """(depth, A or W, axis, column), with the columns padded to whole vectors."""
    responses: Floats
    changes: Floats
    """(depth, gain or loss or (W_j'y)², column)."""
    owners: Ints
    """(depth, column): the term."""
    promising: Flags
    """(depth, r): whether keeping r more columns might get under that size's ceiling."""
    affordable: Floats
    """(r,): how many free columns could each be dropped, and stay under that ceiling."""
    normal: Floats
    """Of the current reflection."""
    ranks: Floats
    sums: Floats
    ceilings: Floats
    """For each size, the excess to get under: the best so far, or less if the caller lowers it."""
    best_excess: Floats
    best_terms: Ints


def at_root(
    triangle: Floats, response: Floats, widths: Ints, parents: Sequence[Sequence[int]], weak: bool
) -> Search:
    """The search at its root, where every term is free."""
    m, depths = len(response), len(widths) + 1
    padded = LANES * (m // LANES + 1)
    masks = np.array([sum(1 << parent for parent in each) for each in parents], dtype=np.int64)
    both = np.stack([triangle, np.linalg.inv(triangle).T])
    both /= np.linalg.norm(both, axis=1, keepdims=True)
    state = Search(
        widths=widths,
        parents=masks,
        dependents=np.flatnonzero(masks),
        weak=weak,
        wide=int(np.sum(1 << np.flatnonzero(widths > _WIDE))),
        overlap=float(np.linalg.norm(both[DUAL], 2) ** 2),
        nodes=np.zeros(depths, dtype=NODE),
        bases=aligned(depths, 2, m, padded),
        responses=np.zeros((depths, m)),
        changes=aligned(depths, 3, padded),
        owners=np.tile(np.repeat(np.arange(len(widths)), widths), (depths, 1)),
        promising=np.zeros((depths, m), dtype=bool),
        affordable=np.zeros(padded),
        normal=np.zeros(padded),
        ranks=np.zeros(padded),
        sums=np.zeros(padded),
        ceilings=np.full(m + LANES, np.inf),
        best_excess=np.full(m + LANES, np.inf),
        best_terms=np.zeros(m + LANES, dtype=np.int64),
    )
    state.bases[0, :, :, :m], state.responses[0] = both, response
    state.changes[0, :, :m] = (response @ both)[[PRIMAL, DUAL, DUAL]] ** 2
    state.nodes["free"][0], state.nodes["free_columns"][0] = 2 ** len(widths) - 1, m
    return state
