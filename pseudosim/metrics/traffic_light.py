"""TLC: the ego never touches a connector of its route while that is red."""

import math

import numpy as np

from pseudosim.compiled import builder, inline, scratch
from pseudosim.geometry.boxes import Box, load, squared_bound
from pseudosim.geometry.polygons import Polygons
from pseudosim.geometry.shapes import HULL, SHAPE, TOUCH_M, set_box
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.red_lights import RedLights, distance_to_red
from pseudosim.simulation.state import box_of


@inline
def _farthest_move(before: Box, after: Box) -> float:
    """At least what any point of the box moves."""
    turn = abs(after.cos - before.cos) + abs(after.sin - before.sin)
    return abs(after.x - before.x) + abs(after.y - before.y) + turn * (after.half_length + after.half_width) + 1e-6


@builder
def first_step_on_red(rollouts: Floats, vehicle: Vehicle, polygons: Polygons, lights: RedLights) -> tuple[Ints, Ints]:
    """The step and the connector, or −1."""
    steps, lanes = np.empty(len(rollouts), np.int64), np.empty(len(rollouts), np.int64)
    ego = scratch(1, SHAPE)[0]
    for rollout in range(len(rollouts)):
        steps[rollout], lanes[rollout], stop = -1, -1, rollouts.shape[1]
        for light in range(len(lights.lanes)):
            hull = load(lights.outlines[light], HULL)
            measured, clearance = hull, -math.inf
            for step in range(stop):
                box = box_of(rollouts[rollout, step], vehicle)
                if not lights.red[light, step] or _farthest_move(measured, box) < clearance:
                    continue
                measured, clearance = box, math.sqrt(squared_bound(box, hull))
                if clearance < TOUCH_M:
                    set_box(ego, box)
                    clearance = distance_to_red(polygons, lights, light, ego, math.inf)
                if clearance == 0.0:
                    steps[rollout], lanes[rollout], stop = step, lights.lanes[light], step
                    break
    return steps, lanes
