"""Whether `latent-transfuser` drives by its cameras, on town logs that it has not seen, and what feeding it costs.

python benchmarks/camera.py FOLDER [--logs 40] [--planner SPEC]... [--feeding LOGS]
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import pseudosim
from pseudosim.datasets.town.generate import write_town
from pseudosim.evaluation import Case, score_case, stage_one
from pseudosim.planners.base import Planner
from pseudosim.planners.birds_eye import CLASSES, overlap
from pseudosim.planners.calling import call_planner
from pseudosim.planners.camera.examples import TOWN_SENSORS
from pseudosim.planners.loading import load_planner
from pseudosim.planners.observing import observe
from pseudosim.studies.intervals import mean_interval

BASELINE = "ego-mlp"
BATCH = 8


def shuffled(cases: list[Case]) -> list[Case]:
    """Each case gets the images of another, its partner those of the other's partner."""
    donors = (cases[index] for index in np.random.default_rng(0).permutation(len(cases)))
    return [
        replace(
            case,
            scene=replace(case.scene, views=donor.scene.views),
            partner=replace(case.partner, views=donor.partner.views),
        )
        for case, donor in zip(cases, donors, strict=True)
    ]


def plans(planner: Planner, cases: list[Case]) -> np.ndarray:
    scenes = [scene for case in cases for scene in (case.scene, case.partner)]
    return np.reshape([plan.poses for plan in call_planner(planner, scenes)], (len(cases), 2, -1, 3))


def driving(planners: dict[str, Planner], folder: Path, logs: int, seed: int) -> None:
    dataset = pseudosim.open_dataset(write_town(folder / f"town-{seed}", logs, seed, sensors=TOWN_SENSORS)[0].parent)
    read = [dataset.log(name) for name in sorted(dataset.handles)[:logs]]
    cases = [stage_one(log, token) for log in read for token in log.tokens()[1::3]]
    planned = {name: plans(load_planner(name), cases) for name in ("constant-velocity", BASELINE)}
    for name, planner in planners.items():
        planned |= {name: plans(planner, cases), f"{name}, images shuffled": plans(planner, shuffled(cases))}
    judged = [
        score_case(case, list(both[:, 0]), list(both[:, 1]), "paper")
        for case, both in zip(cases, np.stack(list(planned.values()), axis=1), strict=True)
    ]
    scores = dict(zip(planned, 100 * np.array([result.score for result in judged]).T, strict=True))
    terms = {term: 100 * np.mean([result.terms[term] for result in judged], axis=0) for term in judged[0].terms}
    _, owner = np.unique([case.scene.log for case in cases], return_inverse=True)
    print(f"{len(cases)} scenes of {logs} logs\n\n| Planner | EPDMS | Lead over {BASELINE} | {' | '.join(terms)} |")
    for index, (name, own) in enumerate(scores.items()):
        lead = own - scores[BASELINE]
        low, high = mean_interval(np.bincount(owner, lead), np.bincount(owner), (-100, 100))
        means = " | ".join(f"{values[index]:.0f}" for values in terms.values())
        print(f"| {name} | {own.mean():.1f} | {lead.mean():+.1f} ({low:+.1f} to {high:+.1f}) | {means} |")
    for name, planner in planners.items():
        both, either = sum(overlap(planner.birds_eye([observe(case.scene, planner)])[0], case.scene) for case in cases)
        print(
            f"IoU of {name}:", ", ".join(f"{c} {100 * iou:.1f}" for c, iou in zip(CLASSES, both / either, strict=True))
        )


def feeding(planners: dict[str, Planner], path: Path) -> None:
    """Wall time of `call_planner` against that of `plan` on observations in memory, each the best of five."""
    dataset = pseudosim.open_dataset(path)
    log = dataset.log(next(iter(dataset.handles)))
    scenes = ([log.scene(token) for token in log.tokens()] * 160)[:160]
    for name, planner in planners.items():
        ready = [observe(scene, planner) for scene in scenes]
        times = []
        for _ in range(5):
            began = time.perf_counter()
            for first in range(0, len(ready), BATCH):
                planner.plan(ready[first : first + BATCH])
            between = time.perf_counter()
            call_planner(planner, scenes)
            times.append((between - began, time.perf_counter() - between))
        own, fed = np.min(times, axis=0) / len(scenes) * 1e3
        print(f"{name}: {own:.2f} ms an observation, {fed:.2f} ms with feeding ({fed / own - 1:+.0%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the weights and the logs are kept")
    parser.add_argument("--logs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=2_000_000)
    parser.add_argument("--planner", action="append")
    parser.add_argument("--feeding", type=Path, metavar="LOGS", help="only time the feeding, on these logs' images")
    arguments = parser.parse_args()

    os.environ["PSEUDOSIM_MODELS"] = str(arguments.folder / "models")
    planners = {}
    for spec in arguments.planner or ["latent-transfuser"]:
        began = time.process_time()
        planners[spec] = load_planner(spec)
        print(f"{spec} was ready in {time.process_time() - began:.0f} CPU-seconds.", flush=True)
    if arguments.feeding:
        feeding(planners, arguments.feeding)
    else:
        driving(planners, arguments.folder, arguments.logs, arguments.seed)


if __name__ == "__main__":
    main()
