"""One pass over the tree, shard by shard, on threads or on a dask.distributed client."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpm.basics.parallel import Workers
from gpm.data.terms import Terms
from gpm.enumeration.job import Job
from gpm.enumeration.shards import Limits, Shard, ShardResult, run_shard
from gpm.enumeration.tally import Tally, panel_size, perfect_fit

_MOST_SHARDS = 512
"""No shard is split while this many are unfinished."""
_LARGEST_BUDGET = 1.5e8
"""In nominal nanoseconds. It is how long Ctrl-C may have to wait."""


@dataclass(frozen=True, eq=False)
class Pass:
    tally: Tally
    """Of this pass and the earlier ones."""
    work: float = 0.0
    log_skipped: float = -np.inf
    highest_skipped: float = -np.inf


@dataclass(frozen=True, eq=False)
class Dispatcher:
    job: Job
    terms: Terms
    workers: Workers
    shared_job: Any
    """The job as the workers know it."""

    def run(self, tally: Tally, limits: Limits, advance: Callable[[float], None]) -> Pass:
        """Add the models within the limits to the tally.

        Shards are merged and split in the order in which they were made, and end by a count of
        their work. So neither the number of workers nor their speed can change a bit of the result.
        """
        job, done = self.job, Pass(tally)
        waiting = deque([Shard((len(job.order),))])
        running: deque[tuple[Shard, Future[ShardResult]]] = deque()
        while waiting or running:
            while waiting and len(running) < 4 * self.workers.count:
                shard = waiting.popleft()
                running.append((shard, self._submit(shard, limits, done.tally)))
            shard, future = running.popleft()
            outcome = future.result()
            if outcome.perfect is not None:
                raise perfect_fit(self.terms, job.order[outcome.perfect])
            done = Pass(
                done.tally.merged(outcome.tally, job.top, job.n_draws),
                done.work + outcome.work,
                float(np.logaddexp(done.log_skipped, outcome.log_skipped)),
                max(done.highest_skipped, outcome.highest_skipped),
            )
            if rest := outcome.rest:
                rest = replace(rest, budget=min(2 * shard.budget, _LARGEST_BUDGET))
                crowded = len(waiting) + len(running) >= _MOST_SHARDS
                waiting.extend([rest] if crowded else rest.halves(job))
            advance(shard.share(job) - (rest.share(job) if rest else 0))
        return done

    def _submit(self, shard: Shard, limits: Limits, tally: Tally) -> Future[ShardResult]:
        top_bar, draw_bar = tally.top.bar(self.job.top), tally.draws.bar(self.job.n_draws)
        panel_bar = tally.panel.bar(panel_size(len(self.job.order)))
        limits = replace(limits, top_bar=top_bar, draw_bar=draw_bar, panel_bar=panel_bar)
        return self.workers.executor.submit(run_shard, self.shared_job, shard, limits)
