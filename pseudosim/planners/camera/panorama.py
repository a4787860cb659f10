"""Any rig's images as one view from a fixed eye, so that a network depends on no camera's name, lens or place.

A pixel's depth is unknown, so it is taken to show the road or else something far away. That is exact for the road.
"""

from collections.abc import Iterable, Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from pseudosim.errors import InputError
from pseudosim.scene.arrays import Floats
from pseudosim.scene.images import Picture
from pseudosim.scene.sensors import Camera

EYE = np.array([1.67, 0.0, 1.52])  # in the ego frame
ROAD_Z = -0.33
FAR_M = 50.0
ROWS, COLUMNS = 48, 256  # 160° wide
WIDE_COLUMNS = 288  # training examples have a margin, to be turned
_COLUMN, _ROW, _TOP = np.radians(0.625), 0.0108, 0.17  # rows are even in the tangent of the elevation
_FOCAL = 115.0  # larger images shrink to about this before they are sampled, or they would alias
_MOST_RIGS = 64


def seen_points(columns: int = COLUMNS) -> Floats:
    """(ROWS, columns, 3): what each pixel is taken to show, in the ego frame."""
    azimuth, slope = np.meshgrid(((columns - 1) / 2 - np.arange(columns)) * _COLUMN, _TOP - np.arange(ROWS) * _ROW)
    height = EYE[2] - ROAD_Z
    distance = height / np.maximum(-slope, height / FAR_M)
    return EYE + distance[..., None] * np.stack([np.cos(azimuth), np.sin(azimuth), slope], axis=-1)


def pixels_of(points: Floats, columns: int = COLUMNS) -> NDArray[np.float32]:
    """(..., 2) column and row: the inverse of `seen_points`."""
    x, y, z = np.moveaxis(points - EYE, -1, 0)
    place = (columns - 1) / 2 - np.arctan2(y, x) / _COLUMN, (_TOP - z / np.hypot(x, y)) / _ROW
    return np.stack(place, axis=-1).astype(np.float32)


class Stitcher:
    """Each pixel comes from the camera that looks at it most directly, and is black if none does."""

    def __init__(self, cameras: Sequence[Camera], columns: int = COLUMNS) -> None:
        points = seen_points(columns)
        places, angles = zip(*(_projected(points, camera) for camera in cameras), strict=True) if cameras else ((), ())
        if not np.isfinite(angles).any():
            raise InputError(f"None of the cameras {', '.join(camera.name for camera in cameras)} looks ahead.")
        owner = np.where(np.isfinite(angles).any(axis=0), np.argmin(angles, axis=0), -1)
        self._sources = np.full((ROWS, columns, 2), -2, np.float32)
        self._tiles: dict[Camera, tuple[int, int, int, int]] = {}  # the shrunk images lie one below another
        top = 0
        for index in np.unique(owner[owner >= 0]):
            camera, own = cameras[index], owner == index
            factor = max(round(camera.intrinsics[0, 0] / _FOCAL), 1)
            width, height = camera.width // factor, camera.height // factor
            shrunk = ((places[index][own] + 0.5) / factor - 0.5).clip(0, (width - 1, height - 1))
            self._sources[own] = np.add(shrunk, (0, top))
            self._tiles[camera] = top, height, width, factor
            top += height
        self._sheet = top, max(tile[2] for tile in self._tiles.values()), 3

    @property
    def cameras(self) -> list[str]:
        return [camera.name for camera in self._tiles]

    def __call__(self, images: Mapping[str, Picture]) -> Picture:
        sheet = np.zeros(self._sheet, np.uint8)
        for camera, (top, height, width, factor) in self._tiles.items():
            whole = images[camera.name][: height * factor, : width * factor]
            sheet[top : top + height, :width] = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.remap(sheet, self._sources, None, cv2.INTER_LINEAR), np.uint8)


class Stitchers:
    """One per calibration. Equal rigs are often not the same objects, as after a trip to another process."""

    def __init__(self, columns: int = COLUMNS) -> None:
        self._columns = columns
        self._known: dict[object, Stitcher] = {}

    def of(self, cameras: Iterable[Camera]) -> Stitcher:
        rig = list(cameras)
        key = tuple(
            (
                lens.name,
                lens.width,
                lens.height,
                *(a.tobytes() for a in (lens.intrinsics, lens.distortion, lens.to_ego)),
            )
            for lens in rig
        )
        if (stitcher := self._known.get(key)) is None:
            if len(self._known) >= _MOST_RIGS:
                self._known = {}
            stitcher = self._known[key] = Stitcher(rig, self._columns)
        return stitcher


def _projected(points: Floats, camera: Camera) -> tuple[Floats, Floats]:
    """Pixels, and the tangent of the angle from the camera's axis, which is infinite outside its image."""
    local = (points - camera.to_ego[:3, 3]) @ camera.to_ego[:3, :3]
    x, y = np.moveaxis(local[..., :2] / np.maximum(local[..., 2:], 1e-3), -1, 0)
    (k1, k2, p1, p2, k3), r2 = camera.distortion, x * x + y * y
    radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
    bent = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
    pixels = np.stack(bent, axis=-1) @ camera.intrinsics[:2, :2].T + camera.intrinsics[:2, 2]
    inside = ((pixels >= -0.5) & (pixels <= (camera.width - 0.5, camera.height - 0.5))).all(axis=-1)
    # Far from the axis a lens polynomial turns back and lands in the image again.
    unfolded = (radial > 0) & (1 + r2 * (3 * k1 + r2 * (5 * k2 + r2 * 7 * k3)) > 0)
    return pixels, np.where(inside & unfolded & (local[..., 2] > 0.1), np.sqrt(r2), np.inf)
