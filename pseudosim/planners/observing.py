"""Copies out of a scene what a planner declared, and nothing later than the present."""

from copy import deepcopy
from pathlib import Path

from pseudosim.errors import InputError
from pseudosim.planners.base import CameraView, EgoStatus, Observation, Planner, World
from pseudosim.scene.images import Picture, read_image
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
        views[name] = CameraView(deepcopy(rig[name]), images)
    return views


def _image(path: Path | None, camera: Camera, what: str) -> Picture:
    if path is None:
        raise InputError(f"There is no image for {what}.")
    return read_image(path, camera)
