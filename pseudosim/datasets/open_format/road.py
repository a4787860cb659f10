"""The map of an open log: `lanes` and `areas`."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from pseudosim.datasets.derive.lanes import Segment
from pseudosim.datasets.derive.lines import end_headings
from pseudosim.datasets.derive.road import build_road
from pseudosim.datasets.open_format.problems import Problems
from pseudosim.datasets.open_format.table import Table
from pseudosim.scene.arrays import Bools, Floats, Ragged, Shapes, Strings
from pseudosim.scene.road import AreaKind, Areas, Lanes, Network, RoadMap

LANE_COLUMNS = ("id", "centre", "width", "left", "right", "successors", "junction", "speed_limit", "block", "stop_line")
AREA_COLUMNS = ("id", "kind", "geometry")
AREA_KINDS = {kind.name.lower(): int(kind) for kind in AreaKind} | {"drivable": int(AreaKind.CARPARK)}
FASTEST_LIMIT = 45.0  # m/s
FARTHEST_LINK = 8.0  # m
_LINE = ("LineString",)


@dataclass(frozen=True, eq=False)
class MapRows:
    """The two tables, checked."""

    ids: Strings
    segments: list[Segment]
    blocks: Strings  # by segment; all empty if they are to be derived
    stop_lines: Strings
    areas: Areas

    def road(self, name: str, signalled: Iterable[str]) -> tuple[RoadMap, Mapping[str, list[int]]]:
        """The map, and by lane id the lanes of it that the id became."""
        if self.blocks[0]:
            road = self._as_given(name)
            return road, {lane: [index] for lane, index in road.lanes.index_of.items()}
        lit = set(signalled)
        segments = [replace(segment, signalled=segment.id in lit) for segment in self.segments]
        areas = {kind: list(self.areas.polygons[self.areas.kind == kind]) for kind in AreaKind}
        return build_road(name, segments, areas.pop(AreaKind.CARPARK), areas)

    def _as_given(self, name: str) -> RoadMap:
        order = np.argsort([segment.junction for segment in self.segments], kind="stable")
        segments = [self.segments[row] for row in order]
        index_of = {segment.id: index for index, segment in enumerate(segments)}
        block_of = {block: index for index, block in enumerate(dict.fromkeys(self.blocks[order].tolist()))}
        links = [(index_of[one.id], index_of[on]) for one in segments for on in one.successors if on in index_of]
        stops = [(lane, self.areas.index_of[area]) for lane, area in enumerate(self.stop_lines[order].tolist()) if area]
        rings = Ragged.of([np.concatenate([one.left, one.right[::-1]]) for one in segments], np.empty((0, 2)))
        owners = np.repeat(np.arange(len(rings)), np.diff(rings.offsets))
        lanes = Lanes(
            ids=np.array(list(index_of), str),
            polygons=shapely.polygons(shapely.linearrings(rings.values, indices=owners)),
            is_connector=np.array([segment.junction for segment in segments], bool),
            links=np.array(links, np.int64).reshape(-1, 2),
            block=np.array([block_of[block] for block in self.blocks[order].tolist()], np.int64),
            baselines=Ragged.of([one.line if one.centre is None else one.centre for one in segments], np.empty((0, 2))),
            speed_limit=np.array([segment.speed_limit for segment in segments], np.float64),
            stop_lines=np.array(stops, np.int64).reshape(-1, 2),
        )
        members = Ragged.grouped(lanes.block, shapely.make_valid(lanes.polygons, method="structure"), len(block_of))
        groups = [members[block] for block in range(len(block_of))]
        blocks = Network(
            ids=np.array(list(block_of), str),
            polygons=np.array([shapely.union_all(group) if len(group) > 1 else group[0] for group in groups], object),
            is_connector=np.bincount(lanes.block, lanes.is_connector) > 0,
            links=np.unique(lanes.block[lanes.links], axis=0),
        )
        return RoadMap(name, lanes, blocks, self.areas)


def read_map(folder: Path, problems: Problems) -> MapRows | None:
    areas = _read_areas(Table.open(folder / "areas", AREA_COLUMNS, problems))
    table = Table.open(folder / "lanes", LANE_COLUMNS, problems, required=True)
    if table is None:
        return None
    if not len(table):
        problems.add(table.path, "it has no lanes")
    ids, junction, limit = table.text("id"), table.flags("junction"), table.numbers("speed_limit", required=False)
    table.reject("id", repeated(ids) & (ids != ""), "is the id of an earlier row too")
    table.reject(
        "speed_limit", (limit <= 0) | (limit > FASTEST_LIMIT), "is no limit in m/s; leave an unknown one empty"
    )
    misnamed = [name for name in table.headers if re.search("speed.?limit", name, re.IGNORECASE)]
    if misnamed and "speed_limit" not in table:
        problems.add(table.path, "name it speed_limit, and give it in m/s", misnamed[0])
    blocks, stop_lines = table.text("block", required="block" in table), table.text("stop_line", required=False)
    mixed = np.isin(blocks, blocks[~junction]) & junction & (blocks != "")
    table.reject("block", mixed, "holds lanes both inside and outside junctions")
    table.reject("stop_line", ~np.isin(stop_lines, [*areas.ids, ""]), "is not the id of an area")
    if "block" in table and junction.any() and AreaKind.INTERSECTION not in areas.kind:
        problems.add(
            table.path, "a map with blocks is used as it is, so its areas must hold its intersections", "block"
        )
    successors = table.lists("successors", set(ids.tolist()))
    segments = [
        Segment(str(ids[row]), left, right, tuple(successors[row]), bool(junction[row]), float(limit[row]), centre)
        for row, (left, right, centre) in _lane_lines(table).items()
    ]
    if len(segments) == len(table):
        table.reject("successors", _unlinked(segments), "names no lane of the map, though one begins where this ends")
        table.reject("successors", _far_links(segments), "begins far from this lane's end; do the lines run backwards?")
    return MapRows(ids, segments, blocks, stop_lines, areas)


def _unlinked(segments: list[Segment]) -> Bools:
    """The lanes that meet another without leading to any, unless they are exceptions. Routes would end at each."""
    ids = {segment.id for segment in segments}
    linked = np.array([not ids.isdisjoint(segment.successors) for segment in segments], bool)
    unlinked = np.zeros(len(segments), bool)
    if linked.sum() < (~linked).sum():
        starts, ends = (shapely.points([segment.left[end] for segment in segments]) for end in (0, -1))
        headings = np.array([end_headings(segment.left) for segment in segments])
        one, other = shapely.STRtree(starts).query(ends, "dwithin", 1.0)
        unlinked[one[(np.cos(headings[one, 1] - headings[other, 0]) > 0.5) & (one != other) & ~linked[one]]] = True
    return unlinked & (unlinked.sum() > linked.sum())


def _far_links(segments: list[Segment]) -> Bools:
    """The lanes whose successors all begin elsewhere, unless they are exceptions."""
    starts = {segment.id: segment.left[0] for segment in segments}
    gaps = [[math.dist(one.left[-1], starts[on]) for on in one.successors if on in starts] for one in segments]
    far = np.array([min(lengths, default=0) > FARTHEST_LINK for lengths in gaps], bool)
    return far & (far.sum() > sum(map(bool, gaps)) / 2)


def repeated(values: np.ndarray) -> Bools:
    """Whether an earlier row has the same value."""
    again = np.ones(len(values), bool)
    again[np.unique(values, return_index=True)[1]] = False
    return again


def _lane_lines(table: Table) -> dict[int, tuple[Floats, Floats, Floats | None]]:
    """By row, the left and right edge and the centre line, if it is given."""
    edged = "left" in table or "right" in table
    left, right = (table.shapes(side, _LINE, required=edged) for side in ("left", "right"))
    centre = table.shapes("centre", _LINE, required=not edged)
    width = table.numbers("width", required=not edged)
    table.reject("width", (width <= 0) | (width > 30), "is no width in metres")
    lines = {}
    opposed = np.zeros(len(table), bool)
    for row, (on_left, on_right, middle) in enumerate(zip(_points(left), _points(right), _points(centre), strict=True)):
        if on_left is not None and on_right is not None:
            lines[row] = (on_left, on_right, middle)
            opposed[row] = (on_left[-1] - on_left[0]) @ (on_right[-1] - on_right[0]) < 0
        elif middle is not None and np.isfinite(width[row]):
            middle = middle[np.r_[True, np.diff(middle, axis=0).any(axis=1)]]
            tangent = np.gradient(middle @ [1, 1j])
            aside = 1j * np.exp(1j * np.angle(tangent)) * width[row] / 2
            offset = np.column_stack([aside.real, aside.imag])
            lines[row] = (middle + offset, middle - offset, middle)
    table.reject("right", opposed, "runs against the left edge; both must run in the direction of travel")
    return lines


def _points(lines: Shapes) -> list[Floats | None]:
    points, owners = shapely.get_coordinates(lines, return_index=True)
    rows = Ragged.grouped(owners, points, len(lines))
    return [None if line is None else rows[row] for row, line in enumerate(lines)]


def _read_areas(table: Table | None) -> Areas:
    if table is None:
        return Areas(np.empty(0, str), np.empty(0, object), np.empty(0, np.int64))
    ids = table.text("id") if "id" in table else table.rows.astype(str)
    table.reject("id", repeated(ids) & (ids != ""), "is the id of an earlier row too")
    return Areas(ids, table.shapes("geometry", ("Polygon", "MultiPolygon")), table.choice("kind", AREA_KINDS))
