"""Which pixels show the sky. It has no parallax, so nothing else stops training from painting it on near Gaussians."""

import cv2
import numpy as np

from pseudosim.reconstruction.lenses import Picture
from pseudosim.reconstruction.rasterisers.base import Pinhole
from pseudosim.scene.arrays import Bools, Floats

ROUGHEST = 12  # the range of grey in 3 × 3 pixels
DIMMEST, DIMMEST_SHARE = 110, 0.7  # blue, and its share of the bluest above the horizon
MOST_RETURNS = 0.005  # per pixel of a patch


def sky_in(picture: Picture, pinhole: Pinhole, up: Floats, returns: Bools) -> Bools:
    """Smooth, bright, blue or white patches above the horizon that the LiDAR did not hit. When in doubt, none.

    `up` is in camera axes, and `returns` are the pixels with a LiDAR return.
    """
    rows, columns = np.ogrid[: pinhole.height, : pinhole.width]
    above = (columns - pinhole.cx) / pinhole.fx * up[0] + (rows - pinhole.cy) / pinhole.fy * up[1] + up[2] > 0.01
    if not above.any():
        return above
    red, _, blue = cv2.split(picture)
    square = np.ones((3, 3), np.uint8)
    smooth = cv2.morphologyEx(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, square) < ROUGHEST
    bright = (blue > max(DIMMEST, DIMMEST_SHARE * np.quantile(blue[above], 0.98))) & (cv2.subtract(red, blue) < 10)
    count, patch = cv2.connectedComponents((above & smooth & bright).astype(np.uint8), connectivity=4)
    open_air = np.bincount(patch[returns], minlength=count) <= MOST_RETURNS * np.bincount(patch.ravel())
    open_air[0] = False
    reach = np.ones((2 * round(pinhole.fy / 60) + 1,) * 2, np.uint8)
    return open_air[patch] & (cv2.dilate(returns.astype(np.uint8), reach) == 0)
