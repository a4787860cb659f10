"""The route ahead of the ego as a line of short segments, with the limits and lights along it.

The scorer's own route repair takes longer than a whole learned planner, so this follows the route greedily.
"""

import math

from pseudosim.compiled import inline, kernel, scratch
from pseudosim.geometry.boxes import BOX, Box, load, seen_from, store
from pseudosim.geometry.paths import ARC, COS, SIN, TURN, pose_at, project
from pseudosim.planners.learned.atlas import Atlas, Singles, between, first_beyond
from pseudosim.scene.arrays import Ints
from pseudosim.scene.lights import Light

SEGMENTS, SEGMENT_M = 24, 2.5
# A segment is a box, then the mean limit along it and the shares of it that lie in a junction and under each light.
LIMIT, JUNCTION, GREEN, YELLOW, RED = range(BOX, BOX + 5)
ROUTE_COLUMNS = BOX + 5

_POINTS = SEGMENTS + 1
_REACH_M = 15.0
_OFF_ROUTE_M = 5.0  # how much nearer a lane off the route must be to count as the ego's
_SIDEWAYS_M = 9.0  # the widest change of lanes
_CHANGE_M = 20.0  # and its length
_MOST_LANES = 64
_UNLIT = int(Light.UNKNOWN)


@kernel
def trace_route(atlas: Atlas, route: Ints, ego: Box, lit_lanes: Ints, lights: Ints, segments: Singles) -> None:
    """Fills the zeroed `segments`, in the ego frame. Where the map ends, the line goes straight on."""
    points, count = scratch(_POINTS, 2), 0
    x, y, cos, sin, reached = ego.x, ego.y, ego.cos, ego.sin, 0.0  # the end of the lanes so far
    lane, place, limit = _own_lane(atlas, route, ego), 0, 0.0
    for step in range(_MOST_LANES):
        if lane < 0 or count == _POINTS:
            break
        path = atlas.paths[atlas.path_offsets[lane] : atlas.path_offsets[lane + 1]]
        last = len(path) - 1
        if step == 0:
            reached = -project(path, ego.x, ego.y, math.inf)[0]
        else:
            for point in range(count):
                share = max(1 - (reached - point * SEGMENT_M) / _CHANGE_M, 0.0)
                points[point, 0] += share * (path[0, 0] - x)
                points[point, 1] += share * (path[0, 1] - y)
        begins, reached, limit = reached, reached + path[last, ARC], atlas.limit[lane]
        while count < _POINTS and count * SEGMENT_M <= reached:
            points[count, 0], points[count, 1], _ = pose_at(path, 0, last, count * SEGMENT_M - begins)
            count += 1
        light = _place_of(lit_lanes, lane, 0)
        _annotate(segments, begins, reached, limit, atlas.is_connector[lane], lights[light] if light >= 0 else _UNLIT)
        x, y, cos, sin = path[last, 0], path[last, 1], path[last, COS], path[last, SIN]
        found = _place_of(route, atlas.block[lane], place)
        place = max(place, found)
        lane = _next_lane(atlas, route, lane, place, found >= 0)
    _annotate(segments, reached, math.inf, limit, False, _UNLIT)
    for point in range(count, _POINTS):
        beyond = point * SEGMENT_M - reached
        points[point, 0], points[point, 1] = x + beyond * cos, y + beyond * sin
    for index in range(SEGMENTS):
        segment = between(points[index, 0], points[index, 1], points[index + 1, 0], points[index + 1, 1], 1.0)
        store(segments[index], 0, seen_from(ego, segment))


@inline
def _place_of(values: Ints, value: int, first: int) -> int:
    for place in range(first, len(values)):
        if values[place] == value:
            return place
    return -1


@inline
def _own_lane(atlas: Atlas, route: Ints, ego: Box) -> int:
    best, least = -1, math.inf
    for piece in range(first_beyond(atlas.pieces, ego.x - _REACH_M), first_beyond(atlas.pieces, ego.x + _REACH_M)):
        if abs(atlas.pieces[piece, 1] - ego.y) > _REACH_M:
            continue
        box, lane = load(atlas.pieces[piece], 0), atlas.piece_lane[piece]
        local = seen_from(box, ego)
        cost = math.hypot(max(abs(local.x) - box.half_length, 0.0), local.y) + 6 * (1 - local.cos)
        cost += _OFF_ROUTE_M * (_place_of(route, atlas.block[lane], 0) < 0)
        if cost < least:
            best, least = lane, cost
    return best


@inline
def _next_lane(atlas: Atlas, route: Ints, lane: int, place: int, is_on_route: bool) -> int:
    """The nearest lane of the route's next block, else a successor on the route, else the straightest one."""
    best, least, end = -1, math.inf, atlas.paths[atlas.path_offsets[lane + 1] - 1]
    if is_on_route and place + 1 < len(route):
        block = route[place + 1]
        for index in range(atlas.block_offsets[block], atlas.block_offsets[block + 1]):
            start = atlas.paths[atlas.path_offsets[atlas.block_lanes[index]]]
            gap = math.hypot(start[0] - end[0], start[1] - end[1])
            if gap < min(least, _SIDEWAYS_M):
                best, least = atlas.block_lanes[index], gap
    if best < 0:
        for index in range(atlas.successor_offsets[lane], atlas.successor_offsets[lane + 1]):
            other = atlas.successors[index]
            cost = atlas.paths[atlas.path_offsets[other + 1] - 1, TURN]
            cost += 100 * (_place_of(route, atlas.block[other], place) < 0)
            if cost < least:
                best, least = other, cost
    return best


@kernel
def _annotate(segments: Singles, begins: float, ends: float, limit: float, is_connector: bool, light: int) -> None:
    for index in range(SEGMENTS):
        share = min(ends / SEGMENT_M, index + 1) - max(begins / SEGMENT_M, index)
        if share > 0:
            segments[index, LIMIT] += share * limit
            segments[index, JUNCTION] += share * is_connector
            if light < _UNLIT:
                segments[index, GREEN + light] += share
