"""Planners that look at nothing but the ego's own motion."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pseudosim.planners.base import Observation, Planner
from pseudosim.scene.arrays import Floats
from pseudosim.scene.scene import FRAME_S, HORIZON
from pseudosim.scene.vehicle import PACIFICA

_STEP_S = 0.25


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


@dataclass
class ConstantKinematics(Planner):
    """nuPlan's SimplePlanner: a fixed acceleration and steering angle. Braking does not end at zero: it reverses."""

    acceleration: float = 0.0
    max_speed: float = 5.0
    steering_angle: float = 0.0

    def plan(self, observations: Sequence[Observation]) -> Floats:
        knots = self._rollout(observations, 16)
        steps = np.arange(1, 41) * 0.1 / _STEP_S
        before, share = np.minimum(steps.astype(int), 15), (steps - np.minimum(steps.astype(int), 15))[:, None]
        return knots[:, before] * (1 - share) + knots[:, before + 1] * share

    def plan_far(self, observations: Sequence[Observation]) -> Floats:
        return self._rollout(observations, 32)[:, 2::2]

    def _rollout(self, observations: Sequence[Observation], steps: int) -> Floats:
        speed = np.array([observation.ego.velocity[-1, 0] for observation in observations])
        acceleration, travel = np.full(len(speed), float(self.acceleration)), np.zeros((len(speed), steps + 1))
        for step in range(1, steps + 1):
            acceleration = np.where(np.abs(speed) > self.max_speed, self.max_speed - np.abs(speed), acceleration)
            travel[:, step], speed = _STEP_S * speed, speed + _STEP_S * acceleration
        turns = travel * np.tan(self.steering_angle) / PACIFICA.wheelbase
        leaving = np.cumsum(turns, axis=1) - turns
        return np.cumsum(np.dstack([travel * np.cos(leaving), travel * np.sin(leaving), turns]), axis=1)
