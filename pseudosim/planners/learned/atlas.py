"""A map as the flat tables that learned planners read, made once per map."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from pseudosim.compiled import inline, kernel
from pseudosim.geometry.boxes import BOX, Box, store
from pseudosim.geometry.paths import ARC, make_paths, pose_at
from pseudosim.scene.arrays import Bools, Floats, Ints, offsets_of
from pseudosim.scene.per_map import per_map
from pseudosim.scene.road import AreaKind, RoadMap

Singles: TypeAlias = NDArray[Any]  # of float32; not declared so, since the kernels of `geometry` take both kinds

PIECE_M = 7.0
IS_STOP_LINE = BOX  # the last column of a mark
_USUAL_LIMIT = 11.2  # m/s, where the map gives none


class Atlas(NamedTuple):
    paths: Floats  # the lanes' centre lines, as in `geometry.paths`
    path_offsets: Ints
    limit: Floats
    is_connector: Bools
    block: Ints
    successors: Ints
    successor_offsets: Ints
    block_lanes: Ints
    block_offsets: Ints
    pieces: Floats  # (P, BOX) short, straight pieces of lanes, sorted by x
    piece_lane: Ints
    marks: Floats  # (M, BOX + 1) stop lines and crosswalks, sorted by x


@per_map()
def atlas_of(road: RoadMap) -> Atlas:
    lanes, paths = road.lanes, make_paths(road.lanes.baselines)
    lengths = paths.values[paths.offsets[1:] - 1, ARC]
    widths = np.clip(np.nan_to_num(shapely.area(lanes.polygons)) / np.maximum(lengths, 0.1), 2.0, 6.0)
    counts = np.ceil(lengths / PIECE_M).astype(np.int64)
    pieces = np.empty((counts.sum(), BOX))
    _cut(paths.values, paths.offsets, offsets_of(counts), widths, pieces)
    order = np.argsort(pieces[:, 0], kind="stable")
    return Atlas(
        paths.values,
        paths.offsets,
        np.nan_to_num(lanes.speed_limit.astype(float), nan=_USUAL_LIMIT),
        lanes.is_connector.copy(),
        lanes.block.astype(np.int64),
        lanes.successors.values.astype(np.int64),
        lanes.successors.offsets,
        road.block_lanes.values,
        road.block_lanes.offsets,
        pieces[order],
        np.repeat(np.arange(len(lanes)), counts)[order],
        _marks(road),
    )


def _marks(road: RoadMap) -> Floats:
    kind, polygons = road.areas.kind, road.areas.polygons
    wanted = np.flatnonzero(np.isin(kind, (AreaKind.STOP_LINE, AreaKind.CROSSWALK)))
    # Map coordinates are too large for GEOS to find a thin rectangle exactly.
    centres = shapely.bounds(polygons[wanted]).reshape(-1, 2, 2).mean(axis=1)
    counts = shapely.get_num_coordinates(polygons[wanted])
    centred = shapely.transform(polygons[wanted], lambda points: points - np.repeat(centres, counts, axis=0))
    envelopes = shapely.oriented_envelope(centred)
    solid = shapely.get_num_coordinates(envelopes) == 5
    corners = shapely.get_coordinates(envelopes[solid]).reshape(-1, 5, 2)[:, :4] + centres[solid, None]
    sides = np.diff(corners[:, :3], axis=1)
    lengths = np.linalg.norm(sides, axis=-1)
    longer = np.arange(len(sides)), lengths.argmax(axis=1)
    marks = np.column_stack(
        [
            corners.mean(axis=1),
            sides[longer] / lengths[longer][:, None],
            np.sort(lengths, axis=1)[:, ::-1] / 2,
            kind[wanted[solid]] == AreaKind.STOP_LINE,
        ]
    )
    return marks[np.argsort(marks[:, 0], kind="stable")]


@inline
def between(x0: float, y0: float, x1: float, y1: float, half_width: float) -> Box:
    length = max(math.hypot(x1 - x0, y1 - y0), 1e-6)
    return Box((x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / length, (y1 - y0) / length, length / 2, half_width)


@inline
def first_beyond(rows: Floats, x: float) -> int:
    """In rows that are sorted by x."""
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rows[middle, 0] < x else (low, middle)
    return low


@kernel
def _cut(paths: Floats, path_offsets: Ints, piece_offsets: Ints, widths: Floats, pieces: Floats) -> None:
    for lane in range(len(widths)):
        first, last = path_offsets[lane], path_offsets[lane + 1] - 1
        count = piece_offsets[lane + 1] - piece_offsets[lane]
        for piece in range(count):
            x0, y0, _ = pose_at(paths, first, last, paths[last, ARC] * piece / count)
            x1, y1, _ = pose_at(paths, first, last, paths[last, ARC] * (piece + 1) / count)
            store(pieces[piece_offsets[lane] + piece], 0, between(x0, y0, x1, y1, widths[lane] / 2))
