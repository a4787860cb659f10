"""A real Dask scheduler and workers on loopback."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, Nanny, Scheduler, SpecCluster, get_worker

from pseudosim.errors import InputError
from pseudosim_assets.resources.compute import Workers
from pseudosim_assets.resources.settings import Compute
from pseudosim_assets.run import Request, run
from tests.workflow.support import stale, tables, unrun_copy, wait_for


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    worker = {**local, "nthreads": 1, "local_directory": str(tmp_path_factory.mktemp("dask"))}
    workers = {
        "cpu": {"cls": Nanny, "options": worker},
        "gpu": {"cls": Nanny, "options": worker | {"resources": {"GPU": 1}}},
    }
    with SpecCluster(workers, {"cls": Scheduler, "options": local}, silence_logs=50) as cluster:
        yield cluster


def test_a_cluster_that_loses_a_worker_gives_the_same_tables(cluster, finished, tmp_path):
    home = unrun_copy(finished, tmp_path / "home")
    with Client(cluster, set_as_default=False) as client, ThreadPoolExecutor() as threads:
        client.wait_for_workers(2)
        victim = min(client.run(os.getpid).values())
        running = threads.submit(run, home, Request(scheduler=cluster.scheduler_address))
        wait_for(lambda: running.done() or len(list(home.store.glob("start_states/*.parquet"))) >= 2)
        os.kill(victim, signal.SIGKILL)
        outcome = running.result()
    assert not outcome.failed
    assert tables(home) == tables(finished)
    assert stale(home) == {}


def test_gpu_tasks_go_to_workers_that_have_one(cluster):
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
    with Workers(Compute(scheduler=cluster.scheduler_address), lambda: None) as workers:
        assert set(workers.map(lambda _: get_worker().name, range(8), gpu=True)) == {"gpu"}


def test_an_address_that_is_no_scheduler_is_an_error():
    with (
        pytest.raises(InputError, match="No Dask scheduler"),
        Workers(Compute(scheduler="nonsense://"), lambda: None) as workers,
    ):
        list(workers.map(str, [1]))
