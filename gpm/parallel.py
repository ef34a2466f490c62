"""One map over independent tasks, for local threads and for a dask.distributed client."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

from gpm import validate


def as_finished[T, R](
    function: Callable[[T], R], tasks: Iterable[T], *, cores: int | None = None, client: Any = None
) -> Iterator[R]:
    """Yield the results in any order. Only a few tasks wait at a time, and leaving cancels them."""
    if client is None:
        workers = (os.cpu_count() or 1) if cores is None else validate.count("cores", cores)
        executor = ThreadPoolExecutor(workers)
    else:
        workers, executor = max(sum(client.nthreads().values()), 1), client.get_executor(pure=False)
    tasks, running = iter(tasks), set[Future[R]]()
    try:
        while running := running | {
            executor.submit(function, task) for task in islice(tasks, 2 * workers - len(running))
        }:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in finished)
    finally:
        for future in running:
            future.cancel()
        executor.shutdown(wait=False)
