"""NAVSIM's sensors: its rig, its image size, and whether a scene has what a planner asks for."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pseudosim.datasets.nuplan.blobs import CAMERAS, IMAGE_SIZE
from pseudosim.navsim.problems import Problems
from pseudosim.planners.base import Planner
from pseudosim.scene.poses import wrap
from pseudosim.scene.scene import NOW, Scene
from pseudosim.scene.sensors import Camera, SensorRig

YAWS = dict(zip(CAMERAS, np.radians([0, 55, 111, 141, -55, -111, -141, 180]), strict=True))
YAW_TOLERANCE = np.radians(25)


def navsim_rig(rig: SensorRig) -> dict[str, Camera]:
    """For each of NAVSIM's cameras, the one of that name, else the one that looks its way, if any does."""
    named = {camera.name: camera for camera in rig.cameras if camera.name in YAWS}
    if named or not rig.cameras:
        return named
    yaws = np.array([np.arctan2(camera.to_ego[1, 2], camera.to_ego[0, 2]) for camera in rig.cameras])
    yaws[["stereo" in camera.name for camera in rig.cameras]] = np.nan
    turns = {name: np.nan_to_num(np.abs(wrap(yaws - yaw)), nan=np.pi) for name, yaw in YAWS.items()}
    return {name: rig.cameras[turn.argmin()] for name, turn in turns.items() if turn.min() <= YAW_TOLERANCE}


def _to_full_size(width: int, height: int) -> np.ndarray:
    """The (3, 3) map of pixels that scales an image to cover 1920 × 1080, centred."""
    own, full = np.array([width, height]), np.array(IMAGE_SIZE)
    scale = (full / own).max()
    matrix = np.diag([scale, scale, 1.0])
    matrix[:2, 2] = (full - 1) / 2 - scale * (own - 1) / 2
    return matrix


def full_size_camera(camera: Camera) -> Camera:
    intrinsics = _to_full_size(camera.width, camera.height) @ camera.intrinsics
    return replace(camera, width=IMAGE_SIZE[0], height=IMAGE_SIZE[1], intrinsics=intrinsics, ego_mask=None)


def full_size_image(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """NAVSIM's agents crop by fixed pixel counts, so they need its image size."""
    height, width = image.shape[:2]
    if (width, height) == IMAGE_SIZE:
        return image
    import cv2

    matrix = _to_full_size(width, height)
    return np.asarray(cv2.warpAffine(image, matrix[:2], IMAGE_SIZE, borderMode=cv2.BORDER_REPLICATE), np.uint8)


def note_missing_sensors(planner: Planner, scene: Scene, problems: Problems) -> None:
    views = scene.views
    if "cameras" in planner.sees:
        images = views.images if views else {}
        for camera in planner.cameras_of(views.rig) if views else planner.cameras or CAMERAS[:1]:
            for frame in planner.frames_of(camera):
                path = images[camera][frame] if camera in images else None
                if path is None or not path.is_file():
                    advice = (
                        "Download the split's sensor_blobs. Stage 2's history images come in an archive of their own."
                    )
                    problems.add("Missing images", advice, path or f"{camera}, frame {frame} of scene {scene.token}")
    if "lidar" in planner.sees:
        path = views.sweeps[NOW] if views and views.sweeps else None
        if path is None or not path.is_file():
            advice = "Download the split's LiDAR files. Stage 2 has none, so a two-stage split needs a camera planner."
            problems.add("Missing LiDAR sweeps", advice, path or f"scene {scene.token}")
