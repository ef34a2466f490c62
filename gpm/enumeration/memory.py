"""The memory that a thread walks in. Its size does not depend on the number of models."""

import threading
from weakref import WeakKeyDictionary

import numpy as np

from gpm.basics.arrays import aligned
from gpm.compiled.simd import LANES
from gpm.enumeration.job import Job
from gpm.enumeration.kernels.block import GROUP, BlockSpace
from gpm.enumeration.kernels.bound import MEMOS, Memos
from gpm.enumeration.kernels.polynomials import CURVE, CURVES, NODES, Curves
from gpm.enumeration.kernels.records import LANE_TERMS, PIVOTS, Inflation, Path, Tree
from gpm.enumeration.kernels.row import RowSpace
from gpm.enumeration.kernels.walk import Scratch

_MEMORIES: WeakKeyDictionary[Job, dict[int, tuple[Path, Scratch]]] = WeakKeyDictionary()


def memory_for(job: Job) -> tuple[Path, Scratch]:
    """This thread's own. It lasts as long as the job, which keeps its caches warm."""
    by_thread, thread = _MEMORIES.setdefault(job, {}), threading.get_ident()
    if thread not in by_thread:
        by_thread[thread] = _root(job.tree), _scratch(job.tree)
    return by_thread[thread]


def _root(tree: Tree) -> Path:
    p, depths, rows = len(tree.log_odds), len(tree.log_size_weights), len(tree.response) - 1
    path = Path(
        open=np.zeros(depths, dtype=np.int64),
        columns=np.zeros(depths, dtype=np.int64),
        height=np.full(depths, rows),
        log_odds=np.zeros(depths),
        seed=np.full(depths, tree.keys[-1]),
        chosen=np.zeros(p + LANES),
        factors=aligned(depths - 1, len(tree.factor)),
        responses=np.empty((depths, rows + 1)),
        tails=np.empty((depths, rows + 1)),
        inflation=_inflation(tree),
    )
    path.responses[0] = tree.response
    path.tails[0] = np.cumsum(tree.response[::-1] ** 2)[::-1]
    return path


def _inflation(tree: Tree) -> Inflation:
    counts = len(tree.possible) + 1
    rows = counts if tree.dependent else 1
    inverse, factors = aligned(2, rows, (rows // LANES + 1) * LANES)
    return Inflation(aligned(rows, tree.starts[-1] + LANES), inverse, factors, np.ones(counts))


def _scratch(tree: Tree) -> Scratch:
    width = (len(tree.log_odds) // LANES + 3) * LANES
    scores, masses, squares, products = aligned(4, width)
    row = RowSpace(scores, masses, squares, products, aligned(PIVOTS, width), np.full(1, -1))
    tags, degrees = np.full((2, CURVES), -1)
    curves = Curves(aligned(CURVES * CURVE), tags, degrees, aligned(2 * NODES * LANES))
    memos = Memos(np.zeros((MEMOS, 2), dtype=np.int64), np.empty(MEMOS))
    return Scratch(np.empty(2 * len(tree.response)), row, _block_space(tree), curves, memos)


def _block_space(tree: Tree) -> BlockSpace:
    r = int(tree.block_terms[-1])
    bits = max(r - LANE_TERMS, 0)
    members = np.arange(1 << bits)[:, None] >> np.arange(bits) & 1
    sides = tree.starts[min(LANE_TERMS, r) : r + 1] + 1
    slots = LANES * np.cumsum([tree.starts[r], *(sides * (sides + 1) // 2)])
    return BlockSpace(
        vector_columns=members @ np.diff(tree.starts[: bits + 1]),
        vector_sizes=members.sum(axis=1),
        vector_odds=aligned((1 << bits) + LANES),
        lane_columns=np.zeros(LANES, dtype=np.int64),
        slots=slots,
        gram=aligned(slots[-1]),
        scores=aligned(1 << r),
        priors=aligned((bits + 1) * LANES),
        curve_starts=np.zeros(tree.starts[bits] + 1, dtype=np.int64),
        sizes=aligned((bits + 1) * LANES),
        pyramid=aligned(2 * LANES * (1 << r) // GROUP),
        sides=np.empty((r, 2)),
    )
