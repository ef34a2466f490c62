"""Where a study's tasks run. Much of a task is Python, so local cores are used by processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import islice
from typing import Any

from threadpoolctl import threadpool_limits

from gpm.basics.parallel import count_workers, workers


def as_finished[T, R](
    function: Callable[[T], R], tasks: Sequence[T], cores: int | None, client: Any
) -> Iterator[R]:
    """Yield the results in any order. Only a few tasks wait at a time."""
    count = min(count_workers(cores, client), len(tasks))
    waiting, running = iter(tasks), set[Future[R]]()
    with _processes(count) if client is None and count > 1 else _in_place(client) as executor:
        while running := running | {
            executor.submit(function, task) for task in islice(waiting, 2 * count - len(running))
        }:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in finished)


@contextmanager
def _in_place(client: Any) -> Iterator[Executor]:
    """The client's workers, or else one thread."""
    with workers(1, client) as pool, threadpool_limits(1):
        yield pool.executor


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    executor = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield executor
    except BrokenProcessPool as error:
        raise ChildProcessError("a worker process died. Finished tasks are kept") from error
    finally:
        executor.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """Use one core, leave Ctrl-C to the parent, and do not outlive it."""

    def exit_with(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with, args=[multiprocessing.parent_process()], daemon=True).start()
