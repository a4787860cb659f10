"""How hard the town is and what it costs. With --real, Argoverse 2 logs are measured beside it.

python benchmarks/town.py [--logs 100] [--seed 0] [--real DIR]
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

import pseudosim
from pseudosim.datasets.town.generate import write_town
from pseudosim.datasets.town.settings import SensorSettings
from pseudosim.datasets.town.truth import Truth
from pseudosim.evaluation import score_case, stage_one, stage_two
from pseudosim.metrics.protocols import TERMS, protocol_named
from pseudosim.metrics.two_stage import VARIANCE_M2, start_weights
from pseudosim.planners.calling import call_planner
from pseudosim.planners.loading import load_planner
from pseudosim.scene.log import Log
from pseudosim.scene.poses import to_local
from pseudosim.scene.scene import HORIZON
from pseudosim.scene.tracks import Kind
from pseudosim.starts.bank import build_bank
from pseudosim.starts.library import MotionLibrary, harvest

PLANNERS = ("constant-velocity", "idm", "pdm-closed")
PAPER = protocol_named("paper")
EVERY = 8  # keyframes from one scene to the next, so that their first stages do not overlap


def scenes_of(log: Log) -> list[str]:
    return log.tokens(2 * HORIZON)[1::EVERY]


def statistics(logs: list[Log]) -> dict[str, list[float]]:
    """Samples at every keyframe. Others count within 50 m, and move above 0.5 m/s."""
    samples = defaultdict(list)
    for log in logs:
        for frame in log.keyframes.frames:
            ego, rows = log.ego[frame], slice(*log.boxes.offsets[frame : frame + 2])
            pose, speed = to_local(log.boxes.pose[rows], ego[:3]), np.hypot(*log.boxes.velocity[rows].T)
            kind, near = log.boxes.kind[rows], np.hypot(pose[:, 0], pose[:, 1]) < 50
            vehicles = near & (kind == Kind.VEHICLE)
            samples["Ego speed, m/s"].append(ego[3])
            samples["Ego acceleration, m/s²"].append(ego[5])
            samples["Ego sideways acceleration, m/s²"].append(ego[6])
            samples["Speed of moving vehicles, m/s"] += list(speed[vehicles & (speed > 0.5)])
            leaders = vehicles & (pose[:, 0] > 0) & (np.abs(pose[:, 1]) < 1.2) & (np.abs(pose[:, 2]) < 0.3)
            if leaders.any():
                gap = (pose[:, 0] - log.boxes.size[rows, 0] / 2)[leaders].min() - log.vehicle.front
                samples["Gap to a vehicle ahead, m"].append(gap)
                samples["The same in seconds, above 3 m/s"] += [gap / ego[3]] if ego[3] > 3 else []
            samples["Moving vehicles"].append((vehicles & (speed > 0.5)).sum())
            samples["Standing vehicles"].append((vehicles & (speed <= 0.5)).sum())
            samples["Pedestrians"].append((near & (kind == Kind.PEDESTRIAN)).sum())
            samples["Bicycles"].append((near & (kind == Kind.BICYCLE)).sum())
            samples["Static objects"].append((near & (kind > Kind.BICYCLE)).sum())
    return samples


def print_statistics(sources: dict[str, list[Log]]) -> None:
    columns = [statistics(logs) for logs in sources.values()]
    print(f"\n| 5th, 50th and 95th percentile | {' | '.join(sources)} |\n|{'---|' * (len(sources) + 1)}")
    for name in sorted(columns[0], key=list(columns[-1]).index):
        cells = [" / ".join(f"{value:.1f}" for value in np.percentile(column[name], [5, 50, 95])) for column in columns]
        print(f"| {name} | {' | '.join(cells)} |")


def print_expert(logs: list[Log]) -> None:
    scenes = [log.scene(token) for log in logs for token in log.tokens()[::2]]
    for traffic in ("reactive", "replay"):
        terms = [pseudosim.Scorer(scene, traffic=traffic).human or {} for scene in scenes]
        passed = {
            name: np.mean([human[name] == 1 for human in terms]) for name in ("nc", "dac", "ddc", "tlc", "ttc", "lk")
        }
        both = np.mean([human["nc"] == human["dac"] == 1 for human in terms])
        shares = ", ".join(f"{name} {share:.1%}" for name, share in passed.items())
        print(f"Expert, unfiltered, {traffic} traffic, {len(scenes)} scenes: NC and DAC {both:.1%} ({shares})")


def evaluate(logs: list[Log]) -> float:
    """Prints each planner's scores, and returns the CPU seconds that the last takes for a scene, without the bank."""
    library = MotionLibrary.merged(map(harvest, logs))
    banks = [(log, token, build_bank(log, token, library)) for log in logs for token in scenes_of(log)]
    kept = [(log, token, bank) for log, token, bank in banks if bank.reason is None]
    print(f"\n{len(kept)} of {len(banks)} scenes keep five starts")
    print(f"| Planner | Score | Stage 1 | Stage 2 | {' | '.join(TERMS)} |\n|{'---|' * (len(TERMS) + 4)}")
    for name in PLANNERS:
        planner, rows, seconds = load_planner(name), [], []
        for log, token, bank in kept:
            cases = [stage_one(log, token), *stage_two(log, token, bank)]
            began, scores = time.process_time(), []
            for case in cases:
                own, *partner = call_planner(planner, [case.scene, *filter(None, [case.partner])])
                scores.append(score_case(case, [own.poses], [plan.poses for plan in partner], PAPER))
            seconds.append(time.process_time() - began)
            first, starts = scores[0], np.column_stack([bank.x, bank.y])[bank.accepted]
            weights, _ = start_weights(starts, first.endpoint[0], VARIANCE_M2, PAPER)
            second = weights @ [later.score[0] for later in scores[1:]]
            rows.append([first.score[0] * second, first.score[0], second, *(getattr(first, term)[0] for term in TERMS)])
        score, *parts = np.nanmean(rows, axis=0)
        print(f"| `{name}` | {score:.3f} | {' | '.join(f'{part:.2f}' for part in parts)} |")
    return float(np.mean(seconds))


