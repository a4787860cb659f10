"""From a camera's pixels to rays, and from their light to an image."""

from functools import lru_cache

import cv2
import numpy as np

from pseudosim.datasets.town.optics.rays import Stage, measure, shade
from pseudosim.scene.arrays import Floats
from pseudosim.scene.sensors import Camera

EDGE_CONTRAST = 14  # of 255, between neighbours
SUBPIXELS = np.array([[-1, -3], [3, -1], [1, 3], [-3, 1]]) / 8


@lru_cache(maxsize=16)
def _pixel_rays(camera: Camera) -> Floats:
    """(3, H × W, 3): each pixel's unit ray in the camera's frame, and its change per pixel across and down."""
    pixels = np.mgrid[: camera.height, : camera.width][::-1].reshape(2, -1).T.astype(np.float64)
    ideal = cv2.undistortPoints(np.ascontiguousarray(pixels[:, None]), camera.intrinsics, camera.distortion)
    rays = np.ones((camera.height, camera.width, 3))
    rays[..., :2] = ideal.reshape(camera.height, camera.width, 2)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    return np.stack([rays, np.gradient(rays, axis=1), np.gradient(rays, axis=0)]).reshape(3, -1, 3)


def _turned(rays: Floats, rotation: Floats) -> np.ndarray:
    return cv2.transform(rays.reshape(1, -1, 3), np.ascontiguousarray(rotation)).reshape(-1, 3)


def photograph(stage: Stage, camera: Camera, rotation: Floats, gain: Floats) -> np.ndarray:
    """(H, W, 3) uint8 RGB. One ray a pixel, and four more where neighbours differ."""
    rays, across, down = _pixel_rays(camera)
    pixel = float(1 / camera.intrinsics[0, 0])

    def light(directions: Floats, size: float) -> np.ndarray:
        colours = np.empty(directions.shape, np.float32)
        shade(stage, _turned(directions, rotation), size, colours)
        return colours

    def developed(colours: np.ndarray) -> np.ndarray:
        exposed = cv2.transform(colours.reshape(1, -1, 3), np.diag(gain))
        return cv2.convertScaleAbs(np.sqrt(np.maximum(exposed, 0)), alpha=255).reshape(-1, 3)

    image = developed(light(rays, pixel)).reshape(camera.height, camera.width, 3)
    red, green, blue = cv2.split(
        cv2.morphologyEx(image, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    )
    edges = np.flatnonzero(np.maximum(np.maximum(red, green), blue) > EDGE_CONTRAST)
    if len(edges):
        centres, across, down = (values.take(edges, axis=0) for values in (rays, across, down))
        samples = [light(centres + right * across + below * down, 0.6 * pixel) for right, below in SUBPIXELS]
        image.reshape(-1, 3)[edges] = developed(np.mean(samples, axis=0))
    return image


def ranges(stage: Stage, rays: Floats, rotation: Floats) -> np.ndarray:
    distances = np.empty(len(rays), np.float32)
    measure(stage, _turned(rays, rotation), distances)
    return distances


def depth_image(stage: Stage, camera: Camera, rotation: Floats) -> np.ndarray:
    return ranges(stage, _pixel_rays(camera)[0], rotation).reshape(camera.height, camera.width)
