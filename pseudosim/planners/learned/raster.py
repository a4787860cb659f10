"""Situations as small pictures from above. Edges are soft, so a picture holds positions finer than its cells."""

import math

import numpy as np

from pseudosim.compiled import kernel
from pseudosim.geometry.boxes import Box, extent
from pseudosim.planners.learned.atlas import IS_STOP_LINE, Singles
from pseudosim.planners.learned.route_line import GREEN, JUNCTION, LIMIT, RED, YELLOW
from pseudosim.planners.learned.situations import FORWARD, HALF_LENGTH, SIDEWAYS, Situations

BEHIND_M, LENGTH_M, WIDTH_M = 6.0, 48.0, 32.0
# Channels are NumPy integers because numba would compile `_paint` anew for each plain constant.
LANES, MARKS, ROUTE, ROUTE_LIMIT, ROUTE_LIGHT, OBJECTS, OBJECT_VX, OBJECT_VY = np.arange(8)
CHANNELS = 8


def raster_shape(cell_m: float) -> tuple[int, int]:
    return round(LENGTH_M / cell_m), round(WIDTH_M / cell_m)


def draw(situations: Situations, cell_m: float) -> Singles:
    """(N, rows, columns, CHANNELS). Rows run forwards and columns to the left."""
    rasters = np.zeros((len(situations.ego), *raster_shape(cell_m), CHANNELS), np.float32)
    _draw(*situations[1:], float(cell_m), rasters)
    return rasters


@kernel
def _draw(route: Singles, objects: Singles, pieces: Singles, marks: Singles, cell_m: float, rasters: Singles) -> None:
    for index in range(len(rasters)):
        raster = rasters[index]
        for row in pieces[index]:
            _paint(raster, cell_m, row, LANES, 0.4, 0.0, 0.0)
        for row in marks[index]:
            _paint(raster, cell_m, row, MARKS, 2.0 if row[IS_STOP_LINE] else -0.5, 0.0, 0.0)
        for row in route[index]:
            light = 2.0 * row[RED] + 1.2 * row[YELLOW] - 1.0 * row[GREEN]
            _paint(raster, cell_m, row, ROUTE, 2.0, (row[LIMIT] - 10.0) / 3 - 3.0 * row[JUNCTION], light)
        for row in objects[index]:
            vx, vy = row[FORWARD] * row[2] - row[SIDEWAYS] * row[3], row[FORWARD] * row[3] + row[SIDEWAYS] * row[2]
            _paint(raster, cell_m, row, OBJECTS, 1.5, vx / 4.0, vy / 2.0)


@kernel
def _paint(raster: Singles, cell_m: float, row: Singles, channel: np.int64, a: float, b: float, c: float) -> None:
    """Adds a, b and c to three channels (for the map, a to one), times the share of each cell that is covered."""
    if row[HALF_LENGTH] == 0:
        return
    x, y = (row[0] + BEHIND_M) / cell_m - 0.5, (row[1] + WIDTH_M / 2) / cell_m - 0.5
    cos, sin = np.float64(row[2]), np.float64(row[3])
    box = Box(x, y, cos, sin, max(row[4] / cell_m, 0.5) + 0.5, max(row[5] / cell_m, 0.5) + 0.5)
    reach_x, reach_y = extent(box)
    for i in range(max(math.ceil(x - reach_x), 0), min(math.floor(x + reach_x) + 1, raster.shape[0])):
        for j in range(max(math.ceil(y - reach_y), 0), min(math.floor(y + reach_y) + 1, raster.shape[1])):
            along = box.half_length - abs((i - x) * cos + (j - y) * sin)
            across = box.half_width - abs((j - y) * cos - (i - x) * sin)
            cover = min(max(along, 0.0), 1.0) * min(max(across, 0.0), 1.0)
            raster[i, j, channel] += cover * a
            if channel >= ROUTE:
                raster[i, j, channel + 1] += cover * b
                raster[i, j, channel + 2] += cover * c
