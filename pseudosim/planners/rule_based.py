"""Planners that read the map and the objects, and keep state through a closed-loop drive."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from pseudosim.planners.base import Observation, Planner
from pseudosim.scene.arrays import Floats
from pseudosim.scene.lights import Lights
from pseudosim.scene.poses import to_local
from pseudosim.scene.scene import FRAME_S, HORIZON, NOW
from pseudosim.scene.tracks import Tracks
from pseudosim.simulation.forecast import Present
from pseudosim.simulation.idm import Idm
from pseudosim.simulation.setting import Setting


class Moment(NamedTuple):
    state: Floats
    present: Present
    lights: Lights
    frame: int  # of `lights`

    @classmethod
    def now(cls, setting: Setting, tracks: Tracks, lights: Lights) -> Self:
        return cls(setting.state, Present.of(tracks, NOW), lights, NOW)


class Trajectory(NamedTuple):
    interval_s: float
    poses: Floats  # (P, 3) in the world, from the present on. The first need not be where the ego is


class Driver(Protocol):
    def __call__(self, moment: Moment, far: bool = False) -> Trajectory:
        """At least 4 s, or with `far` 8 s."""


class RuleBased(Planner):
    sees = ("ego", "world")

    @abstractmethod
    def driver(self, setting: Setting, replans: bool) -> Driver:
        """For one drive that begins in this setting. `replans` says that it will be asked more than once."""

    def plan(self, observations: Sequence[Observation]) -> Floats:
        return np.array([self._plan(observation, far=False)[:HORIZON] for observation in observations])

    def plan_far(self, observations: Sequence[Observation]) -> Floats:
        return np.array([self._plan(observation, far=True) for observation in observations])

    def _plan(self, observation: Observation, far: bool) -> Floats:
        world, ego = observation.world, observation.ego
        state = np.concatenate([world.pose, ego.velocity[-1], ego.acceleration[-1]])
        setting = Setting.of(world.road, world.vehicle, state, world.route)
        interval_s, poses = self.driver(setting, replans=False)(Moment.now(setting, world.tracks, world.lights), far)
        stride = round(FRAME_S / interval_s)
        return to_local(poses[stride::stride], world.pose)


def idm_of(planner: Any, exponent: int) -> Idm:
    """From a planner's attributes of the same names, as floats, so that kernels compile once."""
    gap, headway, acceleration, braking = (float(getattr(planner, name)) for name in Idm._fields[:4])
    return Idm(gap, headway, acceleration, braking, exponent)
