"""Observations as arrays of one size in the ego frame: what training stores, and what every network starts from."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from pseudosim.compiled import inline, kernel, scratch
from pseudosim.geometry.boxes import BOX, Box, advanced, load, seen_from, store
from pseudosim.planners.base import Observation
from pseudosim.planners.learned.atlas import IS_STOP_LINE, Atlas, Singles, atlas_of, first_beyond
from pseudosim.planners.learned.route_line import GREEN, ROUTE_COLUMNS, SEGMENT_M, SEGMENTS, trace_route
from pseudosim.scene.arrays import Bools, Floats, Ints
from pseudosim.scene.scene import FRAME_S, NOW, Command
from pseudosim.scene.tracks import Kind

HALF_LENGTH = 4  # of a box; zero in a row that is only padding
# The ego: velocity, acceleration, its three earlier poses and the one-hot command.
SPEED, ACCELERATION, HISTORY, COMMAND, EGO_COLUMNS = 0, 2, 4, 13, 16
# An object is a box, then its class, its place along and beside the route line, and its motion in its own axes.
IS_VEHICLE, IS_PERSON, ALONG, ASIDE, FORWARD, SIDEWAYS, SPEEDING_UP = range(BOX, BOX + 7)
OBJECT_COLUMNS = BOX + 7

_OBJECTS, _PIECES, _MARKS = 24, 80, 8
_REACH_M = 70.0
_VEHICLE, _BICYCLE = int(Kind.VEHICLE), int(Kind.BICYCLE)


class Situations(NamedTuple):
    """N of them. Rows are sorted with the most relevant first, and padded with zeros."""

    ego: Singles  # (N, EGO_COLUMNS)
    route: Singles  # (N, SEGMENTS, ROUTE_COLUMNS)
    objects: Singles  # (N, _OBJECTS, OBJECT_COLUMNS)
    pieces: Singles  # (N, _PIECES, BOX) of lanes
    marks: Singles  # (N, _MARKS, BOX + 1)

    def hide_all_but(self, inputs: Collection[str]) -> None:
        parts = {
            "speed": [self.ego[:, SPEED:ACCELERATION]],
            "acceleration": [self.ego[:, ACCELERATION:HISTORY]],
            "history": [self.ego[:, HISTORY:COMMAND]],
            "command": [self.ego[:, COMMAND:]],
            "route": [self.route, self.objects[..., ALONG:FORWARD]],
            "map": [self.pieces, self.marks],
            "lights": [self.route[..., GREEN:]],
            "objects": [self.objects],
            "motion": [self.objects[..., FORWARD:]],
        }
        for name in parts.keys() - inputs:
            for part in parts[name]:
                part.fill(0)


def situations_of(observations: Sequence[Observation], sees_world: bool = True) -> Situations:
    shapes = (EGO_COLUMNS,), (SEGMENTS, ROUTE_COLUMNS), (_OBJECTS, OBJECT_COLUMNS), (_PIECES, BOX), (_MARKS, BOX + 1)
    situations = Situations(*(np.zeros((len(observations), *shape), np.float32) for shape in shapes))
    for observation, ego, route, objects, pieces, marks in zip(observations, *situations, strict=True):
        status = observation.ego
        ego[SPEED:ACCELERATION], ego[ACCELERATION:HISTORY] = status.velocity[NOW], status.acceleration[NOW]
        ego[HISTORY:COMMAND] = status.poses[:NOW].ravel()
        command = status.commands[NOW]  # the town never shows an unknown one
        ego[COMMAND + (Command.STRAIGHT if command == Command.UNKNOWN else command)] = 1
        if sees_world:
            world = observation.world
            tracks, lights, pose = world.tracks, world.lights, _dense(world.pose)
            blocks, lit, states = (
                _dense(values, np.int64) for values in (world.route, lights.lanes, lights.state[:, NOW])
            )
            _describe_map(atlas_of(world.road), pose, blocks, lit, states, route, pieces, marks)
            size, poses, velocity = map(_dense, (tracks.size, tracks.pose, tracks.velocity))
            kind, valid = _dense(tracks.kind, np.int64), _dense(tracks.valid, bool)
            _describe_objects(pose, kind, size, poses, velocity, valid, route, objects)
    return situations


def _dense(values: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """One layout and type for every source, so that the kernels are compiled once."""
    return np.ascontiguousarray(values, dtype)


@inline
def _frame(pose: Floats) -> Box:
    return Box(pose[0], pose[1], math.cos(pose[2]), math.sin(pose[2]), 0.0, 0.0)


@inline
def _rank(best: Floats, count: int, most: int, index: int, cost: float) -> int:
    """Keeps the `most` cheapest (cost, index) pairs in order, and returns how many there are now."""
    place = count
    while place > 0 and best[place - 1, 0] > cost:
        best[place, 0], best[place, 1] = best[place - 1, 0], best[place - 1, 1]
        place -= 1
    best[place, 0], best[place, 1] = cost, index
    return min(count + 1, most)


_RANKED = max(_OBJECTS, _PIECES, _MARKS) + 1


@kernel
def _describe_map(
    atlas: Atlas, pose: Floats, route: Ints, lit: Ints, lights: Ints, segments: Singles, pieces: Singles, marks: Singles
) -> None:
    ego = _frame(pose)
    trace_route(atlas, route, ego, lit, lights, segments)
    _gather(atlas.pieces, ego, pieces)
    _gather(atlas.marks, ego, marks)


@kernel
def _gather(rows: Floats, ego: Box, nearest: Singles) -> None:
    """The boxes nearest to the way straight ahead."""
    best, count, middle = scratch(_RANKED, 2), 0, advanced(ego, 25.0)
    for index in range(first_beyond(rows, middle.x - 42), first_beyond(rows, middle.x + 42)):
        box = seen_from(ego, load(rows[index], 0))
        if -10 < box.x < 60 and abs(box.y) < 20:
            count = _rank(best, count, len(nearest), index, 0.3 * abs(box.x - 8) + abs(box.y))
    for place in range(count):
        row = rows[int(best[place, 1])]
        store(nearest[place], 0, seen_from(ego, load(row, 0)))
        if len(row) > BOX:
            nearest[place, IS_STOP_LINE] = row[IS_STOP_LINE]


@kernel
def _beside_route(route: Singles, x: float, y: float) -> tuple[float, float]:
    nearest, least = 0, math.inf
    for index in range(SEGMENTS):
        squared = (route[index, 0] - x) ** 2 + (route[index, 1] - y) ** 2
        if squared < least:
            nearest, least = index, squared
    local = seen_from(load(route[nearest], 0), Box(x, y, 1.0, 0.0, 0.0, 0.0))
    return (nearest + 0.5) * SEGMENT_M + local.x, local.y


@kernel
def _describe_objects(
    pose: Floats,
    kind: Ints,
    size: Floats,
    poses: Floats,
    velocity: Floats,
    valid: Bools,
    route: Singles,
    objects: Singles,
) -> None:
    """Those nearest to the route line, with a head start for those that move."""
    ego, best, count = _frame(pose), scratch(_RANKED, 2), 0
    for index in range(len(kind)):
        centre = seen_from(ego, Box(poses[index, NOW, 0], poses[index, NOW, 1], 1.0, 0.0, 0.0, 0.0))
        if valid[index, NOW] and centre.x > -15 and centre.x**2 + centre.y**2 < _REACH_M**2:
            along, aside = _beside_route(route, centre.x, centre.y)
            speed = math.hypot(velocity[index, NOW, 0], velocity[index, NOW, 1])
            cost = abs(aside) / (1 + min(speed, 2.0)) + max(0.08 * along, -0.4 * along)
            count = _rank(best, count, len(objects), index, cost)
    for place in range(count):
        index, row = int(best[place, 1]), objects[place]
        box = _frame(poses[index, NOW])
        store(row, 0, seen_from(ego, box))
        row[HALF_LENGTH], row[HALF_LENGTH + 1] = max(size[index, NOW, 0] / 2, 0.1), size[index, NOW, 1] / 2
        row[IS_VEHICLE], row[IS_PERSON] = kind[index, NOW] == _VEHICLE, _VEHICLE < kind[index, NOW] <= _BICYCLE
        row[ALONG], row[ASIDE] = _beside_route(route, float(row[0]), float(row[1]))
        vx, vy = velocity[index, NOW, 0], velocity[index, NOW, 1]
        row[FORWARD], row[SIDEWAYS] = vx * box.cos + vy * box.sin, vy * box.cos - vx * box.sin
        if valid[index, NOW - 1]:
            change = math.hypot(vx, vy) - math.hypot(velocity[index, NOW - 1, 0], velocity[index, NOW - 1, 1])
            row[SPEEDING_UP] = min(max(change / FRAME_S, -6.0), 3.0)
