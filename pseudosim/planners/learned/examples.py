"""What the town's expert saw and did, extracted once for all recipes."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pseudosim.array_files import read_arrays, write_arrays
from pseudosim.datasets import open_dataset
from pseudosim.datasets.town.generate import write_town
from pseudosim.planners.kinematic import ConstantVelocity
from pseudosim.planners.learned.atlas import Singles
from pseudosim.planners.learned.recipes import LOGIC
from pseudosim.planners.learned.situations import Situations, situations_of
from pseudosim.planners.observing import observe
from pseudosim.processes import across
from pseudosim.scene.log import Log
from pseudosim.scene.poses import to_local
from pseudosim.scene.scene import HISTORY, HORIZON, NOW

FIRST_SEED = 1_000_000  # town seeds from here on are for training only
LOG_S = 60.0


class Examples(NamedTuple):
    situations: Situations
    futures: Singles  # (N, 16, 3) in the ego frame, with headings unwrapped

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(Situations(*(part[rows] for part in self.situations)), self.futures[rows])


class _Onlooker(ConstantVelocity):
    sees = ("ego", "world")


def examples_of(log: Log) -> Examples:
    scenes = [log.scene_at(keyframe) for keyframe in range(NOW, len(log.keyframes.frames) - 2 * HORIZON)]
    futures = np.array([to_local(scene.ego[HISTORY:, :3], scene.pose) for scene in scenes], np.float32)
    futures[..., 2] = np.unwrap(futures[..., 2])
    return Examples(situations_of([observe(scene, _Onlooker()) for scene in scenes]), futures)


def extract(folder: Path, logs: int, workers: int, progress: Callable[[int, int], object]) -> None:
    """One file per log. Those that are there are kept."""
    missing = [index for index in range(logs) if read_arrays(_path(folder, index)) is None]
    if missing:
        progress(0, len(missing))
    for done, _ in enumerate(across(partial(_extract, folder), missing, workers), 1):
        progress(done, len(missing))


def load_examples(folder: Path, logs: int) -> Examples:
    files = [read_arrays(_path(folder, index)) or _extract(folder, index) for index in range(logs)]
    names = (*Situations._fields, "futures")
    *parts, futures = (np.concatenate([file[name] for file in files], dtype=np.float32) for name in names)
    return Examples(Situations(*parts), futures)


def _path(folder: Path, index: int) -> Path:
    return folder / "examples" / f"{LOGIC}-{FIRST_SEED + index}.safetensors"


def _extract(folder: Path, index: int) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        [path] = write_town(scratch, 1, FIRST_SEED + index, seconds=LOG_S)
        situations, futures = examples_of(open_dataset(path).log(path.name))
    arrays = {name: part.astype(np.float16) for name, part in situations._asdict().items()} | {"futures": futures}
    write_arrays(_path(folder, index), arrays)
    return arrays
