"""Which pixels show the sky. It has no parallax, so nothing else stops training from painting it on near Gaussians."""

import cv2
import numpy as np

from pseudosim.reconstruction.footage import Footage, Photo
from pseudosim.reconstruction.graph import SceneGraph
from pseudosim.reconstruction.lenses import in_view
from pseudosim.reconstruction.rigid import moved
from pseudosim.scene.arrays import Bools

ROUGHEST = 12  # the range of grey in 3 × 3 pixels
DIMMEST, DIMMEST_SHARE = 110, 0.7  # blue, and its share of the bluest above the horizon
MOST_HIT = 0.15  # of a patch; one with more returns is a wall
MOST_PHOTOS = 200
MOST_EMPTY = 0.05  # of the photos that have a point in view


def sky_in(photo: Photo, footage: Footage, graph: SceneGraph) -> Bools:
    """Smooth, bright, blue or white patches above the horizon that the LiDAR did not hit. When in doubt, none."""
    lens, picture, up = footage.lenses[photo.camera], np.asarray(photo.picture), graph.camera(photo)[2, :3]
    fx, fy, cx, cy, width, height = lens.pinhole
    rows, columns = np.ogrid[:height, :width]
    above = lens.usable & ((columns - cx) / fx * up[0] + (rows - cy) / fy * up[1] + up[2] > 0.01)
    if not above.any():
        return above
    red, _, blue = cv2.split(picture)
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    smooth = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < ROUGHEST
    bright = (blue > max(DIMMEST, DIMMEST_SHARE * np.quantile(blue[above], 0.98))) & (cv2.subtract(red, blue) < 10)
    count, patch = cv2.connectedComponents((above & smooth & bright).astype(np.uint8), connectivity=4)
    hit = _nearest_around(photo, footage, graph) > 0
    open_air = np.bincount(patch[hit], minlength=count) <= MOST_HIT * np.bincount(patch.ravel())
    open_air[0] = False
    return open_air[patch] & ~hit


def _nearest_around(photo: Photo, footage: Footage, graph: SceneGraph) -> np.ndarray:
    """The inverse depth of the nearest return within about a degree."""
    side = 2 * round(footage.lenses[photo.camera].pinhole.fy / 60) + 1
    return cv2.dilate(graph.returns(photo, footage), np.ones((side, side), np.uint8))


def carved(points: np.ndarray, footage: Footage, graph: SceneGraph) -> np.ndarray:
    """Those of these points that are not thin air, in front of the sky or of the LiDAR's returns."""
    photos, seen, empty = footage.training, np.zeros(len(points)), np.zeros(len(points))
    for index in np.random.default_rng(0).permutation(len(photos))[:MOST_PHOTOS]:
        photo = photos[index]
        in_camera = moved(np.linalg.inv(graph.camera(photo)), points)
        rows, pixels = in_view(footage.lenses[photo.camera].pinhole, in_camera)
        ahead = _nearest_around(photo, footage, graph).ravel()[pixels] * in_camera[rows, 2]
        seen[rows] += 1
        empty[rows] += sky_in(photo, footage, graph).ravel()[pixels] | ((ahead > 0) & (ahead < 0.75))
    return points[empty <= MOST_EMPTY * seen]
