"""What nuPlan's traffic needs of the map to drive on from lane to lane."""

from typing import NamedTuple

import numpy as np
import shapely

from pseudosim.scene.arrays import Bools, Floats, Ints, Ragged
from pseudosim.scene.lights import Lights
from pseudosim.scene.per_map import per_map
from pseudosim.scene.road import RoadMap
from pseudosim.simulation.red_lights import outlines_of


class LaneGraph(NamedTuple):
    points: Floats
    point_offsets: Ints
    successors: Ints  # the straightest first
    successor_offsets: Ints
    is_signalled: Bools
    speed_limit: Floats


class Signals(NamedTuple):
    light_of: Ints  # for every lane of the map, its row in `state`, or −1
    state: Ints  # (L, steps) Light
    stop_lanes: Ints  # for each stop line, its connector
    stop_path: Floats
    stop_lines: Floats  # (S, SHAPE)


@per_map()
def lane_graph(road: RoadMap) -> LaneGraph:
    lanes = road.lanes
    links = lanes.links[np.argsort(_first_curvatures(road)[lanes.links[:, 1]], kind="stable")]
    successors = Ragged.grouped(links[:, 0], links[:, 1].astype(np.int64), len(lanes))
    is_signalled = np.bincount(lanes.stop_lines[:, 0], minlength=len(lanes)) > 0
    points, offsets = np.array(lanes.baselines.values, float, order="C"), lanes.baselines.offsets.astype(np.int64)
    return LaneGraph(
        points, offsets, successors.values, successors.offsets, is_signalled, lanes.speed_limit.astype(float)
    )


def _lines(baselines: Ragged) -> np.ndarray:
    """Each with its last point doubled, as Shapely takes no line of one point."""
    points = np.insert(baselines.values, baselines.offsets[1:], baselines.values[baselines.offsets[1:] - 1], axis=0)
    return shapely.linestrings(points, indices=np.repeat(np.arange(len(baselines)), np.diff(baselines.offsets) + 1))


def _first_curvatures(road: RoadMap) -> Floats:
    """Of the circle through each baseline's points at 0, 2 and 4 m, unsigned."""
    lines = _lines(road.lanes.baselines)
    reach = np.minimum(shapely.length(lines), 4.0)
    a, b, c = (shapely.get_coordinates(shapely.line_interpolate_point(lines, reach * share)) for share in (0, 0.5, 1))
    four_areas = 2 * np.abs((b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0])
    sides = np.hypot(*(b - a).T) * np.hypot(*(c - b).T) * np.hypot(*(c - a).T)
    return np.divide(four_areas, sides, out=np.zeros(len(lines)), where=four_areas**2 >= 1e-6)


def signals(road: RoadMap, lights: Lights) -> Signals:
    """A light's stop lines are the listed ones that cross its baseline, or else the one nearest its start."""
    light_of = np.full(len(road.lanes), -1)
    light_of[lights.lanes] = np.arange(len(lights.lanes))
    lanes, areas = road.lanes.stop_lines[light_of[road.lanes.stop_lines[:, 0]] >= 0].T.astype(np.int64)
    polygons, lines = road.areas.polygons[areas], _lines(road.lanes.baselines.take(lanes))
    crosses = shapely.intersects(polygons, lines)
    order = np.lexsort((shapely.distance(polygons, shapely.get_point(lines, 0)), ~crosses, lanes))
    chosen = crosses.copy()
    chosen[order[np.diff(lanes[order], prepend=-1) > 0]] = True
    owner, path, outlines = outlines_of(polygons[chosen])
    return Signals(light_of, np.array(lights.state, np.int64, order="C"), lanes[chosen][owner], path, outlines)
