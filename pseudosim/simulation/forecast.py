"""PDM-Closed's view of the future: the nearest objects keep their speed and heading."""

from typing import NamedTuple

import numpy as np

from pseudosim.geometry.boxes import Box
from pseudosim.scene.arrays import Floats
from pseudosim.scene.tracks import Kind, Tracks
from pseudosim.simulation.objects import Objects, make_objects, touching_at_start
from pseudosim.simulation.state import DT

RADIUS_M = 100.0
_MOST = np.array([50, 25, 10, 50])  # vehicles, pedestrians, bicycles, and all static kinds together


class Present(NamedTuple):
    """The objects of one frame."""

    boxes: Floats  # (N, BOX)
    kind: np.ndarray
    velocity: Floats  # (N, 2), zero for static kinds

    @classmethod
    def of(cls, tracks: Tracks, frame: int) -> "Present":
        seen = tracks.valid[:, frame]
        pose, kind = tracks.pose[seen, frame], tracks.kind[seen, frame]
        boxes = np.column_stack([pose[:, :2], np.cos(pose[:, 2]), np.sin(pose[:, 2]), tracks.size[seen, frame, :2] / 2])
        return cls(boxes, kind, tracks.velocity[seen, frame] * (kind <= Kind.BICYCLE)[:, None])

    def distances(self, ego: Box) -> Floats:
        return np.hypot(self.boxes[:, 0] - ego.x, self.boxes[:, 1] - ego.y)


def forecast(present: Present, ego: Box, steps: int) -> tuple[Objects, Floats]:
    """The objects, less those that already touch the ego, and their speeds. They move on every other step."""
    distances, group = present.distances(ego), np.minimum(present.kind, Kind.TRAFFIC_CONE)
    order = np.lexsort((distances, group))
    rank = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    touching = touching_at_start(present.boxes[:, None].copy(), ego)
    kept = order[(rank < _MOST[group[order]]) & (distances[order] <= RADIUS_M) & ~touching[order]]
    now, velocity = present.boxes[kept], present.velocity[kept]
    speed = np.hypot(*velocity.T)
    signed = np.where((velocity * now[:, 2:4]).sum(axis=1) > 0, speed, -speed)
    boxes = np.repeat(now[:, None], steps, axis=1)
    boxes[..., :2] += (signed[:, None] * now[:, 2:4])[:, None] * (np.arange(steps) // 2 * 2 * DT)[:, None]
    return make_objects(boxes, np.ones(boxes.shape[:2], bool), present.kind[kept], speed, ego), speed
