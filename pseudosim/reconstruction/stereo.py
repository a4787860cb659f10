"""Points for what a LiDAR does not reach, such as tree crowns and upper floors, by plane-sweep stereo."""

import cv2
import numpy as np

from pseudosim.reconstruction.footage import Footage, Photo
from pseudosim.reconstruction.graph import SceneGraph
from pseudosim.reconstruction.lenses import matrix, shrunk
from pseudosim.reconstruction.rigid import moved
from pseudosim.threads import spread

WIDTH = 160
BASELINES_M = (1.5, 5.0)  # the longer one sees farther
PLANES = np.linspace(0.05, 0.67, 40) ** 2  # the baseline over each plane's depth
WINDOW = (5, 5)
MOST_PHOTOS = 160  # per baseline


def stereo_points(footage: Footage, graph: SceneGraph) -> list[np.ndarray]:
    """World points above the horizon, one array per photo. Many are wrong; those that photos agree on are not."""
    trios = [(baseline, *trio) for baseline in BASELINES_M for trio in _trios(footage, graph, baseline)]
    found = [np.empty((0, 3), np.float32)] * len(trios)

    def work(first: int, stop: int) -> None:
        found[first:stop] = [_sweep(footage, graph, *trio) for trio in trios[first:stop]]

    spread(work, len(trios), 8)
    return found


def _trios(footage: Footage, graph: SceneGraph, baseline: float) -> list[tuple[Photo, Photo, Photo]]:
    """A photo, and its camera's last and next ones from at least this far away."""
    trios = []
    for camera in range(len(footage.lenses)):
        photos = [photo for photo in footage.training if photo.camera == camera]
        places = graph.ego[[photo.frame for photo in photos], :3, 3]
        for index, photo in enumerate(photos):
            far = np.flatnonzero(np.linalg.norm(places - places[index], axis=1) > baseline)
            if len(far) and far[0] < index < far[-1]:
                trios.append((photo, photos[far[far < index][-1]], photos[far[far > index][0]]))
    return [trios[index] for index in np.linspace(0, len(trios) - 1, min(len(trios), MOST_PHOTOS)).astype(int)]


def _sweep(footage: Footage, graph: SceneGraph, baseline: float, photo: Photo, *others: Photo) -> np.ndarray:
    pinhole = shrunk(footage.lenses[photo.camera].pinhole, WIDTH)
    intrinsics, pose = matrix(pinhole), graph.camera(photo)
    size = pinhole.width, int(np.clip(pinhole.cy + 4, 8, pinhole.height))

    def grey(source: Photo) -> np.ndarray:
        image = cv2.cvtColor(np.asarray(source.picture), cv2.COLOR_RGB2GRAY).astype(np.float32)
        return cv2.resize(
            np.where(graph.still(source, footage), image, np.nan), pinhole[4:], interpolation=cv2.INTER_AREA
        )

    own, nearness = grey(photo)[: size[1]], PLANES / baseline
    costs = np.zeros((len(nearness), *own.shape), np.float32)
    for other in others:
        image, relative = grey(other), np.linalg.inv(graph.camera(other)) @ pose
        planes = relative[:3, :3] + nearness[:, None, None] * np.outer(relative[:3, 3], [0, 0, 1])
        for cost, warp in zip(costs, intrinsics @ planes @ np.linalg.inv(intrinsics), strict=True):
            seen = cv2.warpPerspective(
                image, warp, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=(1e3,)
            )
            cost += cv2.blur(np.fmin(np.abs(seen - own), 30), WINDOW)
    best = costs.argmin(0)
    inner = best.clip(1, len(nearness) - 2)
    before, least, after = np.take_along_axis(costs, inner + np.array([-1, 0, 1])[:, None, None], 0)
    rivals = np.where(np.abs(np.arange(len(nearness))[:, None, None] - best) > 3, costs, np.inf).min(0)
    # The window lends an edge's depth to the sky beside it, which is the brighter side.
    solid = own < cv2.blur(np.nan_to_num(own), WINDOW) + 2
    rows, columns = np.nonzero((best == inner) & (least < 0.8 * rivals - 1) & solid)
    plane = (inner + (before - after) / (2 * (before + after - 2 * least) + 1e-3))[rows, columns]
    rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(intrinsics).T
    return moved(pose, rays / np.interp(plane, np.arange(len(nearness)), nearness)[:, None]).astype(np.float32)
