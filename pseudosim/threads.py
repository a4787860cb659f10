"""Threads for kernels that release the GIL. Unlike numba's own pool, these survive a fork, as in a DataLoader."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def available() -> int:
    """The cores that this process may use, or fewer if `PSEUDOSIM_THREADS` says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, int(os.environ.get("PSEUDOSIM_THREADS", cores))))


def spread(work: Callable[[int, int], object], count: int, chunk: int, threads: int | None = None) -> None:
    """Call `work(first, stop)` on consecutive chunks of `range(count)`."""
    firsts = range(0, count, chunk)
    workers = min(threads or available(), len(firsts))
    if workers <= 1:
        work(0, count)
        return
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(lambda first: work(first, min(first + chunk, count)), firsts))
