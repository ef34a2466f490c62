"""Shards of the tree: walking one for a while, and splitting what is left of it."""

from dataclasses import dataclass, replace

import numpy as np

from gpm.basics.arrays import Ints
from gpm.compiled.simd import LANES
from gpm.enumeration.job import Job
from gpm.enumeration.kernels.records import ENTRY, TOTALS, Pruning, Shortlist, Sums
from gpm.enumeration.kernels.walk import walk
from gpm.enumeration.memory import memory_for
from gpm.enumeration.tally import Ranking, Tally, panel_size

_UNUSED = np.iinfo(np.int64).max
"""The serial number of a placeholder in a shortlist."""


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
        beyond = np.exp(logs[self.stop, job.max_size - self.base] - root) if self.stop else 0.0
        return float(ahead - beyond)

    def halves(self, job: Job) -> list["Shard"]:
        """Two shards of like size, or this one alone if a cut could fall in a block or a row."""
        if 0 < self.stop == self.start[self.base] and self.base + 1 < len(self.start):
            return replace(self, base=self.base + 1, stop=0).halves(job)
        n_open, room = self.start[self.base], job.max_size - self.base
        lowest = max(self.stop, job.tree.block_terms[room]) + 1
        highest = n_open if self.base + 1 < len(self.start) else n_open - 1
        if room < 2 or lowest > highest:
            return [self]
        logs = job.log_counts[:, room]
        middle = np.logaddexp(logs[self.stop], logs[highest + 1]) - np.log(2)
        middle -= 0.35 / n_open  # A near tie goes to the lower cut.
        cut = int(np.clip(np.searchsorted(logs, middle, "right") - 1, lowest, highest))
        return [replace(self, stop=cut), replace(self, start=(*self.start[: self.base], cut))]


@dataclass(frozen=True)
class Limits:
    """What is known when a shard starts. The bars save work, and never change the outcome."""

    floor: float = -np.inf
    ceiling: float = np.inf
    top_bar: float = np.inf
    draw_bar: float = np.inf
    panel_bar: float = np.inf


@dataclass(frozen=True, eq=False)
class ShardResult:
    tally: Tally
    work: float
    log_skipped: float
    highest_skipped: float
    perfect: Ints | None
    """The terms of a model that fits perfectly."""
    rest: Shard | None


def run_shard(job: Job, shard: Shard, limits: Limits) -> ShardResult:
    path, row, shortcuts, memos = memory_for(job)
    path.chosen[:], sums, p = 0, _no_sums(job, limits), len(job.order)
    pruning = job.bounds and Pruning(float(limits.floor), float(limits.ceiling), *job.bounds, memos)
    where = np.array(shard.start), shard.base, shard.stop, shard.budget
    depth = walk(job.tree, job.table, path, row, sums, shortcuts, pruning, *where)
    masses = sums.inclusion[:p], sums.exclusion[:p], sums.sizes[: job.max_size + 1]
    totals, (top, draws, panel) = sums.totals, map(_ranking, (sums.top, *sums.draws))
    perfect = np.append(path.open[: totals["perfect_depth"]], totals["perfect_term"])
    return ShardResult(
        Tally(totals["shift"], *masses, top, draws, round(totals["models"]), panel),
        totals["work"],
        totals["log_skipped"],
        totals["highest_skipped"],
        perfect[perfect >= 0] if totals["perfect"] else None,
        None if depth < 0 else replace(shard, start=tuple(path.open[: depth + 1].tolist())),
    )


def load_kernel(job: Job) -> None:
    """Load or compile the walk on this thread, which Ctrl-C can interrupt, unlike a worker's."""
    run_shard(job, Shard((0,)), Limits())


def _no_sums(job: Job, limits: Limits) -> Sums:
    p, [totals] = len(job.order), np.zeros(1, TOTALS)
    totals["shift"] = totals["log_skipped"] = totals["highest_skipped"] = -np.inf
    inclusion, exclusion = np.zeros((2, p + LANES))
    top = _shortlist(job.top, job.max_size, limits.top_bar)
    draws = _shortlist(job.n_draws, job.max_size, limits.draw_bar)
    panel = _shortlist(panel_size(p) if job.n_draws else 0, job.max_size, limits.panel_bar)
    sizes = np.zeros(job.max_size + p + 2)
    return Sums(inclusion, exclusion, sizes, totals, top, (draws, panel), job.seeds)


def _shortlist(most: int, max_size: int, bar: float) -> Shortlist:
    """Placeholders that lose to any model below the bar."""
    heap = np.empty(max(most, 1), ENTRY)
    heap["key"] = bar if most else -np.inf
    heap["serial"], heap["row"] = _UNUSED, np.arange(len(heap))
    return Shortlist(heap, np.empty((len(heap), max_size), dtype=np.int32))


def _ranking(shortlist: Shortlist) -> Ranking:
    entries = shortlist.heap[shortlist.heap["serial"] != _UNUSED]
    order = np.lexsort((entries["serial"], entries["key"]))
    return Ranking(entries["key"][order], shortlist.models[entries["row"][order]])
