"""Where the ego's own body shows, for a camera that comes without a mask.

An edge that keeps its pixels while the car drives either runs along the road, like a kerb, or belongs to the car.
So the body lies under those lasting edges that somewhere cross the direction of travel, and reach the image's rim.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import grey_opening, uniform_filter1d

from pseudosim.datasets.open_format.tracks import AXLE_HEIGHT
from pseudosim.reconstruction.lenses import Lens, shrunk
from pseudosim.scene.arrays import Bools, Floats
from pseudosim.scene.images import Picture

WIDTH = 160
APART_M, FEWEST, MOST = 1.5, 6, 32  # of the images that are compared
CONTRAST, LASTING, STEADY = 0.2, 0.8, 0.8  # in log brightness; in this share of the images; in its direction
CROSSING, FEWEST_CROSSING = np.sin(np.radians(15)), 8  # pixels
BELOW_HORIZON = np.sin(np.radians(10))  # nearer the horizon, the distance and the car ahead also stand still
WIDEST_GAP = WIDTH // 8 + 1


def outline_in(pictures: Sequence[Picture], driven_m: Floats, headings: Floats, lens: Lens) -> Floats | None:
    """Per column of the undistorted pictures, the share of their height that is above the body. None if there is no
    body, or too little driving to tell."""
    apart = np.unique(driven_m // APART_M, return_index=True)[1]
    if len(apart) < FEWEST:
        return None
    small = shrunk(lens.pinhole, WIDTH)
    chosen = apart[np.linspace(0, len(apart) - 1, min(len(apart), MOST)).astype(int)]
    lasting, normal = _lasting_edges([cv2.resize(pictures[n], small[4:], interpolation=cv2.INTER_AREA) for n in chosen])
    rows, columns = np.indices(lasting.shape) + 0.5
    ray = (columns - small.cx) / small.fx + 1j * (rows - small.cy) / small.fy
    up = lens.camera.to_ego[2, :3]
    low = ray.real * up[0] + ray.imag * up[1] + up[2] < -BELOW_HORIZON * np.hypot(np.abs(ray), 1)
    curvature = float(np.median(np.diff(np.unwrap(headings)[chosen]) / np.diff(driven_m[chosen])))
    across = [np.abs(np.cos(normal - _flow(ray, lens.camera.to_ego, bend))) > CROSSING for bend in (0.0, curvature)]
    inside = cv2.resize(lens.usable.astype(np.uint8), small[4:], interpolation=cv2.INTER_NEAREST)
    rim = cv2.erode(inside, np.ones((5, 5), np.uint8), borderValue=(0,)) == 0

    count, edge = cv2.connectedComponents((lasting & low & (inside > 0)).astype(np.uint8))
    crossing = np.bincount(edge[np.all(across, axis=0) & ~rim], minlength=count)
    own = (crossing >= FEWEST_CROSSING) & (np.bincount(edge[rim], minlength=count) > 0)
    own[0] = False
    if not own.any():
        return None
    top = np.where(own[edge].any(0), own[edge].argmax(0), small.height)
    return uniform_filter1d(grey_opening(top, WIDEST_GAP, mode="nearest"), 3, output=float) / small.height


def _flow(ray: np.ndarray, to_ego: Floats, curvature: float) -> Floats:
    """The angle at which a level road runs through each pixel."""
    direction = np.stack([ray.real, ray.imag, np.ones(ray.shape)], axis=-1) @ to_ego[:3, :3].T
    road = to_ego[:3, 3] + direction * (to_ego[2, 3] + AXLE_HEIGHT) / np.maximum(-direction[..., 2:], BELOW_HORIZON)
    travel = (1 - curvature * road[..., 1:2]) * to_ego[0, :3] + curvature * road[..., :1] * to_ego[1, :3]
    return np.angle(ray * travel[..., 2] - (travel[..., 0] + 1j * travel[..., 1]))


def _lasting_edges(pictures: Sequence[np.ndarray]) -> tuple[Bools, Floats]:
    """And the angle of their normals. Angles are doubled meanwhile, as either side may be the brighter."""
    logs = (np.log(picture + np.float32(10)) for picture in pictures)
    slopes = (cv2.Sobel(image, -1, 1, 0, scale=0.25) + 1j * cv2.Sobel(image, -1, 0, 1, scale=0.25) for image in logs)
    squares = np.array([np.square(slope).mean(2) for slope in slopes])
    direction = (squares / (np.abs(squares) + 1e-9)).mean(0)
    strong = (np.abs(squares) > CONTRAST**2).mean(0) >= LASTING
    return strong & (np.abs(direction) > STEADY), np.angle(direction) / 2
