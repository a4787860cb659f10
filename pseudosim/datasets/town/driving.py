"""One driver's step: look along the intended line, choose an acceleration, and steer a bicycle model after it."""

import math

from pseudosim.compiled import inline, kernel
from pseudosim.datasets.town.right_of_way import (
    CLOSURE_MARGIN,
    ask_to_enter,
    consider_lane_change,
    past_line,
    room_in_junction,
)
from pseudosim.datasets.town.state import STEP_S, Record, World, choose_turn, draw, locate, stopping_distance
from pseudosim.scene.arrays import Floats, Ints

SIGHT_STEP = 3.0
SIGHT_POINTS = 22
COMFORTABLE_BRAKING = 1.8
HARDEST_BRAKING = 7.0
TRAIL_S = 2.8
STARTLE_S = 40.0  # mean time between a driver's sudden stops


@kernel
def drive(world: World, index: int, time: float, lights: Ints, line: Floats) -> None:
    """`line` is scratch space of shape (SIGHT_POINTS, 4)."""
    me = world.drivers[index]
    if me.lane != me.turn:
        ask_to_enter(world, me, lights, 2 + round(time / STEP_S) * len(world.drivers) + index)
    points = min(SIGHT_POINTS, 6 + int((stopping_distance(me.speed, 2.0) + me.speed) / SIGHT_STEP))
    wanted = _look_ahead(world, me, line, points)
    free = max(me.vigour * (1 - (me.speed / wanted) ** 4), -2.5)
    following = _for_vehicles(world, index, line, points)
    acceleration = min(free, following, _for_pedestrians(world, me, line, points))
    room = room_in_junction(world, me) if me.cleared else -past_line(world, me)
    acceleration = min(acceleration, _stop_within(me, room - 1.2))
    closure = world.paths[me.lane].closed_from - me.along
    if closure > 0:
        acceleration = min(acceleration, _stop_within(me, closure - me.front - CLOSURE_MARGIN))
    if index > 0 and me.speed > 5 and me.lane != me.turn and draw(me) < STEP_S / STARTLE_S:
        me.brake, me.brake_until = 3 + 2.5 * draw(me), time + 1 + 1.5 * draw(me)
    if time < me.brake_until:
        acceleration = min(acceleration, -me.brake)
    _move(world, me, max(acceleration, -HARDEST_BRAKING))
    consider_lane_change(world, me, following < 0.3 and me.speed < 0.8 * wanted)


@kernel
def _intended(world: World, me: Record, distance: float) -> tuple[float, float, float, float, float]:
    """Position, direction and highest speed where the driver means to be after this distance."""
    lane, along = me.lane, me.along + distance
    if lane != me.turn and along > world.paths[lane].length:
        lane, along = me.turn, along - world.paths[lane].length
    if lane == me.turn and along > world.paths[lane].length:
        lane, along = world.choices[lane, 0], along - world.paths[lane].length
    x, y, cos, sin, top_speed, nudge = locate(world.points, world.paths[lane], along)
    left = nudge + me.bias
    if me.old_lane >= 0:
        done = min((me.travelled + distance - me.change_start) / me.change_length, 1.0)
        left += me.change_offset * (1 - done * done * (3 - 2 * done))
    return (
        x - left * sin,
        y + left * cos,
        cos,
        sin,
        min(top_speed * me.daring, world.paths[lane].speed_limit * me.haste),
    )


@kernel
def _look_ahead(world: World, me: Record, line: Floats, points: int) -> float:
    """Fills `line`, and returns the speed from which every bend and limit on it is reached by gentle braking."""
    squared = 25.0 * me.haste**2 if me.cyclist else math.inf
    for point in range(points):
        distance = point * SIGHT_STEP
        line[point, 0], line[point, 1], line[point, 2], line[point, 3], top_speed = _intended(world, me, distance)
        squared = min(squared, top_speed**2 + 2.6 * max(distance - me.speed, 0.0))
    return math.sqrt(squared)


@kernel
def _on_line(line: Floats, points: int, x: float, y: float) -> tuple[float, float, int]:
    """Distance along the line, distance to its left, and its nearest point."""
    nearest, least = 0, math.inf
    for point in range(points):
        squared = (x - line[point, 0]) ** 2 + (y - line[point, 1]) ** 2
        if squared < least:
            nearest, least = point, squared
    dx, dy, cos, sin = x - line[nearest, 0], y - line[nearest, 1], line[nearest, 2], line[nearest, 3]
    return nearest * SIGHT_STEP + dx * cos + dy * sin, dy * cos - dx * sin, nearest


@inline
def _follow(me: Record, gap: float, leader_speed: float) -> float:
    """The interaction term of IDM+ (Schakel et al., 2010)."""
    closing = me.speed * (me.speed - leader_speed) / (2 * math.sqrt(me.vigour * COMFORTABLE_BRAKING))
    wanted = 3.0 + max(me.speed * me.headway + closing, 0.0)
    return me.vigour * (1 - (wanted / max(gap, 0.1)) ** 2)


