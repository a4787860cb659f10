"""Any `RoadMap` as the rows of nuPlan's map layers."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from pseudosim.datasets.derive.lines import end_headings
from pseudosim.datasets.nuplan.maps import AREA_TABLES
from pseudosim.scene.arrays import Floats, Ints, Strings
from pseudosim.scene.poses import box_corners, rotate
from pseudosim.scene.road import AreaKind, RoadMap

CONNECTOR_POLYGONS = "gen_lane_connectors_scaled_width_polygons"
COLUMNS = {
    **dict.fromkeys(AREA_TABLES.values(), ()),
    "stop_polygons": ("stop_polygon_type_fid",),
    "lane_groups_polygons": (),
    "lane_group_connectors": ("from_lane_group_fid", "to_lane_group_fid", "intersection_fid"),
    "lanes_polygons": (
        *("lane_fid", "lane_group_fid", "lane_index", "speed_limit_mps", "left_boundary_fid", "right_boundary_fid"),
    ),
    "lane_connectors": (
        *("exit_lane_fid", "entry_lane_fid", "lane_group_connector_fid", "speed_limit_mps"),
        "traffic_light_stop_line_fids",
    ),
    CONNECTOR_POLYGONS: ("lane_connector_fid", "left_boundary_fid", "right_boundary_fid"),
    "baseline_paths": ("lane_fid", "lane_connector_fid"),
    "boundaries": (),
}
STUB_M = 0.02
LIGHT_STOP_LINE = 2
Rows = dict[str, list[tuple[Any, ...]]]  # by table: fid, geometry, then `COLUMNS`


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a map's contents are in the official tools' world."""

    map_name: str
    shift: Floats  # (2,) added to every position
    lane_ids: Strings
    block_ids: Strings
    between: dict[tuple[int, int], str]  # the block put between two that met directly

    def route(self, blocks: Ints) -> list[str]:
        ids: list[str] = []
        for before, block in zip([-1, *blocks.tolist()], blocks.tolist(), strict=False):
            ids += filter(None, (self.between.get((before, block)), str(self.block_ids[block])))
        return ids


