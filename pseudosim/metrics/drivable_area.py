"""DAC: all four corners stay on drivable ground."""

import numpy as np

from pseudosim.compiled import builder
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.ground import Ground, is_off_road
from pseudosim.simulation.state import box_of


@builder
def first_step_off_road(rollouts: Floats, vehicle: Vehicle, ground: Ground) -> Ints:
    """−1 where there is none."""
    steps = np.empty(len(rollouts), np.int64)
    for rollout in range(len(rollouts)):
        steps[rollout] = -1
        for step in range(rollouts.shape[1]):
            if is_off_road(ground, box_of(rollouts[rollout, step], vehicle)):
                steps[rollout] = step
                break
    return steps