def image_seconds(folder: Path, seed: int) -> list[float]:
    seconds = []
    for log in write_town(folder, 3, seed, seconds=10, sensors=SensorSettings(32, camera_hz=2, lidar_hz=0)):
        truth = Truth.open(log)
        for camera, time_us in zip(truth.rig.cameras, truth.times_us[::12], strict=False):
            truth.render(camera.name, time_us, width=480)  # the lens's rays are made once
            began = time.process_time()
            truth.render(camera.name, time_us + 500_000, width=480)
            seconds.append(time.process_time() - began)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--real", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_town(Path(scratch, "warm-up"), 1, 0)
        began = time.process_time()
        write_town(Path(scratch, "town"), arguments.logs, arguments.seed)
        per_log = (time.process_time() - began) / arguments.logs
        folders = {"Town": Path(scratch, "town")} | ({"Argoverse 2": arguments.real} if arguments.real else {})
        datasets = {name: pseudosim.open_dataset(folder) for name, folder in folders.items()}
        sources = {name: [dataset.log(log) for log in dataset.handles] for name, dataset in datasets.items()}
        print_statistics(sources)
        evaluating = {}
        for name, logs in sources.items():
            print(f"\n{name}")
            print_expert(logs)
            evaluating[name] = evaluate(logs)
        per_scene = per_log / len(scenes_of(sources["Town"][0]))
        print(f"\nCPU time to write a log: {per_log * 1e3:.0f} ms, or {per_scene * 1e3:.0f} ms a scene")
        ratio = evaluating["Town"] / per_scene
        print(f"To evaluate pdm-closed on a scene: {evaluating['Town'] * 1e3:.0f} ms, {ratio:.1f} times that")
        images = image_seconds(Path(scratch, "sensors"), arguments.seed)
        print(f"To render 480×270: {np.mean(images) * 1e3:.0f} ms on average, {max(images) * 1e3:.0f} ms at most")


if __name__ == "__main__":
    main()