class Layers:
    """In nuPlan, lanes and connectors alternate and a connector has one lane at each end. Stubs make that so."""

    def __init__(self) -> None:
        self.rows: Rows = defaultdict(list)
        self._last_fid = 0

    def _fids(self, count: int) -> list[int]:
        self._last_fid += count
        return list(range(self._last_fid - count + 1, self._last_fid + 1))

    def _add(self, table: str, shape: shapely.Geometry, *values: object, fid: int | None = None) -> int:
        fid = fid or self._fids(1)[0]
        self.rows[table].append((fid, shapely.transform(shape, lambda points: points + self._shift), *values))
        return fid

    def add(self, road: RoadMap, map_name: str, shift: Floats) -> Placement:
        self._road, self._shift = road, shift
        self._lanes, self._blocks = self._fids(len(road.lanes)), self._fids(len(road.blocks))
        self._between: dict[tuple[int, int], int] = {}
        self._block_ends: dict[int, tuple[int, int]] = {}
        self._stub_lanes: dict[tuple[int, int], tuple[int, int]] = {}
        stops = defaultdict(list)
        area_fids = [
            self._add(AREA_TABLES[kind], polygon, *[LIGHT_STOP_LINE] * (kind == AreaKind.STOP_LINE))
            for kind, polygon in zip(road.areas.kind.tolist(), road.areas.polygons, strict=True)
        ]
        for lane, area in road.lanes.stop_lines.tolist():
            stops[lane].append(str(area_fids[area]))
        for lane in range(len(road.lanes)):
            if road.lanes.is_connector[lane]:
                self._add_connector(lane, ",".join(stops[lane]))
            else:
                self._add_lane(lane)
        for block, fid in enumerate(self._blocks):
            outline = _one_piece(road.blocks.polygons[block])
            if not road.blocks.is_connector[block]:
                self._add("lane_groups_polygons", outline, fid=fid)
            elif block in self._block_ends:
                self._add("lane_group_connectors", outline, *self._block_ends[block], None, fid=fid)
        between = {pair: str(fid) for pair, fid in self._between.items()}
        return Placement(map_name, shift, np.array(self._lanes, str), np.array(self._blocks, str), between)

    def _line(self, lane: int) -> Floats:
        line = self._road.lanes.baselines[lane]
        return line if len(line) > 2 else np.linspace(line[0], line[-1] + 1e-6, 3)

    def _edges(self, line: Floats, polygon: shapely.Geometry) -> tuple[int, int]:
        """The devkit wants lane edges, which no score reads: these lie at the lane's mean width."""
        tangents = np.gradient(line, axis=0)
        half = polygon.area / max(shapely.LineString(line).length, STUB_M) / 2
        aside = rotate(np.array([0.0, half]), np.arctan2(tangents[:, 1], tangents[:, 0]))
        left, right = (self._add("boundaries", shapely.LineString(line + side * aside)) for side in (1, -1))
        return left, right

    def _lane_row(
        self, fid: int, line: Floats, polygon: shapely.Geometry, block: int, index: int, limit: float
    ) -> None:
        self._add("lanes_polygons", polygon, fid, block, index, limit, *self._edges(line, polygon), fid=fid)
        self._add("baseline_paths", shapely.LineString(line), fid, None)

    def _connector_row(self, fid: int, line: Floats, polygon: shapely.Geometry, *values: object) -> None:
        self._add("lane_connectors", shapely.LineString(line), *values, fid=fid)
        self._add(CONNECTOR_POLYGONS, polygon, fid, *self._edges(line, polygon))
        self._add("baseline_paths", shapely.LineString(line), None, fid)

    def _stub(self, lane: int, end: int) -> tuple[Floats, shapely.Polygon]:
        """A very short centre line and outline, leading on from a lane's end (-1) or into its start (0)."""
        line = self._line(lane)
        heading = end_headings(line)[end]
        points = line[end] + rotate(np.array([1.0, 0.0]), heading) * np.linspace(-1 - end, -end, 3)[:, None] * STUB_M
        return points, shapely.Polygon(box_corners(np.r_[points[1], heading], STUB_M, 1.0))

    def _add_lane(self, lane: int) -> None:
        lanes = self._road.lanes
        block, line, limit = int(lanes.block[lane]), self._line(lane), float(lanes.speed_limit[lane])
        starts = np.array([lanes.baselines[other][0] for other in self._road.block_lanes[block]])
        index = int((rotate(starts - line[0], -end_headings(line)[0])[:, 1] > 0).sum())
        self._lane_row(self._lanes[lane], line, _one_piece(lanes.polygons[lane]), self._blocks[block], index, limit)
        for successor in lanes.successors[lane].tolist():
            if not lanes.is_connector[successor]:
                points, outline = self._stub(lane, -1)
                pair = block, int(lanes.block[successor])
                if pair not in self._between:
                    ends = self._blocks[pair[0]], self._blocks[pair[1]]
                    self._between[pair] = self._add("lane_group_connectors", outline, *ends, None)
                ends = self._lanes[lane], self._lanes[successor]
                self._connector_row(self._fids(1)[0], points, outline, *ends, self._between[pair], limit, "")

    def _add_connector(self, lane: int, stop_lines: str) -> None:
        lanes = self._road.lanes
        block, limit = int(lanes.block[lane]), float(lanes.speed_limit[lane])
        (source, from_block), (target, to_block) = self._neighbour(lane, 0), self._neighbour(lane, -1)
        self._block_ends.setdefault(block, (from_block, to_block))
        values = source, target, self._blocks[block], limit, stop_lines
        self._connector_row(self._lanes[lane], self._line(lane), _one_piece(lanes.polygons[lane]), *values)

    def _neighbour(self, connector: int, end: int) -> tuple[int, int]:
        """The fids of the lane before (0) or after (-1) a connector and of its block."""
        lanes = self._road.lanes
        others = (lanes.successors if end else lanes.predecessors)[connector].tolist()
        if others and not lanes.is_connector[others[0]]:
            return self._lanes[others[0]], self._blocks[lanes.block[others[0]]]
        joint = (others[0], -1) if others and end == 0 else (connector, end)
        if joint not in self._stub_lanes:
            points, outline = self._stub(*joint)
            fid, block = self._stub_lanes[joint] = self._fids(1)[0], self._add("lane_groups_polygons", outline)
            self._lane_row(fid, points, outline, block, 0, float(lanes.speed_limit[connector]))
        return self._stub_lanes[joint]


def _one_piece(shape: shapely.Geometry) -> shapely.Geometry:
    parts = shapely.get_parts(shape)
    return parts[0] if len(parts) == 1 else shape
