"""Planners that look at nothing but the ego's own motion."""

from collections.abc import Sequence

import numpy as np

from pseudosim.planners.base import Observation, Planner
from pseudosim.scene.arrays import Floats
from pseudosim.scene.scene import FRAME_S, HORIZON


class ConstantVelocity(Planner):
    """Straight on at the present speed."""

    def plan(self, observations: Sequence[Observation]) -> Floats:
        plans = np.zeros((len(observations), HORIZON, 3))
        plans[..., 0] = np.outer([observation.ego.speed for observation in observations], np.arange(1, HORIZON + 1))
        return plans * FRAME_S


class StandStill(Planner):
    """Asks to stay where it is, so the tracker brakes to a stop. Any planner worth testing should beat it."""

    sees = ()

    def plan(self, observations: Sequence[Observation]) -> Floats:
        return np.zeros((len(observations), HORIZON, 3))
