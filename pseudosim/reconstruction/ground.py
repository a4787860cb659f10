"""The ground as a grid of heights, filled in under parked cars and wherever else the LiDAR missed it."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt, map_coordinates

from pseudosim.scene.arrays import Floats

CELL_M = 0.5
REACH_M = 64.0  # from the path


@dataclass(frozen=True, eq=False)
class Ground:
    corner: Floats  # (2,) the centre of the first cell
    heights: np.ndarray  # (X, Y)

    def height(self, points: np.ndarray) -> np.ndarray:
        return map_coordinates(self.heights, ((points[:, :2] - self.corner) / CELL_M).T, order=1, mode="nearest")

    def slope(self, points: np.ndarray, step_m: float = 1.0) -> np.ndarray:
        steps = np.eye(2) * step_m
        return np.stack(
            [self.height(points[:, :2] + step) - self.height(points[:, :2] - step) for step in steps], 1
        ) / (2 * step_m)


def fit_ground(points: np.ndarray, path: Floats) -> Ground:
    """`points` are static LiDAR returns, and `path` is the ego's, closely sampled."""
    corner = path[:, :2].min(0) - REACH_M
    shape = tuple(np.ceil((path[:, :2].max(0) + REACH_M - corner) / CELL_M).astype(int) + 1)
    on_path = tuple(np.rint((path[:, :2] - corner) / CELL_M).astype(int).T)
    level, away = np.zeros(shape, np.float32), np.ones(shape, bool)
    level[on_path], away[on_path] = path[:, 2], False
    distance, nearest = distance_transform_edt(away, sampling=CELL_M, return_indices=True)
    level = cv2.GaussianBlur(level[tuple(nearest)], (0, 0), 4).astype(np.float32)  # heights below are relative to this

    cells = np.rint((points[:, :2] - corner) / CELL_M).astype(int)
    inside = ((cells >= 0) & (cells < shape)).all(1)
    cell = np.ravel_multi_index(tuple(cells[inside].T), shape)
    above = points[inside, 2] - level.ravel()[cell]
    lowest = np.full(level.size, 1e3, np.float32)
    np.minimum.at(lowest, cell, above)
    low = above < lowest[cell] + 0.12
    counts = np.bincount(cell[low], minlength=level.size)
    floors = (np.bincount(cell[low], above[low], level.size) / np.maximum(counts, 1)).reshape(shape).astype(np.float32)
    known = counts.reshape(shape) > 0
    road = np.median(floors[known & (distance <= max(3, np.quantile(distance[known], 0.02)))])
    floors -= road
    known &= np.abs(floors) < 0.4 + 0.06 * distance
    known &= floors > _filled(floors, known, 4) - 0.5  # reflections in wet or shiny ground
    known &= floors < cv2.erode(np.where(known, floors, 1e3), np.ones((11, 11), np.uint8)) + 0.3  # cars and hedges
    known &= np.abs(floors - _filled(floors, known, 3)) < 0.15 + 0.004 * distance
    return Ground(corner, (_filled(floors, known, 0.7) + road + level).astype(np.float32))


def _filled(values: np.ndarray, known: np.ndarray, finest: float) -> np.ndarray:
    """Smoothed over `finest` cells where there is data, and over more where there is none."""
    result, weighted = np.zeros_like(values), np.dstack([values * known, known]).astype(np.float32)
    for sigma in finest * 16, finest * 4, finest:
        total, weight = np.moveaxis(cv2.GaussianBlur(weighted, (0, 0), sigma), 2, 0)
        result = (total + 0.02 * result) / (weight + 0.02)
    return result
