"""Runs a nuPlan `AbstractPlanner` unchanged."""

from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from nuplan.common.actor_state.agent import Agent
from nuplan.common.actor_state.ego_state import EgoState
from nuplan.common.actor_state.oriented_box import OrientedBox
from nuplan.common.actor_state.scene_object import SceneObjectMetadata
from nuplan.common.actor_state.state_representation import StateSE2, StateVector2D, TimePoint
from nuplan.common.actor_state.static_object import StaticObject
from nuplan.common.actor_state.tracked_objects import TrackedObjects
from nuplan.common.actor_state.tracked_objects_types import TrackedObjectType
from nuplan.common.actor_state.vehicle_parameters import VehicleParameters
from nuplan.common.maps.maps_datatypes import TrafficLightStatusData, TrafficLightStatusType
from nuplan.common.maps.nuplan_map.nuplan_map import NuPlanMap
from nuplan.database.maps_db.gpkg_mapsdb import GPKGMapsDB
from nuplan.planning.simulation.history.simulation_history_buffer import SimulationHistoryBuffer
from nuplan.planning.simulation.observation.observation_type import DetectionsTracks
from nuplan.planning.simulation.planner.abstract_planner import PlannerInitialization, PlannerInput
from nuplan.planning.simulation.simulation_time_controller.simulation_iteration import SimulationIteration

from pseudosim.datasets.derive.lines import end_headings
from pseudosim.datasets.nuplan.maps import INDEX
from pseudosim.errors import InputError
from pseudosim.navsim.export.layers import Placement
from pseudosim.navsim.export.maps import MapsFolder
from pseudosim.planners.base import Observation, Planner, World
from pseudosim.scene.arrays import Floats
from pseudosim.scene.lights import Light
from pseudosim.scene.poses import rotate, to_local, to_world
from pseudosim.scene.road import RoadMap
from pseudosim.scene.scene import FRAME_S, FRAME_US, HISTORY, NOW
from pseudosim.scene.tracks import Kind
from pseudosim.simulation.route import plan_route

_EPOCH_US = 1_600_000_000_000_000  # the devkit refuses negative times, which the history of an early scene would have
_PLAN_US = np.arange(1, 41) * 100_000


class _DevkitMap(NamedTuple):
    api: NuPlanMap
    placement: Placement
    folder: TemporaryDirectory  # the devkit reads layers as it needs them, and writes lock files


@lru_cache(maxsize=4)
def _devkit_map(road: RoadMap) -> _DevkitMap:
    folder, maps = TemporaryDirectory(prefix="pseudosim-maps-"), MapsFolder()
    placement = maps.place(road)
    maps.write(Path(folder.name), lambda source, target: target.symlink_to(source))
    return _DevkitMap(NuPlanMap(GPKGMapsDB(Path(INDEX).stem, folder.name), placement.map_name), placement, folder)


class NuplanPlanner(Planner):
    sees = ("ego", "world")

    def __init__(self, planner: Any) -> None:
        if planner.requires_scenario or planner.observation_type() is not DetectionsTracks:
            raise InputError(
                f"{type(planner).__name__} needs the scenario or raw sensors. Only nuPlan planners that work from "
                "DetectionsTracks can be run."
            )
        self.wrapped = planner

    def plan(self, observations: Sequence[Observation]) -> ArrayLike:
        return [self._plan(seen) for seen in observations]

    def _plan(self, seen: Observation) -> Floats:
        world = seen.world
        api, placement, _ = _devkit_map(world.road)
        shift, now_us = np.r_[placement.shift, 0.0], world.time_us + _EPOCH_US * (world.time_us < _EPOCH_US)
        route = plan_route(world.road, world.route, world.pose, world.vehicle)
        blocks = route.blocks[route.blocks.tolist().index(world.road.lanes.block[route.chain[0]]) :]
        last = world.road.lanes.baselines[world.road.block_lanes[blocks[-1]][0]]
        goal = StateSE2(*(last[-1] + placement.shift), end_headings(last)[-1])

        planner = deepcopy(self.wrapped)  # planners keep state from call to call, and observations are unrelated
        planner.initialize(PlannerInitialization(placement.route(blocks), goal, api))
        lights = [
            TrafficLightStatusData(TrafficLightStatusType(state), int(placement.lane_ids[lane]), now_us)
            for lane, state in zip(world.lights.lanes.tolist(), world.lights.state[:, NOW].tolist(), strict=True)
            if state != Light.UNKNOWN
        ]
        iteration = SimulationIteration(TimePoint(now_us), 0)
        trajectory = planner.compute_trajectory(PlannerInput(iteration, _history(seen, shift, now_us), lights))
        times = np.clip(now_us + _PLAN_US, trajectory.start_time.time_us, trajectory.end_time.time_us)
        states = trajectory.get_state_at_times([TimePoint(time) for time in times.tolist()])
        return to_local(np.array([state.rear_axle.serialize() for state in states]), world.pose + shift)


def _history(seen: Observation, shift: Floats, now_us: int) -> SimulationHistoryBuffer:
    """nuPlan's planners look 2 s back, so a frame at constant velocity goes before the four that were seen."""
    ego, world, car = seen.ego, seen.world, seen.world.vehicle
    vehicle = VehicleParameters(
        car.width, car.front, car.rear, car.wheelbase / 2, car.wheelbase, "ego", "car", car.height
    )
    states, detections = [], []
    for index in range(-1, HISTORY):
        frame, earlier_s = max(index, 0), FRAME_S * (index < 0)
        pose = to_world(ego.poses[frame], world.pose) + shift
        pose[:2] -= earlier_s * rotate(ego.velocity[frame], pose[2])
        time = TimePoint(now_us + (index - NOW) * FRAME_US)
        motion = StateVector2D(*ego.velocity[frame]), StateVector2D(*ego.acceleration[frame])
        states.append(EgoState.build_from_rear_axle(StateSE2(*pose), *motion, 0.0, time, vehicle))
        detections.append(_detections(world, frame, earlier_s, shift, time.time_us))
    return SimulationHistoryBuffer.initialize_from_list(len(states), states, detections, FRAME_S)


def _detections(world: World, frame: int, earlier_s: float, shift: Floats, time_us: int) -> DetectionsTracks:
    tracks, objects = world.tracks, []
    for row in np.flatnonzero(tracks.valid[:, frame]).tolist():
        name, kind, velocity = (
            str(tracks.ids[row]),
            TrackedObjectType(tracks.kind[row, frame]),
            tracks.velocity[row, frame],
        )
        centre = tracks.pose[row, frame] + shift - np.r_[earlier_s * velocity, 0.0]
        box = OrientedBox(StateSE2(*centre), *tracks.size[row, frame])
        about = SceneObjectMetadata(time_us, name, row, name)
        is_agent = tracks.kind[row, frame] <= Kind.BICYCLE
        objects.append(
            Agent(kind, box, StateVector2D(*velocity), about) if is_agent else StaticObject(kind, box, about)
        )
    return DetectionsTracks(TrackedObjects(objects))
