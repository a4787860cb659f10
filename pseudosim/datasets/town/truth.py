"""A town log as it really was. It renders any camera at any pose, which no real log can."""

from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
from numpy.lib.recfunctions import unstructured_to_structured

from pseudosim.datasets.checks import reading
from pseudosim.datasets.open_format.ego import STEP_US, from_angles
from pseudosim.datasets.town.optics.actors import Actors
from pseudosim.datasets.town.optics.ground import Ground, lay_ground
from pseudosim.datasets.town.optics.lens import depth_image, photograph
from pseudosim.datasets.town.optics.rays import Stage, set_stage
from pseudosim.datasets.town.optics.scenery import with_lights
from pseudosim.datasets.town.optics.solids import SOLID
from pseudosim.datasets.town.settings import MOUNTS
from pseudosim.errors import InputError
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.sensors import Camera, SensorRig

__all__ = ["Actors", "Truth"]

FILE = "truth.safetensors"
VERSION = 1


@dataclass(frozen=True, eq=False)
class Truth:
    """T steps of N objects and C cameras. Between steps, everything moves linearly."""

    times_us: Ints  # (T,)
    body: Floats  # (T, 6) x, y, z, heading, pitch, roll
    signals: Ints  # (T, S)
    actor_ids: Ints  # (N,) the ids are these in hexadecimal
    actor_kind: Ints
    actor_size: Floats
    actor_offset: np.ndarray  # (T, N, 3) float32 poses, from the body's first position
    scenery: Floats  # (K, fields of SOLID)
    kerbs: Floats
    marks: Floats
    sun: Floats  # (3,) unit
    mounts: Ints  # (C,) indices into MOUNTS
    image_size: Ints  # width, height
    intrinsics: Floats  # (C, 3, 3)
    distortion: Floats  # (C, 5)
    camera_to_ego: Floats  # (C, 4, 4)
    lidar_to_ego: Floats
    gain: Floats  # (T, C, 3) exposure and white balance

    @staticmethod
    def exists(log: Path) -> bool:
        return (Path(log) / FILE).is_file()

    @classmethod
    def open(cls, log: Path) -> Self:
        if not cls.exists(log):
            raise InputError(f"{log} is not a town log with sensors: it has no {FILE}.")
        with reading(Path(log) / FILE, safetensors.SafetensorError):
            arrays = safetensors.numpy.load_file(Path(log) / FILE)
            if arrays.pop("version")[0] > VERSION:
                raise ValueError("a later release wrote it")
            return cls(**arrays)

    def save(self, log: Path) -> None:
        arrays = {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}
        (log / FILE).write_bytes(safetensors.numpy.save({"version": np.array([VERSION]), **arrays}))

    @cached_property
    def rig(self) -> SensorRig:
        width, height = self.image_size.tolist()
        lenses = zip(self.mounts, self.intrinsics, self.distortion, self.camera_to_ego, strict=True)
        cameras = tuple(Camera(list(MOUNTS)[mount], width, height, *lens) for mount, *lens in lenses)
        return SensorRig(cameras, self.lidar_to_ego)

    @cached_property
    def ground(self) -> Ground:
        return lay_ground(self.kerbs, self.marks)

    def ego_to_world(self, time_us: int) -> Floats:
        body = self._at(self.body, time_us)
        return from_angles(body[3:], body[:3])

    def actors(self, time_us: int) -> Actors:
        """All the district's objects, also those too far away to be labelled."""
        ids = np.array([f"{number:016x}" for number in self.actor_ids.tolist()])
        pose = self._at(self.actor_offset, time_us) + np.r_[self.body[0, :2], 0]
        return Actors(ids, self.actor_kind, self.actor_size, pose)

    def stage(self, time_us: int, eye: Floats, actors: Actors | None = None) -> Stage:
        step = np.clip((time_us - self.times_us[0]) // STEP_US, 0, len(self.times_us) - 1)
        scenery = with_lights(unstructured_to_structured(self.scenery, SOLID), self.signals[step])
        everything = np.concatenate([scenery, (actors or self.actors(time_us)).solids()], dtype=SOLID)
        return set_stage(self.ground, everything, eye, self.sun)

    def render(
        self,
        camera: str,
        time_us: int,
        ego_to_world: Floats | None = None,
        actors: Actors | None = None,
        width: int | None = None,
    ) -> np.ndarray:
        """(H, W, 3) uint8 RGB, exposed as at that time and without noise. Poses default to the true ones."""
        index, stage, lens, rotation = self._view(camera, time_us, ego_to_world, actors, width)
        return photograph(stage, lens, rotation, self._at(self.gain, time_us)[index])

    def depth(
        self,
        camera: str,
        time_us: int,
        ego_to_world: Floats | None = None,
        actors: Actors | None = None,
        width: int | None = None,
    ) -> np.ndarray:
        """(H, W) float32 distance along each pixel's ray; infinite for the sky."""
        return depth_image(*self._view(camera, time_us, ego_to_world, actors, width)[1:])

    def _view(
        self, name: str, time_us: int, ego_to_world: Floats | None, actors: Actors | None, width: int | None
    ) -> tuple[int, Stage, Camera, Floats]:
        names = [camera.name for camera in self.rig.cameras]
        if name not in names:
            raise InputError(f"This log's cameras are {', '.join(names)}, not {name}.")
        camera = self.rig.cameras[names.index(name)]
        if width not in (None, camera.width):
            camera = _resized(camera, width or 0)
        to_world = (self.ego_to_world(time_us) if ego_to_world is None else ego_to_world) @ camera.to_ego
        return names.index(name), self.stage(time_us, to_world[:3, 3], actors), camera, to_world[:3, :3]

    def _at(self, values: np.ndarray, time_us: int) -> Floats:
        place = float(np.clip((time_us - self.times_us[0]) / STEP_US, 0, len(values) - 1))
        step = min(int(place), len(values) - 2)
        return values[step] + np.float64(place - step) * (values[step + 1] - values[step])


@lru_cache(maxsize=16)
def _resized(camera: Camera, width: int) -> Camera:
    height = round(camera.height * width / camera.width)
    across, down = width / camera.width, height / camera.height
    scale = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
    return replace(camera, width=width, height=height, intrinsics=scale @ camera.intrinsics)
