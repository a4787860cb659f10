"""The scorer beside the official one, in one run, on the same real scenes.

python benchmarks/scoring.py SHARED --official-python PYTHON [--every 4]

PYTHON must be able to import navsim and nuplan. Times are CPU seconds of one core, except where they say wall.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from pseudosim import Scorer, open_dataset

FIRST_SCORE = """
import sys, numpy, pseudosim
scorer = pseudosim.Scorer(pseudosim.open_dataset(sys.argv[1]).scene(sys.argv[2]))
scorer.score(numpy.load(sys.argv[3])[:, 4::5] if sys.argv[3:] else numpy.zeros((1, 8, 3)))
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def timed(function, *arguments, clock=time.process_time):
    start = clock()
    function(*arguments)
    return clock() - start


def official(python: str, shared: Path, every: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        data, report = Path(folder, "data"), Path(folder, "times.json")
        shutil.copytree(shared / "data/openscene", data, copy_function=shutil.copyfile)
        (data / "maps").chmod(0o755)  # the official map reader writes locks there
        inputs = [data, shared / "golden", shared / "data/vocabulary/8192.npy", report, "--every", str(every)]
        command = [python, shared / "golden/official_navsim.py", "time", *inputs]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"OMP_NUM_THREADS": "1"})
        times = json.loads(report.read_text())
    theirs = pd.DataFrame(times["samples"]).set_index("token")
    return theirs.assign(batch_each_s=theirs.batch_simulate_and_score_s / times["batch_size"])


def ours(shared: Path, tokens: list[str]) -> pd.DataFrame:
    """Single plans are those that the official run scores. Maps and logs are loaded before, as they are there."""
    vocabulary = np.load(shared / "data/vocabulary/8192.npy")[:, 4::5]
    dataset, plans = open_dataset(shared / "data/openscene"), pd.read_parquet(shared / "golden/trajectories.parquet")
    for name in dataset.handles:
        unmeasured = next(token for token in dataset.log(name).tokens() if token not in tokens)
        for traffic in ("reactive", "replay"):
            Scorer(dataset.scene(unmeasured), traffic=traffic).score(vocabulary[:2])
    rows = []
    for number, token in enumerate(tokens):
        own = plans[plans.token == token]
        plan = np.column_stack(own.iloc[number % len(own)][["x", "y", "heading"]].tolist())[None]
        row = {"first": timed(lambda token=token, plan=plan: Scorer(dataset.scene(token)).score(plan))}
        row["one"] = timed(Scorer(dataset.scene(token)).score, plan)
        for traffic in ("reactive", "replay"):
            scorer = Scorer(dataset.scene(token), traffic=traffic, threads=1)
            row[traffic] = timed(scorer.score, vocabulary) / len(vocabulary)
        for threads in (1, 2):
            scorer = Scorer(dataset.scene(token), threads=threads)
            row[f"wall_{threads}"] = min(timed(scorer.score, vocabulary, clock=time.perf_counter) for _ in range(3))
        rows.append(row)
    return pd.DataFrame(rows, tokens)


def new_process(*arguments: object) -> tuple[float, float]:
    """Wall seconds and peak megabytes."""
    start = time.perf_counter()
    output = subprocess.run([sys.executable, "-c", FIRST_SCORE, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start, int(output.stdout) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--official-python", required=True)
    parser.add_argument("--every", type=int, default=4, help="time one scene in this many")
    arguments = parser.parse_args()
    theirs = official(arguments.official_python, arguments.shared, arguments.every)
    times = ours(arguments.shared, theirs.index.tolist())
    print(f"{len(times)} scenes. Mean times, their ratio, and the lowest ratio in any scene.")
    for work, our, their in (
        ("One trajectory, reactive", times.one, theirs.pdm_score_reactive_s),
        ("Each of 8,192, reactive", times.reactive, theirs.pdm_score_reactive_s),
        ("Each of 8,192, replayed", times.replay, theirs.batch_each_s),
        ("Token to first score", times["first"], theirs.cache_compute_s),
    ):
        ratios = f"{their.mean() / our.mean():8,.0f}× {(their / our).min():8,.0f}×"
        print(f"{work:28} ours {1e3 * our.mean():8.4f} ms  official {1e3 * their.mean():8.2f} ms {ratios}")
    print(f"Two threads on 8,192, wall: {times.wall_1.sum() / times.wall_2.sum():.2f}× one")
    scene = arguments.shared / "data/openscene", times.reactive.idxmax()
    print(f"A new process to its first score, wall: {new_process(*scene)[0]:.2f} s")
    print(f"Peak memory with 8,192: {new_process(*scene, arguments.shared / 'data/vocabulary/8192.npy')[1]:.0f} MB")


if __name__ == "__main__":
    main()
