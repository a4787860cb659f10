"""Runs a NAVSIM `AbstractAgent` unchanged."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from navsim.common import dataclasses as official
from numpy.typing import ArrayLike

from pseudosim.datasets.nuplan.blobs import CAMERAS, read_pcd
from pseudosim.errors import InputError
from pseudosim.navsim.sensors import full_size_camera, full_size_image
from pseudosim.navsim.submission import BadPlan, plan_of
from pseudosim.planners.base import Observation, Planner
from pseudosim.scene.scene import HISTORY, Command

_POINT_FIELDS = ("x", "y", "z", "intensity", "ring", "lidar_info")


class NavsimAgent(Planner):
    def __init__(self, agent: Any) -> None:
        if getattr(agent, "requires_scene", False):
            raise InputError(
                f"{type(agent).__name__} sets requires_scene, which would show it the future. NAVSIM's submissions "
                "forbid that too. A planner that needs the map and the tracks can declare `sees = ['world']`."
            )
        self.wrapped = agent
        agent.initialize()
        config = agent.get_sensor_config()
        self._sensors = [set(config.get_sensors_at_iteration(frame)) for frame in range(HISTORY)]
        self.cameras = [name for name in CAMERAS if self.frames_of(name)]
        self.camera_frames = sorted({frame for name in self.cameras for frame in self.frames_of(name)})
        self.sees = ["ego", *["cameras"] * bool(self.cameras), *["lidar"] * bool(self.frames_of("lidar_pc"))]

    def frames_of(self, camera: str) -> Collection[int]:
        return [frame for frame, sensors in enumerate(self._sensors) if camera in sensors]

    def plan(self, observations: Sequence[Observation]) -> ArrayLike:
        try:
            return [plan_of(self.wrapped.compute_trajectory(self._input(seen))) for seen in observations]
        except BadPlan as fault:
            raise InputError(f"The agent's plan cannot be used: {fault}") from None

    def _input(self, seen: Observation) -> official.AgentInput:
        ego, frames = seen.ego, range(HISTORY)
        motion = (values.astype(np.float32) for values in (ego.poses, ego.velocity, ego.acceleration))
        commands = np.eye(len(Command), dtype=np.int64)[ego.commands]
        return official.AgentInput(
            [official.EgoStatus(*status) for status in zip(*motion, commands, strict=True)],
            [official.Cameras(**{name: self._camera(seen, name, frame) for name in CAMERAS}) for frame in frames],
            [self._lidar(seen, frame) for frame in frames],
        )

    def _camera(self, seen: Observation, name: str, frame: int) -> official.Camera:
        if name not in self._sensors[frame]:
            return official.Camera()
        view = seen.cameras[name]
        camera = full_size_camera(view.camera)
        mount = camera.to_ego.copy()
        image = full_size_image(view.images[frame])
        return official.Camera(image, mount[:3, :3], mount[:3, 3], camera.intrinsics, camera.distortion.copy())

    def _lidar(self, seen: Observation, frame: int) -> official.Lidar:
        if "lidar_pc" not in self._sensors[frame]:
            return official.Lidar()
        path = seen.lidar[frame]
        if path is None or path.suffix != ".pcd":
            raise InputError("The agent asks for nuPlan's LiDAR, which Stage 2 and logs of other formats do not have.")
        cloud = read_pcd(path)
        return official.Lidar(np.array([cloud[field] for field in _POINT_FIELDS], np.float32))
