"""Examples in which the ego is not where the expert was, with targets that lead back, and examples with gaps."""

import math

import numpy as np

from pseudosim.compiled import kernel
from pseudosim.geometry.boxes import Box, load, seen_from, store
from pseudosim.planners.learned.atlas import Singles
from pseudosim.planners.learned.examples import Examples
from pseudosim.planners.learned.recipes import Recipe
from pseudosim.planners.learned.situations import ACCELERATION, COMMAND, HISTORY, SPEED
from pseudosim.scene.arrays import Floats
from pseudosim.scene.scene import FRAME_S, NOW

_PERTURBED = 0.6  # the share of examples
_RADIANS_PER_M = 0.15  # how far the ego may be turned, for each metre that it may be shifted
_CATCHING_UP_S = 1.5


def augment(examples: Examples, recipe: Recipe, rng: np.random.Generator) -> None:
    """In place."""
    situations, count = examples.situations, len(examples.futures)
    if recipe.shift_m or recipe.speed_noise:
        draws = rng.uniform(-1, 1, (3, count)) * (rng.random(count) < _PERTURBED)
        speed = situations.ego[:, SPEED]
        faster = np.maximum(draws[2] * recipe.speed_noise * (speed + 2), -speed)
        perturb(examples, draws[0] * recipe.shift_m, draws[1] * recipe.shift_m * _RADIANS_PER_M, faster)
    if recipe.history_dropout:
        situations.ego[rng.random(count) < recipe.history_dropout, ACCELERATION:COMMAND] = 0
    if recipe.object_dropout:
        situations.objects[rng.random(situations.objects.shape[:2]) < recipe.object_dropout] = 0


def perturb(examples: Examples, left_m: Floats, turned: Floats, faster: Floats) -> None:
    """The ego's past moves with it, so only the world shows that it is out of place."""
    ego, *world = examples.situations
    for boxes in world:
        _reframe(boxes, left_m, turned)
    recover(examples.futures, ego[:, SPEED].astype(float), left_m, turned, faster)
    ego[:, SPEED] += faster
    ego[:, HISTORY:COMMAND:3] -= np.outer(faster, FRAME_S * np.arange(NOW, 0, -1))


@kernel
def _reframe(boxes: Singles, left_m: Floats, turned: Floats) -> None:
    for index in range(len(boxes)):
        frame = Box(0.0, left_m[index], math.cos(turned[index]), math.sin(turned[index]), 0.0, 0.0)
        for row in boxes[index]:
            if row[4] > 0:
                store(row, 0, seen_from(frame, load(row, 0)))


@kernel
def recover(futures: Singles, speed: Floats, left_m: Floats, turned: Floats, faster: Floats) -> None:
    """The offset fades with distance, since a car cannot move sideways, and the extra speed fades with time."""
    for index in range(len(futures)):
        frame = Box(0.0, left_m[index], math.cos(turned[index]), math.sin(turned[index]), 0.0, 0.0)
        length = 8.0 + 1.5 * speed[index]
        slope = length * math.tan(turned[index])
        x, y, expert_m, own_m = 0.0, 0.0, 0.0, 0.0
        for step in range(futures.shape[1]):
            pose, seconds = futures[index, step], (step + 1) * FRAME_S
            expert_m += math.hypot(pose[0] - x, pose[1] - y)
            x, y, cos, sin = pose[0], pose[1], math.cos(pose[2]), math.sin(pose[2])
            own_m = max(own_m, expert_m + faster[index] * seconds * math.exp(-seconds / _CATCHING_UP_S))
            ahead, u = own_m - expert_m, min(own_m / length, 1.0)
            left = (1 - u) ** 2 * (left_m[index] * (1 + 2 * u) + slope * u)  # a cubic Hermite curve
            drift = (1 - u) * (slope * (1 - 3 * u) - 6 * u * left_m[index]) / length
            point = Box(x + ahead * cos - left * sin, y + ahead * sin + left * cos, 1.0, 0.0, 0.0, 0.0)
            local = seen_from(frame, point)
            pose[0], pose[1], pose[2] = local.x, local.y, pose[2] + math.atan(drift) - turned[index]
