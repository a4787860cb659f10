"""The parts of a frame that OpenScene's logs and NAVSIM's Stage-2 scenes have in common."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from pseudosim.datasets.checks import numbers
from pseudosim.datasets.nuplan import labels
from pseudosim.datasets.nuplan.blobs import IMAGE_SIZE
from pseudosim.datasets.rigid import homogeneous, moved
from pseudosim.scene.arrays import Floats, Ints, offsets_of
from pseudosim.scene.lights import Light
from pseudosim.scene.poses import rotate, to_world
from pseudosim.scene.sensors import Camera
from pseudosim.scene.tracks import Boxes, Kind

Frame = Mapping[str, Any]


def boxes(
    annotations: Sequence[Frame | None], keys: tuple[str, str, str], poses: Floats, ego_to_world: Floats | None = None
) -> Boxes:
    """`keys` name the boxes, the classes and the velocities, which are relative to each frame's ego pose."""
    present = [frame for frame in annotations if frame]
    counts = [len(frame["track_tokens"]) if frame else 0 for frame in annotations]
    for key in keys:
        if any(len(frame[key]) != len(frame["track_tokens"]) for frame in present):
            raise ValueError(f"{key} and track_tokens differ in length")

    def joined(key: str, width: int) -> Floats:
        return np.concatenate([np.empty((0, width)), *(frame[key] for frame in present if len(frame[key]))])

    local = numbers(joined(keys[0], 7), keys[0], -1, 7)
    kind = labels.kinds(chain.from_iterable(np.asarray(frame[keys[1]]).tolist() for frame in present))
    track_ids, track = labels.numbered(list(chain.from_iterable(frame["track_tokens"] for frame in present)))
    frame = np.repeat(np.arange(len(counts)), counts)
    pose = to_world(local[:, [0, 1, 6]], poses[frame])
    velocity = np.where(kind[:, None] > Kind.BICYCLE, 0.0, np.nan_to_num(joined(keys[2], 3)[:, :2]))
    centre = np.c_[pose[:, :2], local[:, 2]] if ego_to_world is None else moved(ego_to_world[frame], local[:, :3])
    size = np.ascontiguousarray(local[:, 3:6])
    return Boxes(track_ids, offsets_of(counts), track, kind, size, pose, rotate(velocity, poses[frame, 2]), centre)


def light_reports(frame: Frame) -> list[tuple[int, int]]:
    red, green = int(Light.RED), int(Light.GREEN)
    return [(connector, red if is_red else green) for connector, is_red in frame["traffic_lights"]]


def commands(one_hot: Sequence[Any]) -> Ints:
    return numbers(one_hot, "driving_command", -1, 4).argmax(axis=1)


def camera(name: str, entry: Frame) -> Camera:
    rotation = numbers(entry["sensor2lidar_rotation"], f"{name}.sensor2lidar_rotation", 3, 3)
    translation = numbers(entry["sensor2lidar_translation"], f"{name}.sensor2lidar_translation", 3)
    intrinsics = numbers(entry["cam_intrinsic"], f"{name}.cam_intrinsic", 3, 3)
    distortion = numbers(entry["distortion"], f"{name}.distortion", 5)
    return Camera(name, *IMAGE_SIZE, intrinsics, distortion, homogeneous(rotation, translation))


def blob(folder: Path, relative: str) -> Path:
    """A file that a log names. A log from a stranger must not point at the user's other files."""
    if relative.startswith("/") or ".." in relative.split("/"):
        raise ValueError(f"the sensor file {relative} lies outside the sensor folder")
    return folder / relative
