"""What the workflow costs beyond the engine, and how it grows with the number of scenes.

    python -m benchmarks.workflow 450 4500

Times are CPU seconds of a command and all its processes. Memory is the peak of their summed resident sets.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path

from benchmarks.cost import Cost, cost_of_call, cost_of_command
from benchmarks.everything.commands import IDLE
from benchmarks.workload import plan_and_score
from pseudosim import open_dataset
from pseudosim.datasets.town.generate import write_town
from pseudosim.planners.loading import load_planner
from pseudosim_assets.resources.home import Home
from pseudosim_assets.stages.workbench import Workbench
from pseudosim_assets.survey import Survey

SCENES_PER_LOG, LOG_SECONDS = 45, 28.5
FIRST, SECOND = "constant-velocity", "stand-still"


def cost_of(home: Path, *arguments: object) -> Cost:
    return cost_of_command([sys.executable, "-m", "pseudosim_assets", *arguments, "--home", home])


def engine_alone(home: Path, logs: Path) -> Cost:
    """Reads the logs, and plans and scores both stages, with the banks in memory and the kernels loaded."""
    banks = {state.entry.token: Workbench(state).bank for state in Survey(Home.open(home)).states() if state.kept}
    planner = load_planner(SECOND)

    def evaluate(most: int) -> None:
        dataset = open_dataset(logs)
        for log in map(dataset.log, list(dataset.handles)[:most]):
            for token in filter(banks.__contains__, log.tokens()):
                plan_and_score(planner, log, token, banks[token])

    evaluate(1)
    return cost_of_call(lambda: evaluate(len(banks)))


def measure(folder: Path, scenes: int, first_only: bool) -> dict[str, Cost]:
    logs, home = folder / f"town-{scenes}", folder / f"home-{scenes}"
    write_town(logs, math.ceil(scenes / SCENES_PER_LOG), seed=5, seconds=LOG_SECONDS)
    costs = {"add": cost_of(home, "add", logs), "first run": cost_of(home, "run", "--planner", FIRST)}
    costs |= {"status": cost_of(home, "status"), "run with nothing to do": cost_of(home, "run")}
    if not first_only:
        costs["one more planner"] = cost_of(home, "run", "--planner", SECOND)
        (folder / "mine.py").write_text(IDLE)
        costs["one more, from a file"] = cost_of(home, "run", "--planner", f"{folder}/mine.py:Mine")
        costs["the same, engine alone"] = engine_alone(home, logs)
        cost_of(home, "config", "scoring.variance", 1)
        costs |= {"another variance": cost_of(home, "run"), "report": cost_of(home, "report")}
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=int, nargs="+", help="sizes; those after the first get only a first run")
    sizes = parser.parse_args().scenes
    with tempfile.TemporaryDirectory() as folder:
        write_town(warm := Path(folder, "warm"), 1, seed=4, seconds=10)
        cost_of(warm / "home", "add", warm)
        cost_of(warm / "home", "run", "--planner", FIRST)  # compiles the kernels
        first_runs = []
        for scenes in sizes:
            costs = measure(Path(folder), scenes, first_only=bool(first_runs))
            first_runs.append(first := costs["first run"])
            print(f"\n{f'{scenes:,} scenes':26}{'CPU s':>8}{'wall s':>8}{'MB':>7}  of the first run's CPU")
            for name, cost in costs.items():
                share = cost.cpu_s / first.cpu_s
                print(f"{name:26}{cost.cpu_s:8.1f}{cost.wall_s:8.1f}{cost.megabytes:7.0f}  {share:6.1%}")
            if engine := costs.get("the same, engine alone"):
                for name in ("one more planner", "one more, from a file"):
                    print(f"{name}: {costs[name].cpu_s / engine.cpu_s:.2f}× the engine's CPU", flush=True)
            else:
                growth = [
                    f"{name} {now / base:.2f}×"
                    for name, now, base in zip(Cost._fields, first, first_runs[0], strict=True)
                ]
                print(f"The first run beside that of {sizes[0]:,} scenes: {', '.join(growth)}.", flush=True)


if __name__ == "__main__":
    main()
