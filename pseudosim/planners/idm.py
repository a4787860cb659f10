"""nuPlan's IDM planner: follow the route's lanes behind whatever stands on them now."""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pseudosim.compiled import builder, scratch
from pseudosim.geometry.boxes import Box, advanced, load, touches
from pseudosim.geometry.paths import ARC, pose_at, project
from pseudosim.geometry.shapes import SHAPE, TOUCH_M, meets, set_box
from pseudosim.planners.rule_based import Driver, Moment, RuleBased, Trajectory, idm_of
from pseudosim.scene.arrays import Floats
from pseudosim.scene.scene import FRAME_S, HORIZON
from pseudosim.simulation.ground import map_polygons
from pseudosim.simulation.idm import Idm, idm_acceleration
from pseudosim.simulation.obstacles import Obstacles, light_blocks, nearest_obstacle, set_corridor, speed_along
from pseudosim.simulation.red_lights import distance_to_red, red_lights
from pseudosim.simulation.route import joined_path, lanes_of, nearest_lane
from pseudosim.simulation.search import levels
from pseudosim.simulation.setting import Setting
from pseudosim.simulation.state import VX, speed_of

_CORRIDOR_S = 8.0


@dataclass
class IdmPlanner(RuleBased):
    fallback_speed: float = 10.0  # where the map has no limit
    min_gap_m: float = 1.0
    headway_s: float = 1.5
    acceleration: float = 1.0
    braking: float = 3.0
    radius_m: float = 40.0  # within which it sees objects
    speed_fraction: float = 1.0  # of the speed limit

    def driver(self, setting: Setting, replans: bool) -> Driver:
        """Its lanes and its target speed are chosen once, for the whole drive."""
        road, vehicle, chain, idm = setting.road, setting.vehicle, _chain(setting), idm_of(self, exponent=4)
        path = joined_path(road, chain) if chain else setting.route.centerline
        limit = setting.speed_limit(np.array(chain), self.fallback_speed)
        target = max(self.speed_fraction * limit, speed_of(setting.state))

        def drive(moment: Moment, far: bool = False) -> Trajectory:
            ego = setting.at(moment.state).box
            near = moment.present.distances(ego) < self.radius_m
            lights = red_lights(road, moment.lights, setting.route.lanes, np.array([moment.frame]))
            speeds = np.hypot(*moment.present.velocity[near].T)
            obstacles = Obstacles(moment.present.boxes[near, None].copy(), speeds, map_polygons(road), lights)
            return Trajectory(FRAME_S, _follow(path, ego, vehicle.centre, moment.state[VX], target, idm, obstacles))

        return drive


def _chain(setting: Setting) -> tuple[int, ...]:
    """Breadth first along the route from the ego's block, without changing lanes."""
    road, route = setting.road, setting.route
    if len(route.chain) == 0:
        return ()
    blocks = route.blocks[route.blocks.tolist().index(road.lanes.block[route.chain[0]]) :]
    start = nearest_lane(road, lanes_of(road, blocks[:2]), setting.state[:3], setting.vehicle)
    depth, allowed = len(blocks) - int(road.lanes.block[start] != blocks[0]), set(route.lanes.tolist())

    def onward(lane: int) -> list[int]:
        return [following for following in road.lanes.successors[lane].tolist() if following in allowed]

    found = list(islice(levels(start, onward), depth + 1))
    if len(found) >= depth:
        for lane in found[depth - 1].by_first:
            if road.lanes.block[lane] == blocks[-1]:
                return tuple(found[depth - 1].path_to(lane))
    return tuple(found[-1].path_to(found[-1].by_last[-1]))


@builder
def _follow(
    path: Floats, ego: Box, centre: float, speed: float, target: float, idm: Idm, obstacles: Obstacles
) -> Floats:
    """(17, 3) rear-axle poses over 8 s, from the ego's place on the path, which the box's centre runs along."""
    last, count, lights = max(len(path) - 2, 1), len(obstacles.speeds), obstacles.lights
    shapes, poses = scratch(3, SHAPE), np.empty((2 * HORIZON + 1, 3))
    corridor, own, shape = shapes[0], shapes[1], shapes[2]
    blocking, progress = np.empty(count + len(lights.lanes)), project(path, ego.x, ego.y, math.inf)[0]
    for step in range(len(poses)):
        x, y, heading = pose_at(path, 0, last, progress)
        planned = Box(x, y, math.cos(heading), math.sin(heading), ego.half_length, ego.half_width)
        axle, ego = advanced(planned, -centre), planned if step else ego
        poses[step, 0], poses[step, 1], poses[step, 2] = axle.x, axle.y, heading
        start = min(progress, path[last, ARC])
        set_corridor(corridor, path, last, start, start + _CORRIDOR_S * target, ego.half_width, False)
        set_box(own, ego)
        for index in range(count):
            box = load(obstacles.boxes[index, 0], 0)
            set_box(shape, box)
            blocking[index] = touches(ego, box) or meets(path, corridor, path, shape)
        for light in range(len(lights.lanes)):
            on_it = distance_to_red(obstacles.polygons, lights, light, own, TOUCH_M) == 0.0
            blocking[count + light] = on_it or light_blocks(obstacles, light, path, corridor)
        leader, gap = nearest_obstacle(obstacles, 0, ego, blocking, 0.0)
        if leader < 0:
            gap = path[last, ARC] - progress - ego.half_length
        leader_speed = speed_along(obstacles, leader, ego) if 0 <= leader < count else 0.0
        acceleration = idm_acceleration(idm, speed, target, gap, leader_speed)
        progress, speed = progress + FRAME_S * speed, max(speed + FRAME_S * acceleration, 0.0)
    return poses
