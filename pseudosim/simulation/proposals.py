"""PDM-Closed's proposals: IDM at several target speeds, along the centerline and beside it."""

import math

import numpy as np

from pseudosim.compiled import builder, scratch
from pseudosim.geometry.boxes import Box, advanced, load
from pseudosim.geometry.paths import ARC, COLUMNS, HEADING, X, Y, measure, pose_at, project
from pseudosim.geometry.polygons import contains
from pseudosim.geometry.shapes import BODY, SHAPE, meets, set_box
from pseudosim.scene.arrays import Floats
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.idm import Idm, idm_acceleration
from pseudosim.simulation.obstacles import Obstacles, light_blocks, nearest_obstacle, set_corridor, speed_along
from pseudosim.simulation.state import DT, VX, box_of


@builder
def offset_path(centerline: Floats, offset: float) -> Floats:
    """Each vertex moved to its left. Headings stay, and the path gets its own arc length."""
    path = np.empty((len(centerline), COLUMNS))
    for vertex in range(len(path)):
        heading = path[vertex, HEADING] = centerline[vertex, HEADING]
        path[vertex, X] = centerline[vertex, X] - offset * math.sin(heading)
        path[vertex, Y] = centerline[vertex, Y] + offset * math.cos(heading)
    measure(path)
    return path


@builder
def propose(
    path: Floats,
    state: Floats,
    vehicle: Vehicle,
    targets: Floats,
    idm: Idm,
    obstacles: Obstacles,
    steps: int,
    corridor_s: float,
) -> Floats:
    """(len(targets), steps, 3) world poses along one path, headings unwrapped. Even the first lies on the path."""
    last, count, lights = len(path) - 1, len(obstacles.speeds), obstacles.lights
    shapes, ego = scratch(2, SHAPE), box_of(state, vehicle)
    corridor, shape = shapes[0], shapes[1]
    start = project(path, state[0], state[1], math.inf)[0]
    set_corridor(corridor, path, last, start, start + corridor_s * max(targets), ego.half_width, True)

    arcs = np.empty(count + len(lights.lanes))  # of the obstacles that touch the corridor
    set_box(shape, ego)
    for light in range(len(lights.lanes)):
        already_on_it = contains(obstacles.polygons, lights.lanes[light], shape[BODY], shape[BODY + 1]) and not meets(
            path, shape, lights.path, lights.outlines[light]
        )
        arcs[count + light] = -math.inf
        if not already_on_it and light_blocks(obstacles, light, path, corridor):
            arcs[count + light] = project(path, lights.centroids[light, 0], lights.centroids[light, 1], math.inf)[0]

    poses = np.empty((len(targets), steps, 3))
    progress, speed, leader_arc, leader_speed, leader_rear = np.zeros((5, len(targets)))
    for policy in range(len(targets)):
        progress[policy], speed[policy] = start, state[VX]
    for step in range(steps):
        if step > 0 and step % 2 == 0:  # until the first look, a standing obstacle seems to be 1 m ahead
            for index in range(count):
                if step == 2 or obstacles.speeds[index] > 0.0:
                    box = load(obstacles.boxes[index, step], 0)
                    set_box(shape, box)
                    blocks = meets(path, corridor, path, shape)
                    arcs[index] = project(path, box.x, box.y, math.inf)[0] if blocks else -math.inf
            leaked_speed = leaked_rear = 0.0  # NAVSIM's policies share a record, and write only some of its fields
            for policy in range(len(targets)):
                x, y, heading = poses[policy, step - 1]
                axle = Box(x, y, math.cos(heading), math.sin(heading), ego.half_length, ego.half_width)
                box = advanced(axle, (vehicle.front - vehicle.rear) / 2)
                leader, gap = nearest_obstacle(obstacles, step, box, arcs, progress[policy])
                if leader < 0:
                    leaked_rear = ego.half_length
                elif leader < count:
                    leaked_speed = speed_along(obstacles, leader, box)
                leader_arc[policy] = path[last, ARC] if leader < 0 else progress[policy] + gap
                leader_speed[policy], leader_rear[policy] = leaked_speed, leaked_rear
        for policy in range(len(targets)):
            if step > 0:
                gap = leader_arc[policy] - progress[policy] - leader_rear[policy]
                acceleration = idm_acceleration(idm, speed[policy], targets[policy], gap, leader_speed[policy])
                progress[policy] += DT * speed[policy]
                speed[policy] += DT * acceleration
            x, y, heading = pose_at(path, 0, last, max(progress[policy], 1e-5))
            poses[policy, step, 0], poses[policy, step, 1], poses[policy, step, 2] = x, y, heading
    return poses
