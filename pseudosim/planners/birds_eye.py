"""The map from above that a camera planner may predict, and the truth that it is measured against."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from pseudosim.scene.arrays import Bools, Floats, Ints, Shapes
from pseudosim.scene.poses import box_corners, rotate
from pseudosim.scene.road import AreaKind
from pseudosim.scene.scene import NOW, Scene
from pseudosim.scene.tracks import Kind

CLASSES = ("drivable", "walkway", "vehicle")
CELL_M = 0.5
HALF_VIEW = np.radians(80)
_FINER, _FRACTION_BITS = 4, 4  # polygons are filled on a finer grid, so that a cell holds the share that they cover


class Window(NamedTuple):
    """Rows run forwards from `first_m` ahead of the rear axle, and columns from right to left."""

    first_m: float
    rows: int
    columns: int

    @property
    def corner(self) -> Floats:
        return np.array([self.first_m, -self.columns * CELL_M / 2])

    @property
    def centres(self) -> Floats:
        """(rows, columns, 2) in the ego frame."""
        return self.corner + (np.moveaxis(np.indices(self[1:]), 0, -1) + 0.5) * CELL_M

    @property
    def in_view(self) -> Bools:
        x, y = np.moveaxis(self.centres, -1, 0)
        return np.abs(np.arctan2(y, x)) <= HALF_VIEW


WINDOW = Window(0.0, 80, 64)


def coverage(scene: Scene, window: Window = WINDOW) -> NDArray[np.uint8]:
    """(rows, columns, 4): the share, of 255, of each cell that each of `CLASSES` covers, and then lane centres."""
    road, (x, y, heading) = scene.road, scene.pose
    reach = float(np.linalg.norm(window.centres[-1, -1]))
    layers = np.zeros((len(CLASSES) + 1, window.rows * _FINER, window.columns * _FINER), np.uint8)

    def pixels(points: Floats) -> NDArray[np.int32]:
        cells = (rotate(points - (x, y), -heading) - window.corner) / CELL_M
        return np.rint((cells[..., ::-1] * _FINER - 0.5) * 2**_FRACTION_BITS).astype(np.int32)

    def fill(layer: np.ndarray, shapes: Shapes) -> None:
        rings, polygon = shapely.get_rings(shapely.get_parts(shapes), return_index=True)
        points, ring = shapely.get_coordinates(rings, return_index=True)
        outlines = np.split(pixels(points), np.flatnonzero(np.diff(ring)) + 1)
        for index in np.unique(polygon[ring]):
            own = np.flatnonzero(polygon[np.unique(ring)] == index)
            cv2.fillPoly(layer, [outlines[at] for at in own], (255,), shift=_FRACTION_BITS)

    areas, lanes = road.areas.within(x, y, reach), road.lanes.within(x, y, reach)

    def of_kind(*kinds: AreaKind) -> Shapes:
        return road.areas.polygons[areas[np.isin(road.areas.kind[areas], kinds)]]

    fill(layers[0], np.concatenate([road.lanes.polygons[lanes], of_kind(AreaKind.INTERSECTION, AreaKind.CARPARK)]))
    fill(layers[1], of_kind(AreaKind.WALKWAY))
    tracks = scene.tracks
    cars = tracks.valid[:, NOW] & (tracks.kind[:, NOW] == Kind.VEHICLE)
    for corners in pixels(box_corners(tracks.pose[cars, NOW], *tracks.size[cars, NOW, :2].T)):
        cv2.fillConvexPoly(layers[2], corners, (255,), shift=_FRACTION_BITS)
    lines = [pixels(road.lanes.baselines[lane]) for lane in lanes[~road.lanes.is_connector[lanes]]]
    cv2.polylines(layers[3], lines, False, (255,), 2 * _FINER, shift=_FRACTION_BITS)
    size = window.columns, window.rows
    return np.stack([cv2.resize(layer, size, interpolation=cv2.INTER_AREA) for layer in layers], axis=-1)


def overlap(predicted: Floats, scene: Scene) -> Ints:
    """(2, classes): the cells in view that both and that either mark, for probabilities (classes, rows, columns)."""
    true = np.moveaxis(coverage(scene), -1, 0)[: len(CLASSES), WINDOW.in_view] > 127
    marked = predicted[:, WINDOW.in_view] > 0.5
    return np.array([(true & marked).sum(axis=1), (true | marked).sum(axis=1)])
