"""One pedestrian's step."""

import math

from pseudosim.compiled import kernel
from pseudosim.datasets.town.right_of_way import GREEN
from pseudosim.datasets.town.state import STEP_S, Record, World, locate, stopping_distance
from pseudosim.scene.arrays import Ints


@kernel
def walk(world: World, me: Record, lights: Ints) -> None:
    path = world.paths[me.path]
    pace = me.pace if me.along < path.length - 1 else 0.0
    if me.crossing:
        me.crossing = me.along < me.far_kerb
        if _is_blocked(world, me):
            pace = 0.0
    elif me.kerb - 0.5 < me.along < me.kerb + 1:
        me.crossing = (path.signal < 0 or lights[path.signal] == GREEN) and _is_safe(world, me)
        if not me.crossing:
            pace = 0.0
    me.speed += min(max(pace - me.speed, -0.4), 0.15)
    me.along += me.speed * STEP_S
    me.x, me.y, cos, sin, _, _ = locate(world.points, path, me.along)
    me.heading += math.atan2(sin * me.cos - cos * me.sin, cos * me.cos + sin * me.sin)
    me.cos, me.sin = math.cos(me.heading), math.sin(me.heading)


@kernel
def _is_safe(world: World, me: Record) -> bool:
    """Whether everyone who drives towards the near half of the crossing could stop, braking at `boldness`."""
    x, y, _, _, _, _ = locate(world.points, world.paths[me.path], me.kerb + 4)
    for driver in world.drivers:
        dx, dy = x - driver.x, y - driver.y
        needed = driver.front + 3 + 0.7 * driver.speed + stopping_distance(driver.speed, me.boldness)
        if driver.speed > 0.5 and dx * driver.cos + dy * driver.sin > 0 and dx * dx + dy * dy < needed**2:
            return False
    return True


@kernel
def _is_blocked(world: World, me: Record) -> bool:
    for driver in world.drivers:
        dx, dy = me.x + 0.9 * me.cos - driver.x, me.y + 0.9 * me.sin - driver.y
        along, left = dx * driver.cos + dy * driver.sin, dy * driver.cos - dx * driver.sin
        rear = driver.front - driver.length
        if rear - 0.4 < along < driver.front + 0.8 * driver.speed and abs(left) < driver.width / 2 + 0.4:
            return True
    return False
