"""Copies out of a scene what a planner declared, and nothing later than the present."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pseudosim.errors import InputError
from pseudosim.planners.base import CameraView, EgoStatus, Observation, Planner, World
from pseudosim.scene.poses import to_local
from pseudosim.scene.scene import HISTORY, NOW, Scene
from pseudosim.scene.sensors import Camera


def observe(scene: Scene, planner: Planner) -> Observation:
    return Observation(
        _ego(scene) if "ego" in planner.sees else None,
        _cameras(scene, planner) if "cameras" in planner.sees else None,
        (scene.views and scene.views.sweeps) or (None,) * HISTORY if "lidar" in planner.sees else None,
        _world(scene) if "world" in planner.sees else None,
    )


def _ego(scene: Scene) -> EgoStatus:
    ego = scene.ego[:HISTORY]
    return EgoStatus(
        to_local(ego[:, :3], scene.pose), ego[:, 3:5].copy(), ego[:, 5:7].copy(), scene.commands[:HISTORY].copy()
    )


def _world(scene: Scene) -> World:
    tracks, lights = scene.tracks.frames(slice(HISTORY)), scene.lights.frames(slice(HISTORY))
    return World(
        int(scene.times_us[NOW]), scene.pose.copy(), scene.vehicle, scene.road, scene.route.copy(), tracks, lights
    )


def _cameras(scene: Scene, planner: Planner) -> dict[str, CameraView]:
    if scene.views is None:
        raise InputError(f"Scene {scene.token} has no camera images.")
    rig = {camera.name: camera for camera in scene.views.rig.cameras}
    views = {}
    for name in planner.cameras_of(scene.views.rig):
        if name not in rig or name not in scene.views.images:
            raise InputError(f"Log {scene.log} has no camera {name}, only {', '.join(scene.views.images)}.")
        paths = scene.views.images[name]
        images = {
            frame: _image(paths[frame], rig[name], f"frame {frame} of {name} in {scene.token}")
            for frame in planner.frames_of(name)
        }
        views[name] = CameraView(rig[name], images)
    return views


def _image(path: Path | None, camera: Camera, what: str) -> NDArray[np.uint8]:
    import cv2  # slow to import, and only camera planners need it

    if path is None:
        raise InputError(f"There is no image for {what}.")
    if not path.is_file():
        raise InputError(f"The image {path} is missing.")
    data = np.fromfile(path, np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB) if len(data) else None
    if image is None:
        raise InputError(f"The image {path} is damaged.")
    height, width = image.shape[:2]
    if abs(width * camera.height / camera.width - height) > 1:
        raise InputError(f"The image {path} is {width}×{height}, not {camera.width}×{camera.height}.")
    if (width, height) != (camera.width, camera.height):  # data sets are often stored scaled down
        image = cv2.resize(image, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
    return image.astype(np.uint8, copy=False)
