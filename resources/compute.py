"""Where tasks run: in this process, in local processes, or on a Dask cluster that shares the home."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Self, TypeVar
from unittest.mock import patch

from pseudosim.errors import InputError
from pseudosim.threads import available
from pseudosim_assets.resources.settings import Compute

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_CONNECT_S = 10
_FIRST_WORKER_S = 120
_THREAD_LIMITS = ("PSEUDOSIM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Workers:
    """Started when first needed. `release` frees what tasks kept in a process that outlives the run."""

    def __init__(self, settings: Compute, release: Callable[[], None]) -> None:
        self._settings = settings
        self._release = release
        self._stack = ExitStack()
        self._stack.callback(release)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    @property
    def count(self) -> int:
        if self._settings.scheduler:
            return max(1, sum(self._client.nthreads().values()))
        return self._settings.workers or available()

    def stay_here(self) -> None:
        """For tasks that take less time than starting workers would."""
        self._settings = Compute(workers=1)

    def map(self, work: Callable[[Task], Outcome], tasks: Sequence[Task], gpu: bool = False) -> Iterator[Outcome]:
        """Outcomes as they finish. With `gpu`, each GPU takes one task at a time, and so does a machine without."""
        if not tasks:
            return
        if self._settings.scheduler:
            yield from self._on_cluster(work, tasks, gpu)
            return
        devices = _devices() if gpu else [{}] * self.count
        if len(devices := devices[: len(tasks)]) <= 1:
            yield from map(work, tasks)
            return
        with ExitStack() as stack:
            pool, threads = _pool(devices, stack), str(max(1, available() // len(devices)))
            try:
                # Submitting starts the workers, and their libraries read these as they load.
                with patch.dict(os.environ, dict.fromkeys(_THREAD_LIMITS, threads)):
                    finishing = as_completed([pool.submit(work, task) for task in tasks])
                for future in finishing:
                    yield future.result()
            except BrokenProcessPool as error:
                raise ChildProcessError(
                    "A worker process died, perhaps for lack of memory. Finished scenes are kept. "
                    "`pseudosim config compute.workers N` runs fewer at once."
                ) from error

    def _on_cluster(self, work: Callable[[Task], Outcome], tasks: Sequence[Task], gpu: bool) -> Iterator[Outcome]:
        import distributed

        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        resources = {"GPU": 1} if gpu and any(worker["resources"].get("GPU") for worker in workers) else None
        futures = self._client.map(work, tasks, pure=False, resources=resources)
        try:
            for future in distributed.as_completed(futures, loop=self._client.loop):
                yield future.result()
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise ChildProcessError(f"The cluster lost a task for good. Finished scenes are kept. {error}") from error

    @cached_property
    def _client(self) -> Any:
        from distributed import Client

        address = self._settings.scheduler
        try:
            client = self._stack.enter_context(Client(address, timeout=_CONNECT_S, set_as_default=False))
            client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler with a worker answers at {address}: {error}") from error
        self._stack.callback(lambda: client.status == "running" and client.run(self._release, on_error="ignore"))
        return client


def _devices() -> list[dict[str, str]]:
    import torch

    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    return [{"CUDA_VISIBLE_DEVICES": device} for device in visible[:count]] or [{}]


def _pool(environments: Sequence[dict[str, str]], stack: ExitStack) -> Executor:
    context = multiprocessing.get_context("spawn")
    orphaned, alive = context.Pipe(duplex=False)
    queue = context.SimpleQueue()
    for environment in environments:
        queue.put(environment)
    pool = stack.enter_context(ProcessPoolExecutor(len(environments), context, _start_worker, (queue, orphaned)))
    # After an error or Ctrl-C the workers end at once, as they do if this process is killed.
    stack.push(lambda failed, *_: alive.close() if failed else None)
    return pool


def _start_worker(environments: Any, orphaned: Any) -> None:
    os.environ.update(environments.get())
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        orphaned.poll(None)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
