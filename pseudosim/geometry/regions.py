"""Is a point inside any of some polygons? A grid remembers the answers around the ego as they are first needed."""

from typing import NamedTuple

import numpy as np

from pseudosim.compiled import inline, kernel
from pseudosim.geometry.polygons import Polygons, borders, contains, is_near
from pseudosim.scene.arrays import Ints

CELL_M = 0.5
CELLS = 256

# A cell holds one of these, or the two members (counted from 1, 15 bits each) whose boundaries cross it.
_UNSEEN, _INSIDE, _OUTSIDE, _TANGLED = 0, -1, -2, -3
_BITS = 15


class Region(NamedTuple):
    members: Ints
    cells: Ints  # threads may fill a cell at the same time: they write the same value
    left: float
    bottom: float


def make_region(members: Ints, x: float, y: float) -> Region:
    """The grid is centred on the point. Beyond it answers are the same, only slower."""
    half = CELLS * CELL_M / 2
    return Region(members.astype(np.int64), np.zeros((CELLS, CELLS), np.int32), float(x - half), float(y - half))


@inline
def in_region(polygons: Polygons, region: Region, x: float, y: float) -> bool:
    column, row = (x - region.left) / CELL_M, (y - region.bottom) / CELL_M
    if 0.0 <= column < CELLS and 0.0 <= row < CELLS:
        cell = region.cells[np.uint32(row), np.uint32(column)]
        if cell in (_INSIDE, _OUTSIDE):
            return cell == _INSIDE
    return _look_closer(polygons, region, x, y)


@kernel
def _look_closer(polygons: Polygons, region: Region, x: float, y: float) -> bool:
    column, row = (x - region.left) / CELL_M, (y - region.bottom) / CELL_M
    cell = _TANGLED
    if 0.0 <= column < CELLS and 0.0 <= row < CELLS:
        cell = region.cells[int(row), int(column)]
        if cell == _UNSEEN:
            centre_x, centre_y = region.left + (int(column) + 0.5) * CELL_M, region.bottom + (int(row) + 0.5) * CELL_M
            cell = region.cells[int(row), int(column)] = _classify(polygons, region.members, centre_x, centre_y)
    if cell == _TANGLED:
        for member in region.members:
            if contains(polygons, member, x, y):
                return True
    while cell > 0:
        if contains(polygons, region.members[(cell & ((1 << _BITS) - 1)) - 1], x, y):
            return True
        cell >>= _BITS
    return cell == _INSIDE


@inline
def _classify(polygons: Polygons, members: Ints, x: float, y: float) -> int:
    reach = CELL_M / 2 + 1e-6
    crossing, count = 0, 0
    for index in range(len(members)):
        if not is_near(polygons, members[index], x, y, reach):
            continue
        if borders(polygons, members[index], x, y, reach):
            crossing = crossing << _BITS | index + 1
            count += 1
        elif contains(polygons, members[index], x, y):
            return _INSIDE
    if count == 0:
        return _OUTSIDE
    return crossing if count <= 2 and len(members) < 1 << _BITS else _TANGLED
