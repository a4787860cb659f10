"""Processes, for work that holds the GIL."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def across(work: Callable[[Job], Result], jobs: Sequence[Job], workers: int) -> Iterator[Result]:
    """Results in order. The first job runs here, so that the workers find the kernels compiled."""
    if workers <= 1 or len(jobs) <= 2:
        yield from map(work, jobs)
        return
    yield work(jobs[0])
    pool = ProcessPoolExecutor(min(workers, len(jobs) - 1), get_context("spawn"))
    try:
        yield from pool.map(work, jobs[1:])
    finally:
        pool.shutdown(cancel_futures=True)
