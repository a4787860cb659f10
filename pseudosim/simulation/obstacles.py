"""Finding the leader of an IDM planner among objects and red lights."""

import math
from typing import NamedTuple

from pseudosim.compiled import inline, kernel, scratch
from pseudosim.geometry.boxes import Box, load
from pseudosim.geometry.paths import ARC, X, Y, segment_at
from pseudosim.geometry.polygons import Polygons, contains
from pseudosim.geometry.shapes import FIRST, SHAPE, distance, meets, set_band, set_box
from pseudosim.scene.arrays import Floats
from pseudosim.simulation.red_lights import RedLights, distance_to_red


class Obstacles(NamedTuple):
    """Numbered objects first, then red lights."""

    boxes: Floats  # (N, steps, BOX)
    speeds: Floats
    polygons: Polygons
    lights: RedLights


@kernel
def set_corridor(
    corridor: Floats, path: Floats, last: int, start: float, stop: float, half_width: float, between_vertices: bool
) -> None:
    """With square ends. `between_vertices` shrinks it to the vertices between the two arcs, if there are two."""
    stop = min(stop, path[last, ARC])
    low, high = segment_at(path, 0, last, start), segment_at(path, 0, last, stop)
    inner_low, inner_high = low + (path[low, ARC] < start), high + (path[high + 1, ARC] <= stop)
    if between_vertices and inner_high > inner_low:
        low, high, start, stop = inner_low, inner_high - 1, path[inner_low, ARC], path[inner_high, ARC]
    set_band(corridor, path, low, high + 1, start - half_width, stop + half_width, half_width)


@kernel
def light_blocks(obstacles: Obstacles, light: int, path: Floats, corridor: Floats) -> bool:
    """Whether a red connector's outline crosses the corridor, or holds all of it."""
    lights, vertex = obstacles.lights, path[int(corridor[FIRST]) // 2 + 1]
    return meets(path, corridor, lights.path, lights.outlines[light]) or contains(
        obstacles.polygons, lights.lanes[light], vertex[X], vertex[Y]
    )


@kernel
def nearest_obstacle(obstacles: Obstacles, step: int, ego: Box, arcs: Floats, beyond: float) -> tuple[int, float]:
    """Of those whose arc lies beyond the given one, the nearest to the box and its distance; else −1."""
    shapes, lights, count = scratch(2, SHAPE), obstacles.lights, len(obstacles.speeds)
    set_box(shapes[0], ego)
    nearest, gap = -1, math.inf
    for index in range(len(arcs)):
        if arcs[index] <= beyond:
            continue
        if index < count:
            set_box(shapes[1], load(obstacles.boxes[index, step], 0))
            found = distance(lights.path, shapes[0], lights.path, shapes[1], gap)
        else:
            found = distance_to_red(obstacles.polygons, lights, index - count, shapes[0], gap)
        if found < gap:
            nearest, gap = index, found
    return nearest, gap


@inline
def speed_along(obstacles: Obstacles, index: int, ego: Box) -> float:
    box = load(obstacles.boxes[index, 0], 0)
    return obstacles.speeds[index] * (box.cos * ego.cos + box.sin * ego.sin)
