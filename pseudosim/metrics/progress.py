"""EP: progress along the centerline, as a share of what a safe reference makes."""

import math

import numpy as np

from pseudosim.compiled import builder
from pseudosim.geometry.paths import project
from pseudosim.scene.arrays import Floats
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.state import box_of

NEGLIGIBLE_M = 5.0


@builder
def progress_metres(rollouts: Floats, vehicle: Vehicle, centerline: Floats) -> Floats:
    """The rollouts share their first state."""
    metres, start = np.empty(len(rollouts)), 0.0
    for rollout in range(len(rollouts)):
        if rollout == 0:
            first = box_of(rollouts[0, 0], vehicle)
            start = project(centerline, first.x, first.y, math.inf)[0]
        last = box_of(rollouts[rollout, -1], vehicle)
        metres[rollout] = max(project(centerline, last.x, last.y, math.inf)[0] - start, 0.0)
    return metres


def ego_progress(metres: Floats, multiplier: Floats, best_other: Floats | float, masked: bool) -> Floats:
    """`best_other` is the most progress × multiplier among the rollouts that this one is measured against.

    With `masked`, as in version 1, a rollout's own multiplier also scales its progress.
    """
    best = np.maximum(metres * multiplier, best_other)
    share = (metres * multiplier if masked else metres) / np.maximum(best, NEGLIGIBLE_M)
    return np.where(best > NEGLIGIBLE_M, np.minimum(share, 1.0), 1.0 * (multiplier > 0) if masked else 1.0)
