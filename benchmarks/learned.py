"""What the learned planners cost and how well they drive, beside `idm`, on town logs that they have not seen.

python benchmarks/learned.py MODELS [--logs 48] [--real DIR]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import pseudosim
from pseudosim.closed_loop.driving import closed_loop
from pseudosim.closed_loop.rollout import Course
from pseudosim.closed_loop.scenario import Scenario
from pseudosim.datasets.town.generate import write_town
from pseudosim.planners.base import Planner
from pseudosim.planners.learned.planner import LearnedPlanner
from pseudosim.planners.learned.recipes import RECIPES
from pseudosim.planners.learned.training import train
from pseudosim.planners.loading import load_planner
from pseudosim.planners.observing import observe
from pseudosim.scene.scene import HORIZON, Scene

SEED = 2_000_000
BATCH = 64


def measure(planner: Planner, scenes: list[Scene], courses: list[Course]) -> tuple[float, float, float]:
    """Microseconds per observation, mean displacement error and closed-loop score."""
    observations = [observe(scene, planner) for scene in scenes]
    planner.plan(observations)  # fills the maps' caches
    began = time.process_time()
    plans = [planner.plan(observations[first : first + BATCH]) for first in range(0, len(scenes), BATCH)]
    cost = (time.process_time() - began) / len(scenes) * 1e6
    errors = np.concatenate(plans) - [scene.human_plan for scene in scenes]
    score = np.mean([result.score for result in closed_loop(planner, courses)])
    return cost, float(np.linalg.norm(errors[..., :2], axis=-1).mean()), float(score)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="where the weights are kept; an empty folder times their training")
    parser.add_argument("--logs", type=int, default=48)
    parser.add_argument("--real", type=Path, help="measure on these logs instead")
    arguments = parser.parse_args()

    began = time.process_time()
    if trained := train(RECIPES, arguments.models):
        print(f"Trained {len(trained)} planners in {time.process_time() - began:.0f} CPU-seconds.", flush=True)
    with tempfile.TemporaryDirectory() as town:
        if not arguments.real:
            write_town(town, arguments.logs, SEED)
        dataset = pseudosim.open_dataset(arguments.real or town)
        logs = [dataset.log(name) for name in dataset.handles]
    scenes = [log.scene(token) for log in logs for token in log.tokens()[::2]]
    courses = [Course(Scenario.of(log, token)) for log in logs for token in log.tokens(2 * HORIZON)[2::8]]
    print(f"{len(scenes)} observations, {len(courses)} closed-loop drives\n")
    print("| Planner | µs | Error, m | Closed loop |\n|---|--:|--:|--:|")
    planners = {name: load_planner(name) for name in ("constant-velocity", "idm")}
    planners |= {recipe.name: LearnedPlanner(recipe, arguments.models) for recipe in RECIPES}
    for name, planner in planners.items():
        print("| {} | {:.0f} | {:.2f} | {:.2f} |".format(name, *measure(planner, scenes, courses)), flush=True)


if __name__ == "__main__":
    main()
