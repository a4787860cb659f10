"""Between a camera's own images and the smaller, undistorted ones that Gaussians are drawn in."""

import math
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from pseudosim.reconstruction.faults import Unusable
from pseudosim.reconstruction.rasterisers.base import Pinhole
from pseudosim.scene.arrays import Bools, Floats
from pseudosim.scene.images import Picture
from pseudosim.scene.sensors import Camera

WIDEST = 1.6  # how far the undistorted image may outgrow the camera's


class Lens:
    def __init__(self, camera: Camera, pixels: int, outline: Floats | None = None) -> None:
        """`outline`, from `bodywork`, stands in for a mask."""
        self.camera, self.outline = camera, outline
        factor = math.ceil(math.sqrt(camera.width * camera.height / pixels))
        self._size = width, height = round(camera.width / factor), round(camera.height / factor)
        (fx, _, cx), (_, fy, cy) = camera.intrinsics[:2].tolist()
        across, down = width / camera.width, height / camera.height
        self._plain = self.pinhole = Pinhole(
            fx * across, fy * down, (cx + 0.5) * across, (cy + 0.5) * down, width, height
        )
        if camera.distortion.any():
            rays = self._rays(np.linspace(-0.5, camera.width - 0.5, 17), np.linspace(-0.5, camera.height - 0.5, 17))
            offsets, centre = rays.reshape(-1, 2) * self._plain[:2], np.array(self._plain[2:4])
            low = np.floor(np.maximum(offsets.min(0), -centre * WIDEST))
            high = np.ceil(np.minimum(offsets.max(0), (self._size - centre) * WIDEST))
            self.pinhole = Pinhole(*self._plain[:2], *(-low).tolist(), *(high - low).astype(int).tolist())

    def _rays(self, columns: Floats, rows: Floats) -> np.ndarray:
        """(rows, columns, 2): x/z and y/z behind the camera's own pixels."""
        grid = np.stack(np.meshgrid(columns, rows), -1)
        until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-3)
        undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 merged the two
        rays = undistort(
            grid.reshape(-1, 1, 2), self.camera.intrinsics, self.camera.distortion, R=None, P=None, criteria=until
        )
        return rays.reshape(grid.shape)

    @cached_property
    def _from_pinhole(self) -> np.ndarray:
        """For each of the camera's own pixels, where it lies in the pinhole image."""
        rays = self._rays(np.arange(self.camera.width, dtype=float), np.arange(self.camera.height, dtype=float))
        return (rays * self.pinhole[:2] + self.pinhole[2:4] - 0.5).astype(np.float32)

    @cached_property
    def _from_camera(self) -> np.ndarray:
        plain, pinhole = matrix(self._plain), matrix(self.pinhole)
        return cv2.initUndistortRectifyMap(
            plain, self.camera.distortion, np.eye(3), pinhole, self.pinhole[4:], cv2.CV_32FC2
        )[0]

    @cached_property
    def body(self) -> Bools:
        """Where the ego shows in the camera's own images."""
        size = self.camera.width, self.camera.height
        if self.outline is not None:
            width, height = self.pinhole[4:]
            tops = cv2.resize(self.outline[None], (width, 1)) * height
            return self.distorted((np.arange(height)[:, None] + 0.5 > tops) * np.uint8(255)) > 127
        if self.camera.ego_mask is None:
            return np.zeros(size[::-1], bool)
        try:
            return np.asarray(Image.open(self.camera.ego_mask).convert("L").resize(size)) > 127
        except OSError as error:
            raise Unusable(f"unreadable ego mask: {error}") from error

    @cached_property
    def usable(self) -> Bools:
        """The pinhole image's pixels that show the street."""
        inside = ((self._from_camera > -0.5) & (self._from_camera < np.array(self._size) - 0.5)).all(-1)
        # Far from the axis a lens polynomial turns back and lands in the image again.
        inside &= (np.gradient(self._from_camera[..., 0], axis=1) > 0) & (
            np.gradient(self._from_camera[..., 1], axis=0) > 0
        )
        return inside & (self.undistorted(self.body.astype(np.uint8) * 255) < 8)

    def undistorted(self, picture: Picture) -> Picture:
        small = cv2.resize(picture, self._size, interpolation=cv2.INTER_AREA)
        return _warped(small, self._from_camera) if self.camera.distortion.any() else np.asarray(small)

    def distorted(self, picture: Picture) -> Picture:
        if self.camera.distortion.any():
            return _warped(picture, self._from_pinhole)
        return np.asarray(cv2.resize(picture, (self.camera.width, self.camera.height), interpolation=cv2.INTER_CUBIC))


def _warped(picture: np.ndarray, sources: np.ndarray) -> Picture:
    return np.asarray(cv2.remap(picture, sources, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE))


def matrix(pinhole: Pinhole) -> Floats:
    """OpenCV's camera matrix, with pixel centres at whole numbers."""
    return np.array([[pinhole.fx, 0, pinhole.cx - 0.5], [0, pinhole.fy, pinhole.cy - 0.5], [0, 0, 1]])


def shrunk(pinhole: Pinhole, width: int) -> Pinhole:
    """The same view, at most this many pixels wide."""
    across = min(width / pinhole.width, 1)
    height = round(pinhole.height * across)
    down = height / pinhole.height
    fx, fy, cx, cy = pinhole[:4]
    return Pinhole(fx * across, fy * down, cx * across, cy * down, min(width, pinhole.width), height)


def in_view(pinhole: Pinhole, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of points in camera axes: the indices of those in the image, and the flat indices of their pixels."""
    ahead = np.flatnonzero(points[:, 2] > 0.5)
    x, y, z = points[ahead].T
    column, row = x / z * pinhole.fx + pinhole.cx, y / z * pinhole.fy + pinhole.cy
    inside = (column >= 0) & (column < pinhole.width) & (row >= 0) & (row < pinhole.height)
    return ahead[inside], row[inside].astype(np.int32) * pinhole.width + column[inside].astype(np.int32)
