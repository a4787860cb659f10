"""PDM-Closed's view of the future: the nearest objects keep their speed and heading."""

from typing import NamedTuple, Self

import numpy as np

from pseudosim.geometry.boxes import Box
from pseudosim.scene.arrays import Bools, Floats, Ints
from pseudosim.scene.tracks import Kind, Tracks
from pseudosim.simulation.objects import Objects, boxes_of, make_objects, touching
from pseudosim.simulation.state import DT

_MOST = np.array([50, 25, 10, 50])  # vehicles, pedestrians, bicycles, and all static kinds together


class Present(NamedTuple):
    """The objects of one frame."""

    tracks: Ints  # which they are
    boxes: Floats  # (N, BOX)
    kind: Ints
    velocity: Floats  # (N, 2), zero for static kinds

    @classmethod
    def of(cls, tracks: Tracks, frame: int) -> Self:
        seen = np.flatnonzero(tracks.valid[:, frame])
        kind, boxes = tracks.kind[seen, frame], boxes_of(tracks.pose[seen, frame], tracks.size[seen, frame])
        return cls(seen, boxes, kind, tracks.velocity[seen, frame] * (kind <= Kind.BICYCLE)[:, None])

    def where(self, chosen: Bools) -> Self:
        return self._replace(**{name: values[chosen] for name, values in self._asdict().items()})

    def touching(self, ego: Box) -> Bools:
        return touching(self.boxes, ego)

    def distances(self, ego: Box) -> Floats:
        return np.hypot(self.boxes[:, 0] - ego.x, self.boxes[:, 1] - ego.y)


def forecast(present: Present, ego: Box, steps: int, radius_m: float) -> tuple[Objects, Floats]:
    """The objects, less those that already touch the ego, and their speeds. They move on every other step."""
    distances, group = present.distances(ego), np.minimum(present.kind, Kind.TRAFFIC_CONE)
    order = np.lexsort((distances, group))
    rank = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    kept = order[(rank < _MOST[group[order]]) & (distances[order] <= radius_m) & ~present.touching(ego)[order]]
    now, velocity = present.boxes[kept], present.velocity[kept]
    speed = np.hypot(*velocity.T)
    signed = np.where((velocity * now[:, 2:4]).sum(axis=1) > 0, speed, -speed)
    boxes = np.repeat(now[:, None], steps, axis=1)
    boxes[..., :2] += (signed[:, None] * now[:, 2:4])[:, None] * (np.arange(steps) // 2 * 2 * DT)[:, None]
    return make_objects(boxes, np.ones(boxes.shape[:2], bool), present.kind[kept], speed, ego), speed
