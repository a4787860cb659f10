"""Reconstruct a log's first stretch from alternate frames, and measure on the others.

python benchmarks/reconstruction.py LOG [--preset standard] [--steps N] [--ablation] [--pictures DIR]

For a town log it also measures views from 2 m to either side against the ray caster, and the error of the poses.
"""

import argparse
import resource
import time
from dataclasses import replace
from pathlib import Path
from statistics import median_low

import cv2
import numpy as np

import pseudosim
from pseudosim.datasets.town.truth import Truth
from pseudosim.files import write_whole
from pseudosim.reconstruction.pipeline import reconstruct
from pseudosim.reconstruction.quality import psnr
from pseudosim.reconstruction.rigid import poses_at, twist, upright
from pseudosim.reconstruction.settings import PRESETS
from pseudosim.reconstruction.sheets import ASIDE_M, contact_sheet, labelled
from pseudosim.reconstruction.stretches import stretch_of
from pseudosim.reconstruction.studio import Studio
from pseudosim.reconstruction.threads import own_threads
from pseudosim.scene.images import jpeg
from pseudosim.scene.poses import to_world

PAIR_US = 1_000_000  # relative pose errors are taken over this time
MOMENTS = 8


def pose_errors(studio: Studio, truth: Truth) -> dict[str, np.ndarray]:
    """Root mean squares of the relative error, in degrees and centimetres."""
    times, recording = studio.reconstruction.graph.times_us, studio.recording
    second = np.searchsorted(times, times + PAIR_US * 0.99)
    first, second = np.flatnonzero(second < len(times)), second[second < len(times)]

    def error(ego: np.ndarray) -> np.ndarray:
        true = np.array([truth.ego_to_world(moment) for moment in times])
        ours, wanted = (np.linalg.inv(poses[first]) @ poses[second] for poses in (ego, true))
        return np.sqrt(np.square(twist(np.linalg.inv(wanted) @ ours)).mean(0).reshape(2, 3).sum(1)) * [180 / np.pi, 100]

    logged = poses_at(times, recording.pose_times_us, recording.ego_to_world)
    return {"logged": error(logged), "refined": error(studio.reconstruction.graph.ego)}


def views(studio: Studio, truth: Truth, frame: int, camera: int, aside_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Rendered as for a bundle, and true."""
    model, time_us = studio.reconstruction, int(studio.reconstruction.graph.times_us[frame])
    moment = studio.logged(to_world(np.array([0, aside_m, 0]), model.logged[frame]), time_us)
    ego = truth.ego_to_world(time_us)
    shifted = ego @ upright(np.array([0, aside_m, 0, 0]))
    shifted[2, 3] = ego[2, 3]  # the town's road is level
    return studio.image(moment, camera), truth.render(model.cameras[camera], time_us, shifted)


def is_free(studio: Studio, truth: Truth, frame: int, aside_m: float) -> bool:
    """Whether a car could stand there. Nobody asks for the view from inside another."""
    time_us, car = int(studio.reconstruction.graph.times_us[frame]), studio.log.vehicle
    others, ego = truth.actors(time_us), truth.ego_to_world(time_us)
    x, y = ((others.pose[:, :2] - ego[:2, 3]) @ ego[:2, :2] - [car.centre, aside_m]).T
    return not (
        (np.abs(x) < (car.length + others.size[:, 0]) / 2) & (np.abs(y) < (car.width + others.size[:, 1]) / 2)
    ).any()


def against_truth(studio: Studio, truth: Truth) -> dict[str, float]:
    """Mean PSNR at held-out moments, over all cameras, at the size that was trained."""
    held_out, scores = np.flatnonzero(studio.reconstruction.held_out), {}
    for name, sides in ("on the path", [0.0]), ("aside", [ASIDE_M, -ASIDE_M]):
        scores[name] = np.mean(
            [
                psnr(*map(lens.undistorted, views(studio, truth, frame, camera, side)), lens.usable)
                for frame in held_out[np.linspace(0, len(held_out) - 1, MOMENTS).astype(int)]
                for side in sides
                if is_free(studio, truth, frame, side)
                for camera, lens in enumerate(studio.lenses)
            ]
        )
    return scores


def comparison(studio: Studio, truth: Truth) -> np.ndarray:
    """The first two cameras, at the middle one of the held-out moments that have room on both sides."""
    held_out = np.flatnonzero(studio.reconstruction.held_out).tolist()
    free = [frame for frame in held_out if all(is_free(studio, truth, frame, side) for side in (ASIDE_M, -ASIDE_M))]
    frame, rows = median_low(free or held_out), []
    for camera in range(len(studio.lenses))[:2]:
        sides = {"2 m left": ASIDE_M, "on the path": 0.0, "2 m right": -ASIDE_M}
        pairs = {label: views(studio, truth, frame, camera, side) for label, side in sides.items()}
        for index, kind in (1, "true"), (0, "rendered"):
            rows.append(np.hstack([labelled(pair[index].copy(), f"{kind}, {label}") for label, pair in pairs.items()]))
    return np.vstack(rows)


@own_threads()
def image_ms(studio: Studio) -> float:
    model, cameras = studio.reconstruction, list(range(len(studio.lenses))) * 10
    moment = studio.logged(model.logged[len(model.logged) // 2], int(np.median(model.graph.times_us)))
    began = time.perf_counter()
    for camera in cameras:
        jpeg(studio.image(moment, camera))
    return (time.perf_counter() - began) / len(cameras) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--preset", choices=PRESETS, default="standard")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--ablation", action="store_true", help="also without any pose processing")
    parser.add_argument("--pictures", type=Path, help="a folder for contact sheets")
    arguments = parser.parse_args()
    dataset = pseudosim.open_dataset(arguments.log)
    handle = next(iter(dataset.handles.values()))
    log, preset = dataset.log(handle.name), PRESETS[arguments.preset]
    full = replace(preset, held_out_every=2, lpips=True, steps=arguments.steps or preset.steps)
    runs = {"full": full, "no-poses": replace(full, register=False, adjust=False, refine=False)}
    for name, settings in list(runs.items())[: 1 + arguments.ablation]:
        began = time.process_time()
        model = reconstruct(log, stretch_of(log, log.tokens()[0]), settings)
        cpu_s, peak_gb = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        studio = Studio(model, log)
        print(f"{name}: {model.quality} at {studio.lenses[0].pinhole[4:]}, {len(model.gaussians.node):,} Gaussians")
        print(f"  {model.seconds:.0f} s, {cpu_s:.0f} CPU-s, peak {peak_gb:.2f} GB, on {studio.rasteriser.device}")
        pictures = {"sheet": contact_sheet(studio, int(np.median(model.graph.times_us)))}
        print(f"  a bundle image takes {image_ms(studio):.1f} ms, its JPEG included")
        if Truth.exists(handle.path):
            truth = Truth.open(handle.path)
            print(
                "  PSNR against the ray caster:",
                *(f"{key} {value:.2f}" for key, value in against_truth(studio, truth).items()),
            )
            before, after = pose_errors(studio, truth).values()
            print("  relative pose error, degrees and cm:", before.round(3), "to", after.round(3))
            print("  share removed:", (1 - after / before).round(2))
            pictures["truth"] = comparison(studio, truth)
        for kind, picture in pictures.items() if arguments.pictures else ():
            write_whole(
                arguments.pictures / f"{name}-{kind}.png", cv2.imencode(".png", picture[..., ::-1])[1].tobytes()
            )


if __name__ == "__main__":
    main()
