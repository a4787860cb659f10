"""Closed-loop drives beside nuPlan's, in one run, with the same planners in the same scenarios.

python benchmarks/closed_loop.py SHARED --official-python PYTHON [--scenario LOG:SECONDS ...]

PYTHON must be able to import navsim and nuplan. Times are CPU seconds of one core, for the drive and its metrics.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd

from pseudosim import open_dataset
from pseudosim.closed_loop.driving import closed_loop
from pseudosim.closed_loop.rollout import Course
from pseudosim.closed_loop.scenario import Scenario
from pseudosim.planners.loading import load_planner

PLANNERS = {
    "log_future": "human",
    "simple_default": "constant-kinematics",
    "idm_default": "idm",
    "pdm_closed": "pdm-closed",
}


def official(python: str, shared: Path, scenarios: list[str]) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        maps, script = Path(folder, "maps"), [python, shared / "golden/official_nuplan.py"]
        shutil.copytree(shared / "data/openscene/maps", maps, copy_function=shutil.copyfile)
        maps.chmod(0o755)  # the official map reader writes locks there
        run = ["run", "--db-root", shared / "data/nuplan-db", "--map-root", maps, "--scenario", *scenarios]
        logs = {scenario.partition(":")[0] for scenario in scenarios}
        for step in ([*run, "--planner", *PLANNERS], ["collect", "--out", folder, "--scores-only", "--log", *logs]):
            command = [*script, *step, "--work", folder]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"OMP_NUM_THREADS": "1"})
        return pd.read_parquet(Path(folder, "runs.parquet"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--official-python", required=True)
    parser.add_argument("--scenario", nargs="+", default=["3b3570b4:5", "3bffdcff:3", "7fab2350:4", "adcf7d18:6"])
    arguments = parser.parse_args()
    shared = arguments.shared.resolve()
    runs = official(arguments.official_python, shared, arguments.scenario)
    dataset = open_dataset(shared / "data/nuplan-db", maps=shared / "data/openscene/maps")
    for _ in range(2):  # the first pass loads kernels and maps, which the official times leave out too
        for index, run in runs.iterrows():
            planner, log = load_planner(PLANNERS[run.planner]), dataset.log_of(run.token)
            start = time.process_time()
            (result,) = closed_loop(planner, [Course(Scenario.of(log, run.token))])
            runs.loc[index, ["ours_s", "difference"]] = time.process_time() - start, abs(result.score - run.score)
    for name, own in runs.groupby("planner", sort=False):
        ours, theirs = own.ours_s.mean(), (own.cpu_rollout_s + own.cpu_metrics_s).mean()
        print(
            f"{PLANNERS[name]:20} ours {1e3 * ours:6.1f} ms  official {theirs:5.2f} s {theirs / ours:5.0f}×  "
            f"scores within {own.difference.max():.0e}"
        )


if __name__ == "__main__":
    main()
