"""Cameras and LiDAR: the rig, and where its recordings lie."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pseudosim.scene.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Camera:
    """OpenCV's model: x right, y down, z forward, and pixel centres at whole numbers."""

    name: str
    width: int
    height: int
    intrinsics: Floats  # (3, 3)
    distortion: Floats  # (5,) k1, k2, p1, p2, k3 of the stored images
    to_ego: Floats  # (4, 4)
    ego_mask: Path | None = None  # an image that is 255 where the ego's own body shows


@dataclass(frozen=True, eq=False)
class SensorRig:
    cameras: tuple[Camera, ...]
    lidar_to_ego: Floats | None = None  # (4, 4), where known


@dataclass(frozen=True, eq=False)
class Captures:
    """One sensor's files in time order. A listed file may be missing from the disk."""

    times_us: Ints
    paths: tuple[Path, ...]

    def nearest(self, time_us: int, tolerance_us: int) -> Path | None:
        gaps = np.abs(self.times_us - time_us)
        return self.paths[int(gaps.argmin())] if len(gaps) and gaps.min() <= tolerance_us else None


@dataclass(frozen=True, eq=False)
class Recording:
    """What a log's sensors saw, on the log's clock and in its world frame."""

    rig: SensorRig
    pose_times_us: Ints  # (P,) strictly ascending, as dense as the source has them
    ego_to_world: Floats  # (P, 4, 4)
    images: Mapping[str, Captures]  # by camera name
    sweeps: Captures
    read_sweep: Callable[[Path], NDArray[np.float32]]  # (N, 3) points in the ego frame at the sweep's time


@dataclass(frozen=True, eq=False)
class Views:
    """The images of one observation, recorded or rendered."""

    rig: SensorRig
    images: Mapping[str, tuple[Path | None, ...]]  # by camera name, one per history frame, oldest first
    sweeps: tuple[Path | None, ...] = ()  # likewise; a rendered observation has none
