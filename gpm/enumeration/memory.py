"""The memory that a thread walks in. Its size does not depend on the number of models."""

import threading
from weakref import WeakKeyDictionary

import numpy as np

from gpm.basics.arrays import aligned
from gpm.compiled.simd import LANES
from gpm.enumeration.job import Job
from gpm.enumeration.kernels.block import GROUP, BlockScratch
from gpm.enumeration.kernels.polynomials import CURVE, CURVES, NODES, Curves
from gpm.enumeration.kernels.records import LANE_TERMS, MEMO, Inflation, Path, Tree
from gpm.enumeration.kernels.row import RowScratch
from gpm.enumeration.kernels.walk import Shortcuts

_MEMOS = 1 << 16
"""A power of two."""

type Memory = tuple[Path, RowScratch, Shortcuts | None, np.ndarray]
_MEMORIES: WeakKeyDictionary[Job, dict[int, Memory]] = WeakKeyDictionary()


def memory_for(job: Job) -> Memory:
    """This thread's own. It lasts as long as the job, which keeps its caches warm."""
    by_thread, thread = _MEMORIES.setdefault(job, {}), threading.get_ident()
    if thread not in by_thread:
        width = (len(job.order) // LANES + 3) * LANES  # with room for a row's own model and padding
        shortcuts = None if job.small else Shortcuts(_block(job.tree), aligned(LANES, width))
        row, memos = RowScratch(*aligned(4, width)), np.zeros(_MEMOS if job.bounds else 0, MEMO)
        by_thread[thread] = _root(job.tree), row, shortcuts, memos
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
        rotations=np.empty(2 * (rows + 1)),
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


def _block(tree: Tree) -> BlockScratch:
    n_open = int(tree.block_terms[-1])
    n_low = max(n_open - LANE_TERMS, 0)
    members = np.arange(1 << n_low)[:, None] >> np.arange(n_low) & 1
    sides = tree.starts[min(LANE_TERMS, n_open) : n_open + 1] + 1
    slots = LANES * np.cumsum([tree.starts[n_open], *(sides * (sides + 1) // 2)])
    tags, degrees = np.full((2, CURVES), -1)
    current = np.zeros(LANES, dtype=np.int64), np.zeros(tree.starts[n_low] + 1, dtype=np.int64)
    return BlockScratch(
        vector_columns=members @ np.diff(tree.starts[: n_low + 1]),
        vector_sizes=members.sum(axis=1),
        vector_odds=aligned((1 << n_low) + LANES),
        slots=slots,
        gram=aligned(slots[-1]),
        scores=aligned(1 << n_open),
        priors=aligned((n_low + 1) * LANES),
        sizes=aligned((n_low + 1) * LANES),
        pyramid=aligned(2 * LANES * (1 << n_open) // GROUP),
        without=np.empty(n_open),
        within=np.empty(n_open),
        curves=Curves(aligned(CURVES * CURVE), tags, degrees, aligned(2 * NODES * LANES), *current),
    )
