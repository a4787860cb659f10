"""Processes, for work that holds the GIL."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context, parent_process
from threading import Thread
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def across(work: Callable[[Job], Result], jobs: Sequence[Job], workers: int) -> Iterator[Result]:
    """Results in order. The first job runs here, so that the workers find the kernels compiled."""
    if workers <= 1 or len(jobs) <= 2:
        yield from map(work, jobs)
        return
    yield work(jobs[0])
    pool = ProcessPoolExecutor(min(workers, len(jobs) - 1), get_context("spawn"), _end_with_parent)
    try:
        yield from pool.map(work, jobs[1:])
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """Otherwise the workers of a killed job wait for more work for ever."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    Thread(target=watch, daemon=True).start()
