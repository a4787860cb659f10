"""The map of an open log: `lanes` and `areas`."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from pseudosim.datasets.contents import content_of
from pseudosim.datasets.derive.lanes import Segment
from pseudosim.datasets.derive.lines import end_headings
from pseudosim.datasets.derive.road import DerivedMap, build_road, check_length, unions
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

    name: str
    ids: Strings
    segments: list[Segment]
    blocks: Strings  # by segment; all empty if they are to be derived
    stop_lines: Strings
    areas: Areas

    def road(self, signalled: Iterable[str]) -> tuple[RoadMap, Mapping[str, list[int]]]:
        """The map, and by lane id the lanes of it that the id became."""
        if self.blocks[0]:
            return self._as_given, {lane: [index] for lane, index in self._as_given.lanes.index_of.items()}
        return self._derived.with_lights(signalled), self._derived.lanes_of

    @cached_property
    def _derived(self) -> DerivedMap:
        areas = {kind: list(self.areas.polygons[self.areas.kind == kind]) for kind in AreaKind}
        return build_road(self.name, self.segments, areas.pop(AreaKind.CARPARK), areas)

    @cached_property
    def _as_given(self) -> RoadMap:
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
        blocks = Network(
            ids=np.array(list(block_of), str),
            polygons=unions(members),
            is_connector=np.bincount(lanes.block, lanes.is_connector) > 0,
            links=np.unique(lanes.block[lanes.links], axis=0),
        )
        return RoadMap(self.name, lanes, blocks, self.areas)


_recent: dict[str, MapRows] = {}


def read_map(folder: Path, problems: Problems) -> MapRows | None:
    """Logs that follow each other on one map share it, and all that is derived from it."""
    with problems.noting(folder, OSError):
        files = [file for stem in ("lanes", "areas") for file in Table.files(folder / stem)]
        name, known = "-".join(["map", *map(content_of, files)]), len(problems)
        if (rows := _recent.get(name)) is None:
            rows = _read_map(name, folder, problems)
            if rows and len(problems) == known:
                _recent.clear()
                _recent[name] = rows
        return rows
    return None


def _read_map(name: str, folder: Path, problems: Problems) -> MapRows | None:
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
    with problems.noting(table.path, ValueError):
        check_length(segments)
    if len(segments) == len(table):
        table.reject("successors", _unlinked(segments), "names no lane of the map, though one begins where this ends")
        table.reject("successors", _far_links(segments), "begins far from this lane's end; do the lines run backwards?")
    return MapRows(name, ids, segments, blocks, stop_lines, areas)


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
            middle = middle[np.append(True, (middle[1:] != middle[:-1]).any(axis=1))]
            ends = np.concatenate([middle[:1], middle, middle[-1:]])
            tangent = ends[2:] - ends[:-2]
            heading = np.arctan2(tangent[:, 1], tangent[:, 0])
            offset = np.array([-np.sin(heading), np.cos(heading)]).T * (width[row] / 2)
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
