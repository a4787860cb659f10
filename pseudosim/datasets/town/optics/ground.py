"""The ground: a flat road with paint on it, and pavements and grass a kerb's height above it."""

import math
from typing import NamedTuple

import numpy as np

from pseudosim.compiled import inline, kernel
from pseudosim.datasets.town.optics.bins import Bins, by_place, cell_span
from pseudosim.datasets.town.optics.textures import Colour, band, grain, mix, scaled, stripes
from pseudosim.datasets.town.streets import PAVEMENT_WIDTH
from pseudosim.scene.arrays import Floats

KERB_HEIGHT = 0.12
CELL = 0.5
REACH = 24.0  # no point of a road is further from a kerb
WIDEST_BLUR = 1.5


class Ground(NamedTuple):
    corner: tuple[float, float]
    field: np.ndarray  # (X, Y, 2) distance outwards from the kerb, negative on the road; distance along the kerb
    marks: Floats  # (M, 10) x, y, cos, sin, half length, half width, red, green, blue, opacity
    mark_bins: Bins


def lay_ground(kerbs: Floats, marks: Floats) -> Ground:
    """`kerbs` are (K, 5) segments with the road on their left: both ends, and the distance along at the first."""
    corner = kerbs[:, :2].min(axis=0) - REACH - 4
    cells = (kerbs[:, :2].max(axis=0) + REACH + 4 - corner) / CELL
    field = np.full((*cells.astype(int), 2), REACH, np.float32)
    _measure(kerbs - np.r_[corner, corner, 0], field)
    half = np.abs(marks[:, 2:4]) * marks[:, 4:5] + np.abs(marks[:, 3:1:-1]) * marks[:, 5:6] + WIDEST_BLUR / 2
    bins = by_place(marks[:, :2] - half, marks[:, :2] + half, 1.5)
    return Ground((float(corner[0]), float(corner[1])), field, marks, bins)


@kernel
def _measure(kerbs: Floats, field: np.ndarray) -> None:
    reach = int(REACH / CELL)
    for kerb in kerbs:
        length = math.hypot(kerb[2] - kerb[0], kerb[3] - kerb[1])
        cos, sin = (kerb[2] - kerb[0]) / length, (kerb[3] - kerb[1]) / length
        for column in range(int(kerb[0] / CELL) - reach, int(kerb[0] / CELL) + reach):
            for row in range(int(kerb[1] / CELL) - reach, int(kerb[1] / CELL) + reach):
                x, y = column * CELL - kerb[0], row * CELL - kerb[1]
                along, outwards = x * cos + y * sin, x * sin - y * cos
                squared = outwards**2 + (along - min(max(along, 0.0), length)) ** 2
                if squared < field[column, row, 0] ** 2:
                    field[column, row, 0] = math.copysign(math.sqrt(squared), outwards)
                    field[column, row, 1] = kerb[4] + along


@inline
def kerb_offset(ground: Ground, x: float, y: float, axis: int) -> float:
    """Outwards from the kerb for axis 0, and along it for axis 1."""
    field = ground.field
    u = min(max((x - ground.corner[0]) / CELL, 0.0), field.shape[0] - 1.001)
    v = min(max((y - ground.corner[1]) / CELL, 0.0), field.shape[1] - 1.001)
    column, row = int(u), int(v)
    u, v = u - column, v - row
    near = field[column, row, axis] * (1 - v) + field[column, row + 1, axis] * v
    far = field[column + 1, row, axis] * (1 - v) + field[column + 1, row + 1, axis] * v
    return near + u * (far - near)


@kernel
def distance_to_ground(ground: Ground, x: float, y: float, z: float, dx: float, dy: float, dz: float) -> float:
    if dz > -1e-4:
        return math.inf
    high, low = (KERB_HEIGHT - z) / dz, -z / dz
    before = kerb_offset(ground, x + high * dx, y + high * dy, 0)
    if before > 0:
        return high
    after = kerb_offset(ground, x + low * dx, y + low * dy, 0)
    return low if after <= 0 else high + (low - high) * before / (before - after)


@kernel
def ground_colour(
    ground: Ground, x: float, y: float, z: float, dx: float, dy: float, wide: float, long: float
) -> Colour:
    """For a pixel that covers `wide` by `long` metres, stretched along the unit direction (dx, dy)."""
    blur = math.sqrt(wide * long)
    outwards = kerb_offset(ground, x, y, 0)
    if z > KERB_HEIGHT - 1e-6:
        rough = grain(x, y, 2.0, blur)
        if outwards > PAVEMENT_WIDTH:
            return mix((0.05, 0.11, 0.025), (0.16, 0.19, 0.06), 0.5 + rough)
        joints = stripes(kerb_offset(ground, x, y, 1), 1.5, 0.05, blur) + stripes(outwards - 0.2, 1.5, 0.05, blur)
        return scaled((0.4, 0.385, 0.36), (1.2 if outwards < 0.2 else 1.0) + 0.25 * rough - 0.4 * min(joints, 1.0))
    if z > 1e-6:
        return 0.26, 0.26, 0.25
    rough = grain(x, y, 0.9, blur)
    colour = scaled((0.115, 0.115, 0.122), 1 + 0.4 * rough + 0.5 * grain(x, y, 14.0, 2.0) + 0.5 * (outwards > -0.3))
    first, stop = cell_span(ground.mark_bins, x, y)
    for item in range(first, stop):
        mark = ground.marks[ground.mark_bins.items[item]]
        along, across = (
            (x - mark[0]) * mark[2] + (y - mark[1]) * mark[3],
            (y - mark[1]) * mark[2] - (x - mark[0]) * mark[3],
        )
        cover = band(across, mark[5], min(wide + long * abs(dy * mark[2] - dx * mark[3]), WIDEST_BLUR))
        if cover > 0:
            cover *= band(along, mark[4], min(wide + long * abs(dx * mark[2] + dy * mark[3]), WIDEST_BLUR))
            colour = mix(colour, (mark[6], mark[7], mark[8]), cover * mark[9] * min(1 + 0.4 * rough, 1.0))
    return colour
