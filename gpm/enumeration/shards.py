"""Shards of the tree: walking one for a while, and splitting what is left of it."""

from dataclasses import dataclass, replace

import numpy as np

from gpm.basics.arrays import Ints
from gpm.compiled.simd import LANES
from gpm.enumeration.job import Job
from gpm.enumeration.kernels import records
from gpm.enumeration.kernels.records import Lists, Shortlist, Sums
from gpm.enumeration.kernels.walk import walk
from gpm.enumeration.memory import memory_for
from gpm.enumeration.tally import Ranking, Tally


@dataclass(frozen=True)
class Shard:
    """A stretch of the walk. It ends when only `stop` terms are open at depth `base`."""

    start: tuple[int, ...]
    """The terms of the first node's model, and then the number of its open terms."""
    base: int = 0
    stop: int = 0
    budget: float = 4e6
    """The nominal nanoseconds after which the rest of it is handed back."""

    def share(self, job: Job) -> float:
        """The part of all models that lies in it, as if all were allowed."""
        depths = np.arange(self.base, len(self.start))
        logs, root = job.log_counts, job.log_counts[-1, -1]
        ahead = np.exp(logs[self.start[self.base :], job.max_size - depths] - root).sum()
        return float(
            ahead - np.exp(logs[self.stop, job.max_size - self.base] - root) * (self.stop > 0)
        )

    def halves(self, job: Job) -> list["Shard"]:
        """Two shards of like size, or this one alone if a cut could fall in a block or a row."""
        if 0 < self.stop == self.start[self.base] and self.base + 1 < len(self.start):
            return replace(self, base=self.base + 1, stop=0).halves(job)
        r, room = self.start[self.base], job.max_size - self.base
        lowest = max(self.stop, job.tree.block_terms[room]) + 1
        highest = r if self.base + 1 < len(self.start) else r - 1
        if room < 2 or lowest > highest:
            return [self]
        logs = job.log_counts[:, room]
        middle = np.logaddexp(logs[self.stop], logs[highest + 1]) - np.log(2)
        cut = int(np.clip(np.searchsorted(logs, middle - 0.35 / r, "right") - 1, lowest, highest))
        return [replace(self, stop=cut), replace(self, start=(*self.start[: self.base], cut))]


@dataclass(frozen=True)
class Limits:
    """What is known when a shard starts. The two bars save work, and never change the outcome."""

    floor: float = -np.inf
    ceiling: float = np.inf
    top_bar: float = np.inf
    draw_bar: float = np.inf


@dataclass(frozen=True, eq=False)
class Outcome:
    tally: Tally
    work: float
    log_skipped: float
    highest_skipped: float
    perfect: Ints | None
    """The terms of a model that fits perfectly."""
    rest: Shard | None


def run_shard(job: Job, shard: Shard, limits: Limits) -> Outcome:
    tree, p = job.tree, len(job.order)
    path, scratch = memory_for(job)
    path.chosen[:], sums = 0, _no_sums(p, job.max_size)
    top = _shortlist(job.top, job.max_size, limits.top_bar)
    draws = _shortlist(job.n_draws, job.max_size, limits.draw_bar)
    pruning = job.pruning._replace(floor=float(limits.floor), ceiling=float(limits.ceiling))
    state = path, scratch, sums, Lists(top, draws)
    where = np.array(shard.start), shard.base, shard.stop, shard.budget
    depth = walk(tree, job.table, pruning, *state, *where)
    rest = None if depth < 0 else replace(shard, start=tuple(path.open[: depth + 1].tolist()))
    shift, models, work, log_skipped, highest_skipped, perfect = sums.scalars.tolist()
    masses = sums.inclusion[:p], sums.exclusion[:p], sums.sizes[: job.max_size + 1]
    return Outcome(
        Tally(shift, *masses, _ranking(top), _ranking(draws), round(models)),
        work,
        log_skipped,
        highest_skipped,
        sums.perfect[sums.perfect >= 0] if perfect else None,
        rest,
    )


def load_kernel(job: Job) -> None:
    """Load or compile the walk on this thread, which Ctrl-C can interrupt, unlike a worker's."""
    if not getattr(walk, "signatures", None):
        run_shard(job, Shard((0,)), Limits())


def _no_sums(p: int, max_size: int) -> Sums:
    scalars = np.zeros(6)
    scalars[[records.SHIFT, records.SKIPPED, records.HIGHEST_SKIPPED]] = -np.inf
    inclusion, exclusion = np.zeros((2, p + LANES))
    return Sums(
        inclusion, exclusion, np.zeros(max_size + p + 2), scalars, np.full(max_size + 1, -1)
    )


def _shortlist(most: int, max_size: int, bar: float) -> Shortlist:
    """Placeholders that lose to any model below the bar. Their serial number is infinite."""
    heap = np.empty((max(most, 1), 3))
    heap[:, 0], heap[:, 1], heap[:, 2] = bar if most else -np.inf, np.inf, np.arange(len(heap))
    return Shortlist(heap, np.empty((len(heap), max_size), dtype=np.int32), np.zeros(1, np.int64))


def _ranking(shortlist: Shortlist) -> Ranking:
    keys, serials, rows = shortlist.heap[shortlist.heap[:, 1] < np.inf].T
    order = np.lexsort((serials, keys))
    return Ranking(keys[order], shortlist.models[rows[order].astype(np.int64)])
