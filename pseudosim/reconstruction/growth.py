"""Densification under a budget: faint Gaussians go, and those that the images pull apart hardest are split."""

import numpy as np
from scipy.spatial.transform import Rotation

from pseudosim.reconstruction.gaussians import Gaussians
from pseudosim.reconstruction.graph import GROUND
from pseudosim.reconstruction.rasterisers.base import LOG_SCALE, OPACITY, QUATERNION

FAINT = -3.5  # opacity logit
MOST_SPLIT = 0.15  # of all Gaussians, at a time
ROAD_FAVOUR = 1.5  # markings matter to a planner more than their pixels do to the loss
OFFSET, SHRINK = 0.6, 0.7  # of the longest axis: two halves this far out and this long look much like the whole


def regrown(gaussians: Gaussians, pull: np.ndarray, pixel_m: np.ndarray, count: int) -> tuple[Gaussians, np.ndarray]:
    """At most `count` Gaussians, or as many as survive, and the row that each descends from.

    `pull` is (N, 2) as in `Adam`; `pixel_m` is the size of a pixel at each Gaussian, below which none is split.
    """
    values, log_scales = gaussians.values, gaussians.values[:, LOG_SCALE:QUATERNION]
    alive = values[:, OPACITY] > FAINT
    need = pull[:, 0] / np.sqrt(pull[:, 1] + 1) * np.where(gaussians.node == GROUND, ROAD_FAVOUR, 1)
    need *= alive & (np.exp(log_scales.max(1)) > 0.7 * pixel_m)
    room = int(np.clip(count - alive.sum(), 0, min(MOST_SPLIT * alive.sum(), np.count_nonzero(need))))
    split = np.argsort(-need, kind="stable")[:room]
    alive[split] = False
    parents = np.concatenate([split, split, np.flatnonzero(alive)])
    children = gaussians.take(parents)
    if room:
        longest, rows = log_scales[split].argmax(1), np.arange(room)
        axes = Rotation.from_quat(np.roll(values[split, QUATERNION:OPACITY], -1, 1)).as_matrix()[rows, :, longest]
        offsets = axes * np.exp(log_scales[split, longest])[:, None] * OFFSET
        children.values[: 2 * room, :LOG_SCALE] += np.concatenate([offsets, -offsets])
        children.values[np.arange(2 * room), LOG_SCALE + np.tile(longest, 2)] += np.log(SHRINK)
        halves = children.values[: 2 * room, OPACITY]
        halves -= 0.4 * (children.node[: 2 * room] != GROUND)
    return children, parents
