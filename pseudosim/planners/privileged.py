"""Shared by the planners that read the map."""

import numpy as np

from pseudosim.planners.base import Observation
from pseudosim.simulation.setting import Setting


def setting_of(observation: Observation) -> Setting:
    world, ego = observation.world, observation.ego
    state = np.concatenate([world.pose, ego.velocity[-1], ego.acceleration[-1]])
    return Setting.of(world.road, world.vehicle, state, world.route)
