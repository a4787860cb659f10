"""The interface that every planner implements, and what it is shown."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.lights import Lights
from pseudosim.scene.poses import to_local, to_world
from pseudosim.scene.road import RoadMap
from pseudosim.scene.scene import HORIZON
from pseudosim.scene.sensors import Camera, SensorRig
from pseudosim.scene.tracks import Tracks
from pseudosim.scene.vehicle import Vehicle

Input = Literal["ego", "cameras", "lidar", "world"]
Part = TypeVar("Part")


@dataclass(frozen=True, eq=False)
class EgoStatus:
    """The last four frames, 0.5 s apart, oldest first."""

    poses: Floats  # (4, 3) in the current ego frame, so the last is zero
    velocity: Floats  # (4, 2) each in its own frame's axes
    acceleration: Floats  # (4, 2)
    commands: Ints  # (4,) Command

    @property
    def speed(self) -> float:
        return float(np.hypot(*self.velocity[-1]))


@dataclass(frozen=True, eq=False)
class CameraView:
    camera: Camera
    images: dict[int, NDArray[np.uint8]]  # by history frame (3 is the present): (height, width, 3) RGB


@dataclass(frozen=True, eq=False)
class World:
    """Privileged ground truth up to the present, in the map's frame."""

    time_us: int
    pose: Floats  # (3,) the ego's rear axle
    vehicle: Vehicle
    road: RoadMap
    route: Ints  # indices into `road.blocks`
    tracks: Tracks  # the four history frames
    lights: Lights  # the four history frames


@dataclass(frozen=True, eq=False)
class Observation:
    """Holds only what the planner declared in `sees`, copied out of the scene."""

    _ego: EgoStatus | None = None
    _cameras: dict[str, CameraView] | None = None
    _sweeps: tuple[Path | None, ...] | None = None
    _world: World | None = None

    @property
    def ego(self) -> EgoStatus:
        return _declared(self._ego, "ego")

    @property
    def cameras(self) -> dict[str, CameraView]:
        return _declared(self._cameras, "cameras")

    @property
    def lidar(self) -> tuple[Path | None, ...]:
        """The source's own sweep files, one per history frame. Stage 2 has none."""
        return _declared(self._sweeps, "lidar")

    @property
    def world(self) -> World:
        return _declared(self._world, "world")


def _declared(part: Part | None, name: Input) -> Part:
    if part is None:
        raise AttributeError(f'observation.{name} was not declared: add "{name}" to the planner\'s `sees`.')
    return part


class Planner(ABC):
    """Subclass this, declare what you need in `sees`, and implement `plan`."""

    sees: Collection[str] = ("ego",)  # any of "ego", "cameras", "lidar", "world"
    cameras: Collection[str] | None = None  # with "cameras" in `sees`: which ones; None is all
    camera_frames: Collection[int] = (3,)  # and which of the four history frames
    weights: Collection[Path | str] = ()  # files whose content is part of the planner, for staleness
    batch_size: int | None = None  # the most observations in one call; by default 64, or 8 with cameras
    stages: tuple[int, ...] = (1, 2)

    def cameras_of(self, rig: SensorRig) -> Collection[str]:
        """Override this to choose cameras by where they look, whatever a rig calls them."""
        return [camera.name for camera in rig.cameras] if self.cameras is None else self.cameras

    def frames_of(self, camera: str) -> Collection[int]:
        """Override this if cameras differ in the frames that they need."""
        return self.camera_frames

    @abstractmethod
    def plan(self, observations: Sequence[Observation]) -> ArrayLike:
        """(N, 8, 3): rear-axle x, y, heading in each observation's ego frame at 0.5, 1.0, … 4.0 s.

        (N, 40, 3), every 0.1 s, works too.
        """

    def plan_far(self, observations: Sequence[Observation]) -> ArrayLike:
        """(N, 16, 3): the plan over 8 s, which only the correlation study asks for.

        By default the plan's last 0.5 s is repeated, which keeps its speed and curvature.
        """
        plans = np.asarray(self.plan(observations), float)
        stride = plans.shape[1] // HORIZON
        poses = list(np.moveaxis(plans[:, stride - 1 :: stride], 1, 0))
        move = to_local(poses[-1], poses[-2])
        for _ in range(HORIZON):
            poses.append(to_world(move, poses[-1]))
        return np.stack(poses, axis=1)
