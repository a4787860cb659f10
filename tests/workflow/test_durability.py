"""Kills, full disks, damaged files and other users of the home lose nothing."""

import errno
import multiprocessing
import random
import resource
import subprocess
import sys
import time

import duckdb
import psutil
import pytest

from pseudosim_assets.inputs.registry import remove
from pseudosim_assets.resources import store
from pseudosim_assets.resources.settings import write_setting
from pseudosim_assets.results.tables import ask
from pseudosim_assets.run import run
from tests.workflow.support import COMMAND, SCENE_ASSETS, column, is_over, stale, tables, unrun_copy, wait_for

forking = multiprocessing.get_context("forkserver")  # imports once for all the runs that are killed
forking.set_forkserver_preload(["pseudosim_assets.embedded", "pseudosim_assets.stages.workbench", "duckdb", "pandas"])


def run_within(home, file_size=resource.RLIM_INFINITY):
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))
    try:
        run(home)
    except OSError:
        sys.exit(28)


def start(home, *arguments):
    process = forking.Process(target=run_within, args=(home, *arguments))
    process.start()
    return process


@pytest.fixture(scope="module")
def light(finished, tmp_path_factory):
    """A finished home that is cheaper to run again."""
    home = unrun_copy(finished, tmp_path_factory.mktemp("light") / "home")
    remove(home, ["cruise.py:Cruise"])
    write_setting(home, "starts.lateral_step_m", "2")
    write_setting(home, "starts.min_starts", "2")
    run(home)
    assert tables(home)["leaderboard"]
    return home


def assert_recovers(home, reference):
    """The next run writes just the results that are not there."""
    present = {path: path.stat().st_ino for asset in SCENE_ASSETS for path in home.store.glob(f"{asset}/*.parquet")}
    outcome = run(home)
    assert not outcome.failed
    assert {path: path.stat().st_ino for path in present} == present
    assert sum(outcome.computed[asset] for asset in SCENE_ASSETS) + len(present) == 5 * len(tables(reference)["scenes"])
    assert tables(home) == tables(reference)
    assert stale(home) == {}
    return len(present)


def test_a_kill_at_twenty_seeded_moments(light, tmp_path):
    """Each moment is some milliseconds after a given number of files exist, so that it holds on any machine."""
    rng, survivors = random.Random(0), set()
    for attempt in range(20):
        home = unrun_copy(light, tmp_path / str(attempt))
        process = start(home)
        pattern, count = ("**/*.db", rng.randint(1, 3)) if attempt < 4 else ("store/*/*.parquet", rng.randint(1, 36))
        wait_for(lambda: len(list(home.root.glob(pattern))) >= min(count, 31) or not process.is_alive())  # noqa: B023
        time.sleep(rng.uniform(0, 0.4 if count > 31 else 0.03))
        process.kill()
        process.join()
        survivors.add(assert_recovers(home, light))
    assert len(survivors) >= 4


@pytest.mark.parametrize("file_size", [2_000, 300_000, 900_000])
def test_a_disk_that_takes_no_larger_file(light, tmp_path, file_size):
    home = unrun_copy(light, tmp_path / "home")
    process = start(home, file_size)
    process.join()
    assert process.exitcode == 28
    assert_recovers(home, light)


def test_a_disk_that_fills_in_the_middle_of_a_scene(light, tmp_path, monkeypatch):
    home, write, written = unrun_copy(light, tmp_path / "home"), store.write_whole, []

    def write_until_full(path, content):
        if len(written) == 13:
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(write(path, content))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(store, "write_whole", write_until_full)
        run(home)
    assert assert_recovers(home, light) == 12


def flip_a_bit(path, share):
    content = bytearray(path.read_bytes())
    content[int(len(content) * share)] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("asset", [*SCENE_ASSETS, "motion_library", "leaderboard"])
def test_a_damaged_file_is_noticed_and_rebuilt(home, finished, asset):
    files = sorted(home.store.glob(f"{asset}/*.parquet"))
    damages = [
        lambda path: flip_a_bit(path, 0.1),
        lambda path: flip_a_bit(path, 0.97),
        lambda path: path.write_bytes(b""),
    ]
    for path, damage in zip(files, damages, strict=False):
        damage(path)
    assert stale(home)[asset]
    outcome = run(home)
    assert not outcome.failed
    assert outcome.computed.keys() == {asset}
    assert tables(home) == tables(finished)


def test_whatever_is_derived_can_be_damaged(home, finished):
    for path in (home.warehouse, *home.root.glob("cache/*"), *home.root.glob("dagster/**/*.db")):
        path.write_bytes(b"garbage" * 1000)
    assert ask(home, "from leaderboard order by all") == tables(finished)["leaderboard"]
    flip_a_bit(home.warehouse, 0.5)
    assert run(home).computed.keys() == {"leaderboard"}
    assert tables(home) == tables(finished)


def test_two_runs_at_once(light, tmp_path):
    home = unrun_copy(light, tmp_path / "home")
    processes = [start(home), start(home)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    assert tables(home) == tables(light)


def test_a_run_while_others_hold_the_warehouse(home, finished):
    hold = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); c.execute('create table t (a int)'); print(); input()"
    holder = subprocess.Popen(
        [sys.executable, "-uc", hold, home.warehouse], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    holder.stdout.readline()
    assert ask(home, "from leaderboard order by all") == tables(finished)["leaderboard"]
    with duckdb.connect(home.warehouse, read_only=True):
        write_setting(home, "scoring.aggregation", "mean")
        assert not run(home).failed
        holder.kill()
        holder.wait()
        assert column(home, "select distinct score = (stage1 + stage2) / 2 from final_scores") == [True]


def test_workers_and_planners_end_with_a_killed_run(finished, tmp_path):
    home = unrun_copy(finished, tmp_path / "home")
    write_setting(home, "compute.workers", "2")
    process = psutil.Popen([*COMMAND, "run", "--home", home.root], stderr=subprocess.DEVNULL)
    wait_for(lambda: (home.root / "calls").exists() or process.poll() is not None)
    children = process.children(recursive=True)
    process.kill()
    process.wait()
    assert len(children) >= 4

    wait_for(lambda: all(map(is_over, children)), seconds=30)
    run(home)
    assert tables(home) == tables(finished)
