"""From a plan to the 41 world poses that the tracker follows."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pseudosim.compiled import builder
from pseudosim.geometry.boxes import wrapped
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.simulation.state import DT, STEPS


class Sampling(NamedTuple):
    """Where each step falls among a plan's knots. Knot 0 is the present."""

    knot: Ints
    share: Floats


def official_times(time_us: int, seconds: np.ndarray) -> Ints:
    """Microseconds after `time_us`, by way of float seconds as in NAVSIM: some come out 1 µs short."""
    return ((seconds + time_us * 1e-6) * 1e6).astype(np.int64) - time_us


def sampling_at(time_us: int, knots_us: Ints) -> Sampling:
    steps_us = np.clip(official_times(time_us, np.arange(STEPS) * DT), 0, knots_us[-1])
    knot = np.minimum(np.searchsorted(knots_us, steps_us, "right") - 1, len(knots_us) - 2)
    return Sampling(knot, (steps_us - knots_us[knot]) / np.diff(knots_us)[knot])


@lru_cache(maxsize=64)
def _plan_sampling(time_us: int, poses: int, interval_s: float) -> Sampling:
    knots_us = official_times(time_us, np.arange(poses + 1) * interval_s)
    knots_us[0] = 0
    return sampling_at(time_us, knots_us)


def references_of(plans: np.ndarray, interval_s: float, pose: Floats, time_us: int) -> Floats:
    """(N, 41, 3) world poses from (N, P, 3) plans made at this pose and time."""
    knots = _knots_of(np.array(plans, np.float64, order="C"), np.array(pose[:3]))
    return resample(knots, _plan_sampling(time_us, plans.shape[1], interval_s))


@builder
def _knots_of(plans: Floats, origin: Floats) -> Floats:
    """(N, P, 3) in the frame of the pose `origin` to (N, P + 1, 3) in the world, beginning with that pose."""
    knots = np.empty((len(plans), plans.shape[1] + 1, 3))
    cos, sin = math.cos(origin[2]), math.sin(origin[2])
    for plan in range(len(plans)):
        knots[plan, 0, 0], knots[plan, 0, 1], knots[plan, 0, 2] = origin[0], origin[1], origin[2]
        heading = 0.0
        for pose in range(plans.shape[1]):
            x, y, knot = plans[plan, pose, 0], plans[plan, pose, 1], knots[plan, pose + 1]
            knot[0], knot[1] = cos * x - sin * y + origin[0], sin * x + cos * y + origin[1]
            heading += wrapped(
                plans[plan, pose, 2] - heading
            )  # here, so that a half turn cannot depend on the map's axes
            knot[2] = origin[2] + heading
    return knots


@builder
def resample(knots: Floats, sampling: Sampling) -> Floats:
    """(N, 41, 3), linear between knots whose headings are unwrapped."""
    poses = np.empty((len(knots), STEPS, 3))
    for plan in range(len(knots)):
        for step in range(STEPS):
            before, after = knots[plan, sampling.knot[step]], knots[plan, sampling.knot[step] + 1]
            share = sampling.share[step]
            poses[plan, step, 0] = before[0] + share * (after[0] - before[0])
            poses[plan, step, 1] = before[1] + share * (after[1] - before[1])
            poses[plan, step, 2] = wrapped(before[2] + share * (after[2] - before[2]))
    return poses
