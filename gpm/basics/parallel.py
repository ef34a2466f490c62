"""One way to run tasks, for local threads and for a dask.distributed client."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from gpm.basics import validate


@dataclass(frozen=True, eq=False)
class Workers:
    executor: Executor
    count: int
    client: Any = None

    def shared(self, value: Any) -> Any:
        """A stand-in for an argument of many tasks, which is sent to a cluster only once.

        It is a task's result and not scattered data, so it outlives the loss of any worker.
        """
        return value if self.client is None else self.client.submit(lambda: value, pure=False)


def count_workers(cores: int | None, client: Any) -> int:
    if client is not None:
        if not hasattr(client, "get_executor"):
            raise ValueError(f"client must be a dask.distributed Client; got {client!r}")
        return max(sum(client.nthreads().values()), 1)
    if cores is not None:
        return validate.count("cores", cores)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def workers(cores: int | None = None, client: Any = None) -> Iterator[Workers]:
    """The client's workers, or else threads. Leaving cancels the tasks that have not begun."""
    count = count_workers(cores, client)
    executor = ThreadPoolExecutor(count) if client is None else client.get_executor(pure=False)
    try:
        yield Workers(executor, count, client)
    finally:
        executor.shutdown(wait=False, **({"cancel_futures": True} if client is None else {}))
