"""NAVSIM's repair of a logged route, and the chain of lanes that the ego is expected to follow along it."""

import heapq
from collections.abc import Collection
from itertools import count, islice, pairwise
from typing import NamedTuple

import numpy as np
import shapely

from pseudosim.geometry.paths import ARC, HEADING, make_paths, measure
from pseudosim.scene.arrays import Floats, Ints, Ragged
from pseudosim.scene.per_map import per_map
from pseudosim.scene.poses import box_corners, wrap
from pseudosim.scene.road import RoadMap
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.search import levels

_WINDOW = 30  # blocks that a forward search, and the centerline, may span
_BACKWARD_WINDOW = 15


class Route(NamedTuple):
    blocks: Ints
    lanes: Ints  # all the lanes of those blocks
    chain: Ints  # the lanes of the centerline
    centerline: Floats  # one path, as in `geometry.paths`


def plan_route(road: RoadMap, logged: Ints, pose: Floats, vehicle: Vehicle) -> Route:
    """With no logged route, the ego's own block is the route."""
    blocks = np.array(_corrected(road, list(dict.fromkeys(logged.tolist())), pose), np.int64)
    lanes = lanes_of(road, blocks)
    if len(lanes) == 0:
        ahead = pose[:2] + 200 * np.array([np.cos(pose[2]), np.sin(pose[2])])
        return Route(blocks, lanes, lanes, make_paths(Ragged(np.stack([pose[:2], ahead]), np.array([0, 2]))).values)
    chain = _chain(road, tuple(blocks.tolist()), start_lane(road, lanes, pose, vehicle))
    return Route(blocks, lanes, np.array(chain), joined_path(road, chain))


def lanes_of(road: RoadMap, blocks: Ints) -> Ints:
    return road.block_lanes.take(blocks).values


@per_map(4096)
def lane_path(road: RoadMap, lane: int) -> Floats:
    return make_paths(road.lanes.baselines.take(np.array([lane]))).values


@per_map(32)
def joined_path(road: RoadMap, chain: tuple[int, ...]) -> Floats:
    """The lanes' whole baselines, with the doubled vertices at their joints."""
    path = np.concatenate([lane_path(road, lane) for lane in chain])
    measure(path)
    return path


def _misfit(road: RoadMap, lane: int, pose: Floats) -> tuple[float, float]:
    """Distance and heading difference to the nearest vertex of the lane's baseline."""
    path = lane_path(road, lane)
    distances = np.hypot(path[:, 0] - pose[0], path[:, 1] - pose[1])
    nearest = distances.argmin()
    return distances[nearest], float(abs(wrap(path[nearest, HEADING] - pose[2])))


def _current_blocks(road: RoadMap, route: list[int], pose: Floats) -> tuple[int | None, list[int]]:
    """The block that the ego is most likely on, and all that it may be on."""
    blocks = road.blocks
    gathered = blocks.within(pose[0], pose[1], 1.0).tolist()
    if not gathered:
        distances = np.nan_to_num(shapely.distance(blocks.polygons, shapely.Point(pose[:2])), nan=np.inf)
        layers = np.flatnonzero(~blocks.is_connector), np.flatnonzero(blocks.is_connector)
        gathered = [int(layer[distances[layer].argmin()]) for layer in layers if len(layer)]
    fitting, nearest = {}, {}
    for block in gathered:
        misfits = [_misfit(road, lane, pose) for lane in road.block_lanes[block].tolist()]
        nearest[block] = min((distance for distance, _ in misfits), default=np.inf)
        if fits := [distance for distance, angle in misfits if distance < 3.0 and angle < np.pi / 4]:
            fitting[block] = min(fits)
    candidates = {block: distance for block, distance in fitting.items() if block in route} or fitting or nearest
    return min(candidates, key=candidates.__getitem__, default=None), list(candidates)


