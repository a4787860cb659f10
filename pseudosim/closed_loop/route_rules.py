"""The closed-loop metrics that read the lanes that the ego was matched to."""

import math
from itertools import groupby

import numpy as np
import shapely

from pseudosim.closed_loop.map_matching import NOWHERE, Lanes
from pseudosim.geometry.paths import ARC, project
from pseudosim.metrics.driving_direction import driving_direction
from pseudosim.scene.arrays import Floats
from pseudosim.scene.road import AreaKind, RoadMap
from pseudosim.simulation.route import lane_path

OFF_ROAD_M = 0.3
MIN_PROGRESS_M = 2.0
TOLERATED_EXCESS = 2.23  # m/s over the limit throughout, at which the score reaches 0
_DRIVABLE = (AreaKind.ROAD_SEGMENT, AreaKind.INTERSECTION, AreaKind.GENERIC_DRIVABLE, AreaKind.CARPARK)


def _arc(road: RoadMap, lane: int, point: Floats) -> float:
    return project(lane_path(road, lane), point[0], point[1], math.inf)[0]


def stays_on_road(road: RoadMap, corners: Floats, corner_routes: list[tuple[Lanes, ...]], route: list[Lanes]) -> float:
    sample, corner = np.nonzero([[not lanes for lanes in matched] for matched in corner_routes])
    points, is_off = shapely.points(corners[sample, corner]), np.ones(len(sample), bool)
    point, area = road.areas.tree.query(points, "dwithin", OFF_ROAD_M)
    is_off[point[np.isin(road.areas.kind[area], _DRIVABLE)]] = False
    point, block = road.blocks.tree.query(points, "dwithin", OFF_ROAD_M)  # only nuPlan's maps have road segments
    is_off[point[~road.blocks.is_connector[block]]] = False
    for index in np.flatnonzero(is_off):
        if not any(road.lanes.polygons[lane].distance(points[index]) < OFF_ROAD_M for lane in route[sample[index]]):
            return 0.0
    return 1.0


def keeps_direction(road: RoadMap, centres: Floats, route: list[Lanes], mean_dt: float) -> float:
    """By the most metres driven backwards along a lane within a second."""
    advances = np.zeros(len(route))
    lane, previous = min(route[0], default=None), None
    for index, lanes in enumerate(route):
        if lanes and min(lanes) != lane:
            lane, previous = min(lanes), None
        elif lanes and lane is not None:
            arc = _arc(road, lane, centres[index])
            advances[index], previous = arc - previous if previous is not None and arc else 0.0, arc
    totals = np.convolve(advances, np.ones(int(1 / mean_dt + 1e-9) + 1))[: len(route)]
    return float(driving_direction(np.abs(totals.min())))


def expert_lanes(road: RoadMap, route: list[Lanes]) -> list[int]:
    """For each block that the expert drove through, the first lane that it used there."""
    kept = [NOWHERE]
    for lanes in route:
        if lanes and not lanes & kept[-1]:
            kept.append(lanes)
    return [next(lanes) for _, lanes in groupby(map(min, kept[1:]), lambda lane: road.lanes.block[lane])]


def progress_along(road: RoadMap, lanes: list[int], centres: Floats) -> float:
    blocks = road.blocks.polygons[road.lanes.block[lanes]]
    inside = shapely.contains_xy(blocks, centres[:, :1], centres[:, 1:]).tolist()
    starts, ends = ([lane_path(road, lane)[end] for lane in lanes] for end in (0, -1))
    total, current, since, latest = 0.0, 0, _arc(road, lanes[0], centres[0]), 0
    for index in range(1, len(centres)):
        if inside[index][current]:
            latest = index
        elif True in inside[index][current:]:
            reached = inside[index].index(True, current)
            total += ends[current][ARC] - since
            for skipped in range(current + 1, reached):
                total += _arc(road, lanes[skipped], starts[skipped + 1]) - _arc(road, lanes[skipped], ends[skipped - 1])
            since, current, latest = _arc(road, lanes[reached], ends[current]), reached, index
    return total + _arc(road, lanes[current], centres[latest]) - since


def progress_score(metres: float, expert_metres: float) -> float:
    if metres < -MIN_PROGRESS_M:
        return 0.0
    return min(1.0, max(metres, MIN_PROGRESS_M) / max(expert_metres, MIN_PROGRESS_M))


def keeps_speed_limit(road: RoadMap, speeds: Floats, route: list[Lanes]) -> float:
    def limit(lanes: Lanes) -> float:
        """On connectors, the highest of the lanes that they join. NaN if any is unknown."""
        graph = road.lanes
        if lanes and graph.is_connector[min(lanes)]:
            lanes = frozenset(
                int(end) for lane in lanes for end in (*graph.predecessors[lane], *graph.successors[lane])
            )
        return float(graph.speed_limit[list(lanes)].max()) if lanes else math.nan

    limits = {lanes: limit(lanes) for lanes in set(route)}
    excess = np.fmax(speeds - [limits[lanes] for lanes in route], 0.0)
    return max(0.0, 1 - float(excess.sum()) / (TOLERATED_EXCESS * (len(route) - 1)))
