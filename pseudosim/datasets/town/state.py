"""The tables that the traffic kernels read and write."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pseudosim.compiled import inline, kernel
from pseudosim.scene.arrays import Floats, Ints

STEP_S = 0.1
Record: TypeAlias = Any  # one row of a table, whose fields numba shows as attributes


def _table(integers: str, reals: str) -> np.dtype:
    return np.dtype([(name, "i8") for name in integers.split()] + [(name, "f8") for name in reals.split()], align=True)


# A lane, a connector or a pedestrian's walk. Its points are evenly spaced. Indices are -1 where there is none.
PATH = _table(
    "first_point points connector left right signal priority must_stop",
    "length speed_limit closed_from closed_to",
)
# `top_speed` is what the bend allows, and `nudge` is how far to the left drivers keep to pass what sticks out.
POINT = _table("", "x y cos sin top_speed nudge")
# x, y and `along` are of the rear axle. `turn` is the connector ahead or underneath, and `cleared`, unless 0, the right
# to take it, numbered in order of asking. `trail` is about how far it came in the last TRAIL_S.
# During a lane change `old_lane` is set, and `change_offset` fades over `change_length` metres.
DRIVER = _table(
    "lane turn old_lane cleared waited cyclist random",
    "x y heading cos sin speed acceleration curvature along travelled length width front "
    "trail haste daring headway vigour courtesy bias sway sway_phase "
    "change_offset change_length change_start brake_until brake",
)
# The walk crosses the road between `kerb` and `far_kerb`.
WALKER = _table("path crossing", "x y heading cos sin speed pace along kerb far_kerb boldness")


class World(NamedTuple):
    paths: np.ndarray  # PATH
    points: np.ndarray  # POINT
    choices: Ints  # (L, K) successors
    odds: Floats  # (L, K) their cumulative probabilities
    conflicts: Floats  # see `conflict_zones`
    drivers: np.ndarray  # DRIVER; the expert is the first
    walkers: np.ndarray  # WALKER


@kernel
def locate(points: np.ndarray, path: Record, along: float) -> tuple[float, float, float, float, float, float]:
    """The fields of POINT at this distance. Beyond its ends a path runs straight on."""
    place = along / path.length * (path.points - 1)
    index = min(max(int(place), 0), path.points - 2)
    before, after = points[path.first_point + index], points[path.first_point + index + 1]
    share = place - index
    held = min(max(share, 0.0), 1.0)
    return (
        before.x + share * (after.x - before.x),
        before.y + share * (after.y - before.y),
        before.cos + held * (after.cos - before.cos),
        before.sin + held * (after.sin - before.sin),
        before.top_speed,
        before.nudge + held * (after.nudge - before.nudge),
    )


@inline
def draw(driver: Record) -> float:
    """The driver's next uniform number, from Lehmer's generator."""
    driver.random = driver.random * 48271 % 2147483647
    return driver.random / 2147483647


@inline
def stopping_distance(speed: float, deceleration: float) -> float:
    return speed * speed / (2 * deceleration)


@inline
def time_to_cover(distance: float, speed: float, acceleration: float) -> float:
    return (math.sqrt(speed * speed + 2 * acceleration * max(distance, 0.0)) - speed) / acceleration


@kernel
def choose_turn(world: World, driver: Record) -> None:
    luck, option = draw(driver), 0
    while luck > world.odds[driver.lane, option]:
        option += 1
    driver.turn = world.choices[driver.lane, option]
    driver.cleared = driver.waited = 0
