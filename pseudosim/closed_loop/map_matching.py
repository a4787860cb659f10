"""nuPlan's matching of a driven path to lanes."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import shapely

from pseudosim.compiled import builder
from pseudosim.geometry.polygons import Polygons, contains
from pseudosim.scene.arrays import Bools, Floats, Ints
from pseudosim.scene.road import AreaKind, RoadMap
from pseudosim.simulation.ground import map_polygons

Lanes = frozenset[int]
NOWHERE: Lanes = frozenset()


def lanes_containing(road: RoadMap, points: Floats) -> list[Lanes]:
    nearby = road.lanes.tree.query(shapely.box(*points.min(axis=0), *points.max(axis=0)))
    packed = np.packbits(_containing(map_polygons(road), nearby, points), axis=1)

    @cache
    def lanes_of(bits: bytes) -> Lanes:
        return frozenset(nearby[np.unpackbits(np.frombuffer(bits, np.uint8), count=len(nearby)) > 0].tolist())

    return [lanes_of(row.tobytes()) for row in packed]


@builder
def _containing(polygons: Polygons, lanes: Ints, points: Floats) -> Bools:
    inside = np.empty((len(points), len(lanes)), np.bool_)
    for point in range(len(points)):
        for lane in range(len(lanes)):
            inside[point, lane] = contains(polygons, lanes[lane], points[point, 0], points[point, 1])
    return inside


class Matcher:
    def __init__(self, road: RoadMap) -> None:
        self.road = road
        self._onward, self._look_up = cache(self._after), cache(self._preferred)
        self._is_in_one_lane = cache(self._one_lane)

    def _after(self, lanes: Lanes) -> Lanes:
        return frozenset(following for lane in lanes for following in self.road.lanes.successors[lane].tolist())

    def _before(self, lanes: Iterable[int]) -> Lanes:
        return frozenset(earlier for lane in lanes for earlier in self.road.lanes.predecessors[lane].tolist())

    def _preferred(self, containing: Lanes) -> Lanes:
        """The lane that contains a point, or else all the connectors that do."""
        lanes = [lane for lane in containing if not self.road.lanes.is_connector[lane]]
        return frozenset([min(lanes)]) if lanes else containing

    def _follow(self, previous: Lanes, containing: Lanes) -> Lanes:
        return previous & containing or (self._onward(previous) & containing if len(previous) == 1 else NOWHERE)

    def _are_connectors(self, lanes: Lanes) -> bool:
        return bool(lanes) and bool(self.road.lanes.is_connector[min(lanes)])

    def centre_route(self, centres: Floats) -> list[Lanes]:
        route: list[Lanes] = []
        for index, containing in enumerate(lanes_containing(self.road, centres)):
            previous = route[-1] if route else NOWHERE
            lanes = self._follow(previous, containing)
            if not lanes:
                lanes = self._look_up(containing)
                if index > 1 and self._are_connectors(previous):
                    lanes = self._held(previous, lanes, shapely.Point(centres[index]))
            route.append(lanes)
        for index in range(len(route) - 2, -1, -1):
            lanes, following = route[index], route[index + 1]
            if len(lanes) > 1 and following < lanes:
                route[index] = following
            elif len(lanes) > 1 and following and not self._are_connectors(following):
                route[index] = lanes & self._before(following) or lanes
        return route

    def _held(self, previous: Lanes, found: Lanes, point: shapely.Point) -> Lanes:
        """Within a junction, a car that strays from its connectors is still taken to be on them."""
        areas = self.road.areas
        in_junction = not found and (areas.kind[areas.tree.query(point, "within")] == AreaKind.INTERSECTION).any()
        if not (in_junction or self._are_connectors(found)):
            return found
        return frozenset(lane for lane in previous if self.road.lanes.polygons[lane].distance(point) < 5.0) or found

    def corner_routes(self, corners: Floats) -> list[tuple[Lanes, ...]]:
        """From (T, 4, 2) corners, in the order of `box_corners`."""
        containing = lanes_containing(self.road, corners.reshape(-1, 2))
        routes, previous = [], NOWHERE
        for index in range(len(corners)):
            matched = []
            for under in containing[4 * index : 4 * index + 4]:
                matched.append(self._follow(previous, under) or self._look_up(under))
                if index == 1 and not self._follow(previous, under):
                    previous |= matched[-1]
            routes.append(tuple(matched))
            previous = NOWHERE.union(*matched)
        return routes

    def in_one_lane(self, routes: list[tuple[Lanes, ...]]) -> Bools:
        return np.array([self._is_in_one_lane(corners) for corners in routes])

    def _one_lane(self, corners: tuple[Lanes, ...]) -> bool:
        front_left, rear_left, rear_right, front_right = corners
        if not all(corners):
            return False
        left, right = rear_left | self._after(rear_left), rear_right | self._after(rear_right)
        behind_front = (front_left | self._before(front_left)) & (front_right | self._before(front_right))
        shared = front_left & rear_left & rear_right & front_right
        return bool(shared or ((rear_left & right or rear_right & left) and behind_front & left & right))
