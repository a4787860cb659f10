"""How time and memory grow when one thing is ten times its usual size.

    python -m benchmarks.growth

Each measurement has a new process. Memory is its peak, less what it held before.
"""

import ctypes
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil

from benchmarks.cost import cost_of_call
from benchmarks.everything.city import write_city
from pseudosim import Scorer, open_dataset
from pseudosim.closed_loop.driving import closed_loop
from pseudosim.closed_loop.rollout import Course
from pseudosim.closed_loop.scenario import Scenario
from pseudosim.planners.loading import load_planner
from pseudosim.starts.bank import build_bank
from pseudosim.starts.library import harvest

SEED = 7
CITIES = {  # seconds of driving, junctions along an edge, objects
    "warm": (15, 5, 30),
    "map": (15, 8, 100),
    "map × 10": (15, 24, 100),
    "log": (60, 22, 100),
    "log × 10": (600, 22, 100),
    "objects": (15, 8, 300),
    "objects × 10": (15, 8, 3000),
}


def _log(folder, name="drive"):
    return open_dataset(folder).log(name)


def reading_a_map(folder):
    return lambda: _log(folder)


def reading_a_log(folder):
    _log(folder, "parked")  # reads the map
    return lambda: _log(folder)


def _on_scenes(folder, work):
    log = _log(folder)
    first, *tokens = log.tokens(future=16)[::2]
    work(log, first)  # indexes the map
    return lambda: [work(log, token) for token in tokens[:4]] and None


def _plans(count):
    speed, turn = np.random.default_rng(SEED).uniform((0, -0.3), (12, 0.3), (count, 2)).T[..., None]
    seconds = np.arange(1, 9) / 2
    return np.stack([speed * seconds, speed * turn * seconds**2 / 2, turn * seconds], axis=-1)


def scoring(folder, count=64):
    plans = _plans(count)
    return _on_scenes(folder, lambda log, token: Scorer(log.scene(token), threads=1).score(plans).score[0])


def making_banks(folder):
    library = harvest(_log(folder))
    return _on_scenes(folder, lambda log, token: build_bank(log, token, library).reason)


def driving(folder):
    planner = load_planner("idm")
    return _on_scenes(folder, lambda log, token: closed_loop(planner, [Course(Scenario.of(log, token))]))


def measure(job, folder, *options):
    job(folder.with_name("warm"))()
    work = job(folder, *options)
    ctypes.CDLL(None).malloc_trim(0)  # or the work would reuse freed memory unseen
    before = psutil.Process().memory_info().rss / 1e6
    cost = cost_of_call(work)
    return cost.cpu_s, cost.megabytes - before


def main() -> None:
    cases = [("map", reading_a_map), ("map", scoring), ("log", reading_a_log), ("log", scoring)]
    cases += [("objects", job) for job in (reading_a_log, scoring, making_banks, driving)]
    print("| Ten times the | Work | CPU s | Growth | MB |\n|---|---|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        for name, size in CITIES.items():
            write_city(Path(scratch, name), SEED, *size)
        rows = [(what, job, [(Path(scratch, name),) for name in (what, f"{what} × 10")]) for what, job in cases]
        rows.append(("plans", scoring, [(Path(scratch, "objects"), count) for count in (8192, 81_920)]))
        for what, job, sizes in rows:
            (usual_s, usual_mb), (large_s, large_mb) = (pool.submit(measure, job, *size).result() for size in sizes)
            times = f"{usual_s:.2g} → {large_s:.2g} | {large_s / usual_s:.1f}×"
            print(
                f"| {what} | {job.__name__.replace('_', ' ')} | {times} | {usual_mb:.0f} → {large_mb:.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