@inline
def _stop_within(me: Record, distance: float) -> float:
    """People roll on until a stop takes a comfortable deceleration, and then hold that."""
    if distance < 0.3:
        return -max(1.0, 2 * me.speed)
    needed = stopping_distance(me.speed, distance)
    return max(-needed, min(me.vigour, distance / 2) * (1 - needed / 0.7)) if needed < 1.4 else -needed


@kernel
def _for_vehicles(world: World, index: int, line: Floats, points: int) -> float:
    me = world.drivers[index]
    reach = (points * SIGHT_STEP) ** 2
    acceleration = math.inf
    for other_index in range(len(world.drivers)):
        other = world.drivers[other_index]
        dx, dy = other.x - me.x, other.y - me.y
        if dx * dx + dy * dy > reach or dx * me.cos + dy * me.sin < 0 or other_index == index:
            continue
        middle = other.front - other.length / 2
        along, left, point = _on_line(line, points, other.x + middle * other.cos, other.y + middle * other.sin)
        aligned = other.cos * line[point, 2] + other.sin * line[point, 3]
        across = abs(other.sin * line[point, 2] - other.cos * line[point, 3])
        gap = along - me.front - (abs(aligned) * other.length + across * other.width) / 2
        clearance = abs(left) - (me.width + across * other.length + abs(aligned) * other.width) / 2
        # Oncoming traffic is left to the junction's rules; otherwise two drivers could wait for each other.
        in_the_way = clearance < (1.0 if other.old_lane == me.lane else 0.3) and aligned > -0.3 and gap > -0.5
        if other.lane == me.lane or in_the_way:
            acceleration = min(acceleration, _follow(me, gap, max(other.speed * aligned, 0.0)))
            if index == 0:  # like a fleet driver, the expert also hangs back from where its leader was just now
                acceleration = min(acceleration, max(_follow(me, gap - other.trail - 1.5, other.trail / TRAIL_S), -1.1))
    return acceleration


@kernel
def _for_pedestrians(world: World, me: Record, line: Floats, points: int) -> float:
    reach = (points * SIGHT_STEP) ** 2
    acceleration = math.inf
    for walker in world.walkers:
        if not walker.crossing or (walker.x - me.x) ** 2 + (walker.y - me.y) ** 2 > reach:
            continue
        waiting = walker.speed < 0.05  # for a vehicle to get out of the way, perhaps this one
        for seconds in range(1 if waiting else 6):
            stride = min(seconds * walker.pace, walker.far_kerb - walker.along)
            along, left, _ = _on_line(line, points, walker.x + stride * walker.cos, walker.y + stride * walker.sin)
            gap = along - me.front
            # A driver who could not stop for someone still far from the lane passes in front of them.
            can_stop = gap > (stopping_distance(me.speed, 3.5) + 0.5 if seconds > 1 else -0.5)
            if abs(left) < me.width / 2 + (0.2 if waiting else 0.8) and can_stop:
                acceleration = min(acceleration, _stop_within(me, gap - min(2.5, gap / 2 + 0.5 / (me.speed + 0.1))))
    return acceleration


@kernel
def _move(world: World, me: Record, acceleration: float) -> None:
    jerk = 2.0 if acceleration > -2.5 else 9.0
    acceleration = max(acceleration, -0.2 - 2.5 * me.speed)  # eases off as it comes to rest
    me.acceleration += min(max(0.4 * (acceleration - me.acceleration), -jerk * STEP_S), 3.0 * STEP_S)
    speed = max(me.speed + me.acceleration * STEP_S, 0.0)
    distance = (me.speed + speed) / 2 * STEP_S
    me.acceleration, me.speed = (speed - me.speed) / STEP_S, speed

    lookahead = 3.0 + 0.45 * speed
    x, y, cos, sin, _ = _intended(world, me, lookahead)
    phase = me.sway_phase + me.travelled / 11
    sway = me.sway * (math.sin(phase) + 0.5 * math.sin(2.3 * phase))
    dx, dy = x - sway * sin - me.x, y + sway * cos - me.y
    pursuit = 2 * (dy * me.cos - dx * me.sin) / (dx * dx + dy * dy)
    me.curvature += 0.6 * (min(max(pursuit, -0.22), 0.22) - me.curvature)
    swing = me.curvature * distance
    me.x += distance * (me.cos - swing / 2 * me.sin)
    me.y += distance * (me.sin + swing / 2 * me.cos)
    me.heading += swing
    me.cos, me.sin = math.cos(me.heading), math.sin(me.heading)
    me.travelled += distance
    me.trail += distance - me.trail * STEP_S / TRAIL_S
    if me.travelled > me.change_start + me.change_length:
        me.old_lane = -1

    lane = world.paths[me.lane]
    x, y, cos, sin, _, _ = locate(world.points, lane, me.along + distance)
    me.along += distance + (me.x - x) * cos + (me.y - y) * sin
    if me.along > lane.length:
        me.along -= lane.length
        if me.lane == me.turn:
            me.lane = world.choices[me.lane, 0]
            choose_turn(world, me)
        else:
            me.lane, me.cleared = me.turn, max(me.cleared, 1)
