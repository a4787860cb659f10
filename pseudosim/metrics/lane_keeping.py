"""LK: outside junctions, the ego is never more than 0.5 m off the centerline for 2 s on end."""

import math

import numpy as np

from pseudosim.compiled import builder
from pseudosim.geometry.paths import project
from pseudosim.geometry.regions import in_region
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.ground import Ground
from pseudosim.simulation.state import box_of

TOLERANCE_M = 0.5
RUN = 20  # steps


@builder
def first_step_adrift(rollouts: Floats, vehicle: Vehicle, ground: Ground, centerline: Floats) -> Ints:
    """The step that completes such a run, or −1."""
    found, steps = np.empty(len(rollouts), np.int64), np.empty(rollouts.shape[1], np.int64)
    for rollout in range(len(rollouts)):
        count = 0
        for step in range(rollouts.shape[1]):
            box = box_of(rollouts[rollout, step], vehicle)
            steps[count] = step
            count += not in_region(ground.polygons, ground.junctions, box.x, box.y)
        # Test a run from its end: one step near the line rules out every run through it.
        found[rollout], start, verified = -1, 0, 0
        while start + RUN <= count and found[rollout] < 0:
            probe = end = start + RUN - 1
            while probe >= verified:
                box = box_of(rollouts[rollout, steps[probe]], vehicle)
                if project(centerline, box.x, box.y, TOLERANCE_M)[1] < math.inf:
                    break
                probe -= 1
            if probe < verified:
                found[rollout] = steps[end]
            start, verified = probe + 1, end + 1
    return found
