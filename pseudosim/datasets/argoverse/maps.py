"""Argoverse 2's vector maps."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import shapely

from pseudosim.datasets.checks import numbers, reading
from pseudosim.datasets.derive.lanes import Segment
from pseudosim.datasets.derive.road import build_road
from pseudosim.scene.arrays import Floats
from pseudosim.scene.road import AreaKind, RoadMap


def _points(points: Sequence[Mapping[str, float]]) -> Floats:
    line = numbers([(point["x"], point["y"]) for point in points], "a line of the map", -1, 2)
    return line if len(line) != 1 else line[[0, 0]]


def read_map(path: Path, name: str) -> RoadMap:
    with reading(path, shapely.errors.ShapelyError):
        content = json.loads(path.read_bytes())
        segments = [
            Segment(
                id=str(lane["id"]),
                left=_points(lane["left_lane_boundary"]),
                right=_points(lane["right_lane_boundary"]),
                successors=tuple(map(str, lane["successors"])),
                junction=lane["is_intersection"],
            )
            for lane in content["lane_segments"].values()
            if lane["lane_type"] != "BIKE" and lane["left_lane_boundary"] and lane["right_lane_boundary"]
        ]
        outlines = [area["area_boundary"] for area in content["drivable_areas"].values()]
        drivable = [shapely.Polygon(_points(outline)) for outline in outlines if len(outline) > 2]
        crossings = [
            shapely.MultiPoint(_points(crossing["edge1"] + crossing["edge2"])).convex_hull
            for crossing in content.get("pedestrian_crossings", {}).values()
        ]
        crosswalks = [crossing for crossing in crossings if crossing.area > 0]
        return build_road(name, segments, drivable, {AreaKind.CROSSWALK: crosswalks}).road
