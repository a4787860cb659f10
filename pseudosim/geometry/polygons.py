"""Point-in-polygon tests. A point on a boundary is outside."""

import math
from typing import NamedTuple

import numpy as np
import shapely

from pseudosim.compiled import builder, inline, kernel
from pseudosim.scene.arrays import Floats, Ints, Ragged, Shapes, offsets_of

_MIN_X, _MIN_Y, _MAX_X, _MAX_Y, _AXIS, _SLABS_PER_M, _FIRST_SLAB, _SLABS = range(8)


class Polygons(NamedTuple):
    """Each polygon is cut into slabs across its longer side, so a test reads only the few edges of one slab."""

    frames: Floats  # (N, 8) bounds and slab layout
    points: Floats  # (P, 2) closed rings
    slab_offsets: Ints
    slab_edges: Ints  # each names the point at which the edge starts


def rings_of(shapes: Shapes) -> tuple[Ragged, Ints]:
    """Every closed ring, holes included, and the shape that it belongs to."""
    parts, part_shape = shapely.get_parts(shapes, return_index=True)
    rings, ring_part = shapely.get_rings(parts, return_index=True)
    points = Ragged(shapely.get_coordinates(rings), offsets_of(shapely.get_num_coordinates(rings)))
    return points, part_shape[ring_part]


def index_polygons(shapes: Shapes) -> Polygons:
    rings, ring_shape = rings_of(shapes)
    edges = np.delete(np.arange(len(rings.values)), rings.offsets[1:] - 1)
    owner = np.repeat(ring_shape, np.diff(rings.offsets) - 1)
    bounds = shapely.bounds(shapes).reshape(-1, 4)  # NaN where empty, which no point is within
    sides = bounds[:, 2:] - bounds[:, :2]
    slabs = np.bincount(owner, minlength=len(shapes)) // 2 + 1
    per_metre = slabs / np.maximum(sides.max(axis=1), 1e-6)
    frames = np.column_stack([bounds, sides[:, 1] > sides[:, 0], per_metre, offsets_of(slabs)[:-1], slabs])
    first, last = _edge_slabs(frames, rings.values, edges, owner)
    spans = offsets_of(last - first + 1)
    slab = np.repeat(first - spans[:-1], np.diff(spans)) + np.arange(spans[-1])
    by_slab = Ragged.grouped(slab, np.repeat(edges.astype(np.int32), np.diff(spans)), int(slabs.sum()))
    return Polygons(frames, rings.values, by_slab.offsets, by_slab.values)


@inline
def _slab(frame: Floats, coordinate: float) -> int:
    position = (coordinate - frame[int(frame[_AXIS])]) * frame[_SLABS_PER_M]
    return int(frame[_FIRST_SLAB]) + int(min(max(position, 0.0), frame[_SLABS] - 1))


@builder
def _edge_slabs(frames: Floats, points: Floats, edges: Ints, owner: Ints) -> tuple[Ints, Ints]:
    first, last = np.empty(len(edges), np.int64), np.empty(len(edges), np.int64)
    for index in range(len(edges)):
        frame = frames[owner[index]]
        axis = int(frame[_AXIS])
        start, end = _slab(frame, points[edges[index], axis]), _slab(frame, points[edges[index] + 1, axis])
        first[index], last[index] = min(start, end), max(start, end)
    return first, last


@inline
def is_near(polygons: Polygons, polygon: int, x: float, y: float, reach: float) -> bool:
    frame = polygons.frames[polygon]
    return frame[_MIN_X] - reach <= x <= frame[_MAX_X] + reach and frame[_MIN_Y] - reach <= y <= frame[_MAX_Y] + reach


@inline
def contains(polygons: Polygons, polygon: int, x: float, y: float) -> bool:
    return is_near(polygons, polygon, x, y, 0.0) and _crosses_odd(polygons, polygon, x, y)


@kernel
def _crosses_odd(polygons: Polygons, polygon: int, x: float, y: float) -> bool:
    frame, points = polygons.frames[polygon], polygons.points
    axis = int(frame[_AXIS])
    along, across = (y, x) if axis else (x, y)
    slab = _slab(frame, along)
    inside = False
    for entry in range(polygons.slab_offsets[slab], polygons.slab_offsets[slab + 1]):
        edge = polygons.slab_edges[entry]
        u0, v0 = points[edge, axis] - along, points[edge, 1 - axis] - across
        u1, v1 = points[edge + 1, axis] - along, points[edge + 1, 1 - axis] - across
        side = u0 * v1 - u1 * v0
        if side == 0.0 and u0 * u1 + v0 * v1 <= 0.0:
            return False
        inside ^= ((u0 > 0.0) != (u1 > 0.0)) & ((side > 0.0) == (u1 > u0))
    return inside


@kernel
def borders(polygons: Polygons, polygon: int, x: float, y: float, reach: float) -> bool:
    """Whether the polygon's boundary meets the axis-aligned square of half-side `reach`."""
    frame, points = polygons.frames[polygon], polygons.points
    along = y if frame[_AXIS] else x
    first, last = _slab(frame, along - reach), _slab(frame, along + reach)
    for entry in range(polygons.slab_offsets[first], polygons.slab_offsets[last + 1]):
        edge = polygons.slab_edges[entry]
        x0, y0, x1, y1 = points[edge, 0] - x, points[edge, 1] - y, points[edge + 1, 0] - x, points[edge + 1, 1] - y
        beside = min(x0, x1) > reach or max(x0, x1) < -reach or min(y0, y1) > reach or max(y0, y1) < -reach
        if not beside and math.fabs(x0 * y1 - x1 * y0) <= reach * (abs(x1 - x0) + abs(y1 - y0)):
            return True
    return False


@builder
def contain_each(polygons: Polygons, members: Ints, points: Floats) -> np.ndarray:
    """Whether each member polygon contains the point beside it."""
    inside = np.empty(len(members), np.bool_)
    for index in range(len(members)):
        inside[index] = contains(polygons, members[index], points[index, 0], points[index, 1])
    return inside
