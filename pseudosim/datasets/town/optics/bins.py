"""Grids that tell a ray which few things it could meet: by direction, by shadow, or by place on the ground."""

import math
from typing import NamedTuple

import numpy as np

from pseudosim.compiled import builder, inline
from pseudosim.scene.arrays import Floats, Ints

AZIMUTHS, SLOPES = 720, 64
STEEPEST = 0.8  # steeper rays share the outermost rows


class Bins(NamedTuple):
    corner: tuple[float, float]
    density: tuple[float, float]  # cells per unit
    shape: tuple[int, int]
    starts: Ints
    items: Ints  # of a cell, in the order given


@inline
def cell_span(bins: Bins, u: float, v: float) -> tuple[int, int]:
    """The cell's range in `items`. Points outside get the nearest cell."""
    column = int(min(max((u - bins.corner[0]) * bins.density[0], 0.0), bins.shape[0] - 1))
    row = int(min(max((v - bins.corner[1]) * bins.density[1], 0.0), bins.shape[1] - 1))
    cell = column * bins.shape[1] + row
    return bins.starts[cell], bins.starts[cell + 1]


@builder
def _fill(low: Ints, high: Ints, columns: int, rows: int) -> tuple[Ints, Ints]:
    """Columns wrap around."""
    starts = np.zeros(columns * rows + 2, np.int64)
    for item in range(len(low)):
        for column in range(low[item, 0], high[item, 0] + 1):
            for row in range(low[item, 1], high[item, 1] + 1):
                starts[column % columns * rows + row + 2] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    items = np.zeros(starts[-1], np.int64)
    for item in range(len(low)):
        for column in range(low[item, 0], high[item, 0] + 1):
            for row in range(low[item, 1], high[item, 1] + 1):
                cell = column % columns * rows + row + 1
                items[starts[cell]] = item
                starts[cell] += 1
    return starts, items


def by_place(low: Floats, high: Floats, cell: float) -> Bins:
    """For (N, 2) corners of bounding boxes."""
    corner = low.min(axis=0)
    first, last = ((bound - corner) // cell for bound in (low, high))
    columns, rows = (int(count) + 1 for count in last.max(axis=0))
    filled = _fill(first.astype(np.int64, "C"), last.astype(np.int64, "C"), columns, rows)
    return Bins((float(corner[0]), float(corner[1])), (1 / cell, 1 / cell), (columns, rows), *filled)


def by_shadow(solids: np.ndarray, sun: Floats) -> Bins:
    """By where on the ground a solid's shadow can fall."""
    cos, sin = np.abs(solids["cos"]), np.abs(solids["sin"])
    slant = sun[:2] / sun[2]
    centre = np.column_stack([solids["x"], solids["y"]]) - solids["z"][:, None] * slant
    half = np.column_stack([cos * solids["hx"] + sin * solids["hy"], sin * solids["hx"] + cos * solids["hy"]])
    half += solids["hz"][:, None] * np.abs(slant)
    return by_place(centre - half, centre + half, 2.0)


def _seen_from(solids: np.ndarray, eye: Floats) -> tuple[Floats, Floats]:
    """The eye in each solid's frame."""
    x, y = eye[0] - solids["x"], eye[1] - solids["y"]
    return x * solids["cos"] + y * solids["sin"], y * solids["cos"] - x * solids["sin"]


def ground_distances(solids: np.ndarray, eye: Floats) -> Floats:
    x, y = _seen_from(solids, eye)
    return np.hypot(np.maximum(np.abs(x) - solids["hx"], 0), np.maximum(np.abs(y) - solids["hy"], 0))


def by_direction(solids: np.ndarray, eye: Floats) -> Bins:
    """By azimuth and by slope, the rise per metre of ground."""
    x, y = _seen_from(solids, eye)
    near = np.maximum(ground_distances(solids, eye), 1e-6)
    far = np.hypot(np.abs(x) + solids["hx"], np.abs(y) + solids["hy"])
    corners = solids["hx"] * np.array([[1], [1], [-1], [-1]]) + 1j * solids["hy"] * np.array([[1], [-1], [1], [-1]])
    spread = np.angle((corners - x - 1j * y) * (-x + 1j * y))
    bearing = np.arctan2(solids["y"] - eye[1], solids["x"] - eye[0])
    bottom, top = solids["z"] - solids["hz"] - eye[2], solids["z"] + solids["hz"] - eye[2]
    low = np.column_stack([bearing + spread.min(axis=0), np.minimum(bottom / near, bottom / far)])
    high = np.column_stack([bearing + spread.max(axis=0), np.maximum(top / near, top / far)])
    low[near < 1e-5, 0], high[near < 1e-5, 0] = -math.pi, math.pi  # overhead or underfoot
    corner, density = (-math.pi, -STEEPEST), (AZIMUTHS / (2 * math.pi), SLOPES / (2 * STEEPEST))
    first, last = (
        np.floor((bound - corner) * density).clip([-AZIMUTHS, 0], [2 * AZIMUTHS, SLOPES - 1]).astype(np.int64, "C")
        for bound in (low, high)
    )
    return Bins(corner, density, (AZIMUTHS, SLOPES), *_fill(first, last, AZIMUTHS, SLOPES))
