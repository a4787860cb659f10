"""How well a scene's map fits its drive."""

import numpy as np

from pseudosim.scene.poses import wrap
from pseudosim.scene.scene import Scene

REACH_M = 20.0


def lane_offset(scene: Scene) -> float:
    """The human's median distance from the nearest centre line that runs its way, up to `REACH_M`."""
    lanes, poses = scene.road.lanes, scene.ego[:, :3]
    low, high = poses[:, :2].min(axis=0), poses[:, :2].max(axis=0)
    x, y = (low + high) / 2
    lines = lanes.baselines.take(lanes.within(x, y, (high - low).max() / 2 + REACH_M))
    is_last = np.zeros(len(lines.values), bool)
    is_last[lines.offsets[1:] - 1] = True
    first = np.flatnonzero(~is_last)
    starts, steps = lines.values[first], lines.values[first + 1] - lines.values[first]
    offsets = poses[:, None, :2] - starts
    along = np.clip((offsets * steps).sum(axis=-1) / np.maximum((steps**2).sum(axis=-1), 1e-12), 0, 1)
    distances = np.linalg.norm(offsets - along[..., None] * steps, axis=-1)
    same_way = np.abs(wrap(np.arctan2(steps[:, 1], steps[:, 0]) - poses[:, 2:])) < np.pi / 4
    return float(np.median(distances.min(axis=1, initial=REACH_M, where=same_way)))
