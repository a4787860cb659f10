"""The map around one scene, as the rules read it."""

from typing import NamedTuple

import numpy as np
import shapely

from pseudosim.compiled import inline, kernel
from pseudosim.geometry.boxes import Box, corner
from pseudosim.geometry.polygons import Polygons, contain_each, contains, index_polygons, is_near
from pseudosim.geometry.regions import Region, in_region, make_region
from pseudosim.scene.arrays import Bools, Floats, Ints
from pseudosim.scene.per_map import per_map
from pseudosim.scene.road import AreaKind, RoadMap

MAP_REACH_M = 100.0


class Ground(NamedTuple):
    polygons: Polygons  # the whole map: lanes, then blocks, then areas
    drivable: Region  # roadblocks, intersections and car parks: NAVSIM counts nothing else
    route: Region
    junctions: Region
    lanes: Ints


@per_map()
def map_polygons(road: RoadMap) -> Polygons:
    return index_polygons(np.concatenate([road.lanes.polygons, road.blocks.polygons, road.areas.polygons]))


def crop(road: RoadMap, ego: Box, route_lanes: Ints) -> Ground:
    blocks, areas = road.blocks.within(ego.x, ego.y, MAP_REACH_M), road.areas.within(ego.x, ego.y, MAP_REACH_M)
    first_block, first_area = len(road.lanes), len(road.lanes) + len(road.blocks)
    junctions = first_area + areas[road.areas.kind[areas] == AreaKind.INTERSECTION]
    carparks = first_area + areas[road.areas.kind[areas] == AreaKind.CARPARK]
    drivable = np.concatenate([first_block + blocks[~road.blocks.is_connector[blocks]], junctions, carparks])
    lanes = road.block_lanes.take(blocks).values
    x, y = ego.x + 30 * ego.cos, ego.y + 30 * ego.sin  # the middle of where plans go
    regions = (make_region(members, x, y) for members in (drivable, np.intersect1d(lanes, route_lanes), junctions))
    return Ground(map_polygons(road), next(regions), next(regions), next(regions), lanes)


def lanes_under(road: RoadMap, points: Floats) -> tuple[Ints, Ints, Bools]:
    """Pairs (point, lane) in order, and for each point whether it is in a lane or an intersection.

    Connectors count only for a point that is in an intersection and in no lane.
    """
    in_junction = in_intersection(road, points)
    point, lane = _containing(road, points, road.lanes.tree, 0)
    in_lane = np.bincount(point[~road.lanes.is_connector[lane]], minlength=len(points)) > 0
    usable = ~road.lanes.is_connector[lane] | (in_junction & ~in_lane)[point]
    return point[usable], lane[usable], in_lane | in_junction


def in_intersection(road: RoadMap, points: Floats) -> Bools:
    point, area = _containing(road, points, road.areas.tree, len(road.lanes) + len(road.blocks))
    return np.bincount(point[road.areas.kind[area] == AreaKind.INTERSECTION], minlength=len(points)) > 0


def _containing(road: RoadMap, points: Floats, tree: shapely.STRtree, first: int) -> tuple[Ints, Ints]:
    point, polygon = tree.query(shapely.points(points))
    order = np.lexsort((polygon, point))
    point, polygon = point[order], polygon[order]
    inside = contain_each(map_polygons(road), first + polygon, points[point])
    return point[inside], polygon[inside]


@inline
def is_off_road(ground: Ground, box: Box) -> bool:
    for index in range(4):
        x, y = corner(box, index)
        if not in_region(ground.polygons, ground.drivable, x, y):
            return True
    return False


@kernel
def is_astray(ground: Ground, box: Box) -> bool:
    """Off the road or across several lanes, where contact from the side is the ego's fault."""
    entered = 0
    for lane in ground.lanes:
        if not is_near(ground.polygons, lane, box.x, box.y, box.half_length + box.half_width):
            continue
        corners = 0
        for index in range(4):
            x, y = corner(box, index)
            corners += contains(ground.polygons, lane, x, y)
        if corners == 4:
            entered = 0
            break
        entered += corners > 0
    return entered > 1 or is_off_road(ground, box)
