"""Recorded images with what the driver did next, extracted once for all recipes."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid

from pseudosim.array_files import read_arrays, write_arrays
from pseudosim.datasets import open_dataset
from pseudosim.datasets.dataset import LogHandle
from pseudosim.datasets.town.generate import write_town
from pseudosim.datasets.town.settings import SensorSettings
from pseudosim.errors import InputError
from pseudosim.planners.birds_eye import Window, coverage
from pseudosim.planners.camera.panorama import WIDE_COLUMNS
from pseudosim.planners.camera.recipes import LOGIC, CameraRecipe
from pseudosim.planners.camera.senses import PATH_M, Senses
from pseudosim.planners.kinematic import ConstantVelocity
from pseudosim.planners.learned.atlas import Singles
from pseudosim.planners.learned.examples import FIRST_SEED, LOG_S
from pseudosim.planners.observing import observe
from pseudosim.processes import across
from pseudosim.scene.arrays import Bools
from pseudosim.scene.images import Picture
from pseudosim.scene.log import Log
from pseudosim.scene.poses import to_local
from pseudosim.scene.scene import HISTORY, HORIZON, NOW, is_evenly_spaced

WIDE_WINDOW = Window(-3.0, 92, 92)  # holds `WINDOW` however an example is shifted and turned
TOWN_SENSORS = SensorSettings(160, camera_hz=2, lidar_hz=0, cameras=("cam_f0", "cam_l0", "cam_r0"))


class Examples(NamedTuple):
    panoramas: Picture  # (N, ROWS, WIDE_COLUMNS, 3)
    status: Singles  # (N, STATUS)
    maps: Picture  # (N, rows, columns, 4) in `WIDE_WINDOW`
    paths: Singles  # (N, len(PATH_M), 3) the driver's poses after those distances
    known: Bools  # (N, len(PATH_M)) false where the log ends sooner
    distances: Singles  # (N, HORIZON) driven by each pose of a plan


class _Onlooker(Senses, ConstantVelocity):
    pass


def examples_of(log: Log) -> list[Examples]:
    """One, without the leading axis, for each keyframe that has 4 s of future and whose images can be read."""
    senses, examples = _Onlooker(WIDE_COLUMNS), []
    driven = cumulative_trapezoid(np.abs(log.ego[:, 3]), log.times_us * 1e-6, initial=0)
    poses = np.column_stack([log.ego[:, :2], np.unwrap(log.ego[:, 2])])
    for keyframe in range(NOW, len(log.keyframes.frames) - HORIZON) if log.recording else ():
        scene, frames = log.scene_at(keyframe), log.keyframes.frames[keyframe : keyframe + HORIZON + 1]
        if not is_evenly_spaced(scene.times_us[NOW : HISTORY + HORIZON]):
            continue
        try:
            observation = observe(scene, senses)
        except InputError:
            continue  # sources keep images for only some of their frames
        ahead = driven[frames[0]] + PATH_M
        path = to_local(np.column_stack([np.interp(ahead, driven, column) for column in poses.T]), scene.pose)
        path[:, 2] = np.unwrap(path[:, 2])
        distances = (driven[frames[1:]] - driven[frames[0]]).astype(np.float32)
        seen = senses.panorama(observation), senses.status(observation), coverage(scene, WIDE_WINDOW)
        examples.append(Examples(*seen, path.astype(np.float32), ahead <= driven[-1], distances))
    return examples


def load_examples(folder: Path, recipe: CameraRecipe, workers: int, progress: Callable[[int, int], object]) -> Examples:
    """Kept in one file per log, named by its content."""
    jobs: list[tuple[Path, LogHandle | int]]
    if recipe.source:
        handles = open_dataset(recipe.source, recipe.maps or None).handles
        jobs = [(_path(folder, key), handles[name]) for name, key in recipe.log_keys]
    else:
        jobs = [(_path(folder, FIRST_SEED + index), FIRST_SEED + index) for index in range(recipe.scaled(recipe.logs))]
    files = {path: read_arrays(path) for path, _ in jobs}
    missing = [job for job in jobs if files[job[0]] is None]
    for done, ((path, _), arrays) in enumerate(zip(missing, across(_extract, missing, workers), strict=True), 1):
        files[path] = arrays
        progress(done, len(missing))
    if not (filmed := [arrays for arrays in files.values() if arrays]):
        raise InputError(f"No log in {recipe.source} has readable images of the view ahead, with 4 s of driving after.")
    return Examples(*(np.concatenate([arrays.pop(name) for arrays in filmed]) for name in Examples._fields))


def _path(folder: Path, name: object) -> Path:
    return folder / "examples" / f"camera-{LOGIC}-{name}.safetensors"


def _extract(job: tuple[Path, LogHandle | int]) -> dict[str, np.ndarray]:
    path, log = job
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(log, int):
            [written] = write_town(scratch, 1, log, seconds=LOG_S, sensors=TOWN_SENSORS)
            log = open_dataset(written).handles[written.name]
        examples = examples_of(log.read())
    arrays = dict(zip(Examples._fields, map(np.stack, zip(*examples, strict=True)), strict=False))
    write_arrays(path, arrays)
    return arrays
