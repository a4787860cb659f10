"""Points for what a LiDAR does not reach, such as tree crowns and upper floors, by plane-sweep stereo."""

import cv2
import numpy as np

from pseudosim.reconstruction.footage import Footage, Photo
from pseudosim.reconstruction.graph import SceneGraph
from pseudosim.reconstruction.lenses import matrix, shrunk
from pseudosim.reconstruction.rigid import moved
from pseudosim.threads import spread

WIDTH = 160
NEARNESS = np.linspace(0.04, 0.55, 40) ** 2  # inverse depths of the planes, from 625 m to 3.3 m
BASELINE_M = 1.5
WINDOW = (5, 5)
MOST_PHOTOS = 200


def stereo_points(footage: Footage, graph: SceneGraph) -> list[np.ndarray]:
    """World points above the horizon, one array per photo. Many are wrong; those that photos agree on are not."""
    trios = []
    for camera in range(len(footage.lenses)):
        spaced: list[Photo] = []
        for photo in footage.training:
            place = graph.ego[photo.frame, :3, 3]
            if photo.camera == camera and (
                not spaced or np.linalg.norm(place - graph.ego[spaced[-1].frame, :3, 3]) > BASELINE_M
            ):
                spaced.append(photo)
        trios += zip(spaced[1:], spaced, spaced[2:], strict=False)
    trios = trios[:: len(trios) // MOST_PHOTOS + 1]
    found = [np.empty((0, 3), np.float32)] * len(trios)

    def work(first: int, stop: int) -> None:
        found[first:stop] = [_sweep(footage, graph, *trio) for trio in trios[first:stop]]

    spread(work, len(trios), 8)
    return found


def _sweep(footage: Footage, graph: SceneGraph, photo: Photo, *others: Photo) -> np.ndarray:
    pinhole = shrunk(footage.lenses[photo.camera].pinhole, WIDTH)
    intrinsics, pose = matrix(pinhole), graph.camera(photo)
    size = pinhole.width, int(np.clip(pinhole.cy + 4, 8, pinhole.height))

    def grey(source: Photo) -> np.ndarray:
        image = cv2.cvtColor(np.asarray(source.picture), cv2.COLOR_RGB2GRAY).astype(np.float32)
        return cv2.resize(
            np.where(graph.still(source, footage), image, np.nan), pinhole[4:], interpolation=cv2.INTER_AREA
        )

    own = grey(photo)[: size[1]]
    costs = np.zeros((len(NEARNESS), *own.shape), np.float32)
    for other in others:
        image, relative = grey(other), np.linalg.inv(graph.camera(other)) @ pose
        planes = relative[:3, :3] + NEARNESS[:, None, None] * np.outer(relative[:3, 3], [0, 0, 1])
        for cost, warp in zip(costs, intrinsics @ planes @ np.linalg.inv(intrinsics), strict=True):
            seen = cv2.warpPerspective(
                image, warp, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=(1e3,)
            )
            cost += cv2.blur(np.fmin(np.abs(seen - own), 30), WINDOW)
    best = costs.argmin(0)
    inner = best.clip(1, len(NEARNESS) - 2)
    before, least, after = np.take_along_axis(costs, inner + np.array([-1, 0, 1])[:, None, None], 0)
    rivals = np.where(np.abs(np.arange(len(NEARNESS))[:, None, None] - best) > 3, costs, np.inf).min(0)
    # The window lends an edge's depth to the sky beside it, which is the brighter side.
    solid = own < cv2.blur(np.nan_to_num(own), WINDOW) + 2
    rows, columns = np.nonzero((best == inner) & (least < 0.8 * rivals - 1) & solid)
    plane = (inner + (before - after) / (2 * (before + after - 2 * least) + 1e-3))[rows, columns]
    rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(intrinsics).T
    return moved(pose, rays / np.interp(plane, np.arange(len(NEARNESS)), NEARNESS)[:, None]).astype(np.float32)
