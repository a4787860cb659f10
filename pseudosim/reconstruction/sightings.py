"""Which Gaussians the drive saw, in what colour and from how close."""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy.spatial import KDTree

from pseudosim.reconstruction.footage import Footage, Photo
from pseudosim.reconstruction.gaussians import Gaussians, packed
from pseudosim.reconstruction.graph import FIRST_ACTOR, WORLD, SceneGraph
from pseudosim.reconstruction.lenses import in_view
from pseudosim.reconstruction.rasterisers.base import COLOUR, SHEEN, Rasteriser, Shot
from pseudosim.reconstruction.rigid import moved

MOST_FRAMES = 24


def in_camera(gaussians: Gaussians, shot: Shot) -> np.ndarray:
    """The means in camera axes; those of hidden nodes lie at the camera."""
    points, moving = moved(shot.to_camera[WORLD], gaussians.means), np.flatnonzero(gaussians.node >= FIRST_ACTOR)
    to_camera = (shot.to_camera * shot.shown[:, None, None])[gaussians.node[moving], :3]
    points[moving] = np.einsum("nij,nj->ni", to_camera[..., :3], gaussians.means[moving]) + to_camera[..., 3]
    return points


def _sightings(
    gaussians: Gaussians, footage: Footage, graph: SceneGraph, rasteriser: Rasteriser
) -> Iterator[tuple[Photo, np.ndarray, np.ndarray, np.ndarray]]:
    """Per photo: the Gaussians whose centres it shows, their pixels and their depths."""
    packs, _ = packed(gaussians, rasteriser.device)
    frames = np.flatnonzero(~footage.held_out)
    frames = frames[np.linspace(0, len(frames) - 1, MOST_FRAMES).round().astype(int)]
    for photo in footage.training:
        if photo.frame in frames:
            lens = footage.lenses[photo.camera]
            shot = graph.shot(photo, lens.pinhole)
            farthest = cv2.erode(rasteriser.draw(packs, shot).image[3].cpu().numpy(), np.ones((3, 3), np.uint8)).ravel()
            points = in_camera(gaussians, shot)
            rows, pixels = in_view(lens.pinhole, points)
            depths = points[rows, 2]
            clear = lens.usable.ravel()[pixels] & (1 / depths > 0.8 * farthest[pixels] - 0.003)
            yield photo, rows[clear], pixels[clear], depths[clear]


def coloured(gaussians: Gaussians, footage: Footage, graph: SceneGraph, rasteriser: Rasteriser) -> Gaussians:
    """The nearest sightings count most, and a Gaussian without any takes after its neighbour."""
    sums = np.zeros((len(gaussians.node), 4))
    for photo, rows, pixels, depths in _sightings(gaussians, footage, graph, rasteriser):
        colours = np.asarray(photo.picture).reshape(-1, 3)[pixels] / 255
        sums[rows] += np.column_stack([colours, np.ones(len(rows))]) / depths[:, None] ** 2
    values, seen = gaussians.values.copy(), sums[:, 3] > 0
    values[seen, COLOUR:SHEEN] = sums[seen, :3] / sums[seen, 3:]
    for node in np.unique(gaussians.node[seen]):
        known, unknown = (np.flatnonzero((gaussians.node == node) & which) for which in (seen, ~seen))
        neighbours = KDTree(gaussians.means[known]).query(gaussians.means[unknown], eps=0.5)[1]
        values[unknown, COLOUR:SHEEN] = values[known[neighbours], COLOUR:SHEEN]
    return Gaussians(values, gaussians.node)


def closest_sightings(gaussians: Gaussians, footage: Footage, graph: SceneGraph, rasteriser: Rasteriser) -> np.ndarray:
    """The least depth at which each Gaussian was seen: infinite if never."""
    closest = np.full(len(gaussians.node), np.inf, np.float32)
    for _, rows, _, depths in _sightings(gaussians, footage, graph, rasteriser):
        closest[rows] = np.minimum(closest[rows], depths)
    return closest