def _search(neighbours: Ragged, start: int, targets: Collection[int], window: int) -> list[int]:
    for level in islice(levels(start, lambda block: neighbours[block].tolist()), window):
        if reached := [block for block in level.by_first if block in targets]:
            return level.path_to(reached[0])
    return []


def _corrected(road: RoadMap, route: list[int], pose: Floats) -> list[int]:
    start, candidates = _current_blocks(road, route, pose)
    if start is None:
        return route
    if not route:
        return [start]
    if start not in route:
        if path := _search(road.blocks.predecessors, route[0], candidates, _BACKWARD_WINDOW):
            route = path[:0:-1] + route
        elif path := _search(road.blocks.successors, start, route[:3], _WINDOW):
            route = path + route[route.index(path[-1]) + 1 :]
    return list(_mended(road, tuple(route)))


@per_map(256)
def _mended(road: RoadMap, route: tuple[int, ...]) -> tuple[int, ...]:
    """With its gaps filled, and cut where it first crosses itself."""
    blocks = road.blocks
    filled = [route[0]]
    for block, following in pairwise(route):
        if following not in blocks.successors[block].tolist():
            filled += _search(blocks.successors, block, [following], _WINDOW)[1:-1]
        filled.append(following)
    places = np.flatnonzero(blocks.is_connector[filled])
    polygons = blocks.polygons[np.array(filled)[places]]
    later, earlier = shapely.STRtree(polygons).query(polygons)
    later, earlier = later[earlier < later], earlier[earlier < later]
    overlap = shapely.intersection(shapely.make_valid(polygons[later]), shapely.make_valid(polygons[earlier]))
    cut = places[later[shapely.area(overlap) > 1.0]].min(initial=len(filled))
    return tuple(dict.fromkeys(filled[:cut]))


def start_lane(road: RoadMap, lanes: Ints, pose: Floats, vehicle: Vehicle) -> int:
    if under := lanes[shapely.intersects_xy(road.lanes.polygons[lanes], pose[0], pose[1])].tolist():
        return min(under, key=lambda lane: _misfit(road, lane, pose)[1])
    return nearest_lane(road, lanes, pose, vehicle)


def nearest_lane(road: RoadMap, lanes: Ints, pose: Floats, vehicle: Vehicle) -> int:
    """The first of these lanes that holds the ego's centre, or else the nearest to its box."""
    polygons = road.lanes.polygons[lanes]
    centre = pose + vehicle.centre * np.array([np.cos(pose[2]), np.sin(pose[2]), 0.0])
    if around := lanes[shapely.contains_xy(polygons, centre[0], centre[1])].tolist():
        return around[0]
    box = shapely.polygons(box_corners(centre, vehicle.length, vehicle.width))
    return int(lanes[np.nan_to_num(shapely.distance(polygons, box), nan=np.inf).argmin()])


@per_map(256)
def _chain(road: RoadMap, blocks: tuple[int, ...], start: int) -> tuple[int, ...]:
    """The shortest way along the route without changing lanes, or failing that the one with the most lanes."""
    goal = blocks[blocks.index(road.lanes.block[start]) :][:_WINDOW][-1]
    allowed = set(lanes_of(road, np.array(blocks)).tolist())
    order = count()
    queued = {start: next(order)}
    queue: list[tuple[float, int, tuple[int, ...]]] = [(0.0, 0, (start,))]
    settled: dict[int, tuple[int, ...]] = {}
    while queue:
        cost, _, chain = heapq.heappop(queue)
        if chain[-1] in settled:
            continue
        if road.lanes.block[chain[-1]] == goal:
            return chain
        settled[chain[-1]] = chain
        for lane in road.lanes.successors[chain[-1]].tolist():
            if lane in allowed and lane not in settled:
                length = lane_path(road, lane)[-1, ARC]
                heapq.heappush(queue, (cost + length, queued.setdefault(lane, next(order)), (*chain, lane)))
    return max(settled.values(), key=len)
