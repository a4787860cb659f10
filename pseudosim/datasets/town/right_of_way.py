"""Who may enter a junction, and who may change lanes."""

import math

from pseudosim.compiled import inline, kernel
from pseudosim.datasets.town.state import (
    STEP_S,
    Record,
    World,
    choose_turn,
    draw,
    locate,
    stopping_distance,
    time_to_cover,
)
from pseudosim.scene.arrays import Ints
from pseudosim.scene.lights import Light

GREEN = int(Light.GREEN)
PATIENCE_STEPS = 120  # then a driver takes the first gap that those with priority can still open
WHIM_S = 30.0  # mean time between lane changes that no slow leader calls for
CLOSURE_MARGIN = 7.0  # drivers wait this far before a closure, which leaves room to steer round it


@inline
def past_line(world: World, driver: Record) -> float:
    """How far the bumper is into the junction; negative on the approach."""
    before = 0.0 if driver.lane == driver.turn else world.paths[driver.lane].length
    return driver.along + driver.front - before


@kernel
def ask_to_enter(world: World, me: Record, lights: Ints, ticket: int) -> None:
    """Sets `cleared`. A driver keeps it unless the light or the queue changes while there is still room to stop."""
    turn = world.paths[me.turn]
    distance = -past_line(world, me)
    if me.cleared and distance < stopping_distance(me.speed, 2.8) + 0.3:
        return
    is_green = turn.signal < 0 or lights[turn.signal] == GREEN
    if is_green and me.speed < 0.6 and distance < 4:
        me.waited += 1
    too_far = distance > stopping_distance(me.speed, 1.2) + 1.5 * me.speed + 6
    if not is_green or (turn.must_stop and not me.waited) or too_far or _is_queued(world, me):
        me.cleared = 0
    elif not me.cleared:
        me.cleared = ticket * _has_gap(world, me, lights)


@kernel
def _is_queued(world: World, me: Record) -> bool:
    exit_lane = world.choices[me.turn, 0]
    for other in world.drivers:
        if other.lane == me.lane and other.along > me.along and not other.cleared:
            return True
        if other.lane == exit_lane and other.along < me.length + 2 and other.speed < 1:
            return True
    return me.along < world.paths[me.lane].closed_from


@kernel
def _is_in_the_way(world: World, me: Record, other: Record, margin_s: float) -> bool:
    """Whether the other will not yet have left the place where the two turns meet."""
    rest = world.conflicts[other.turn, me.turn, 1] + other.length - past_line(world, other)
    arrival = time_to_cover(world.conflicts[me.turn, other.turn, 0] - past_line(world, me), me.speed, me.vigour)
    return rest > max((arrival - margin_s) * other.speed, 0.0)


@kernel
def room_in_junction(world: World, me: Record) -> float:
    """How far a cleared driver may go, should one who was cleared earlier be held up, as by a pedestrian."""
    room = math.inf
    for other in world.drivers:
        meeting = world.conflicts[me.turn, other.turn, 0]
        if meeting >= 0 and 0 < other.cleared < me.cleared and _is_in_the_way(world, me, other, 0.0):
            distance = meeting - past_line(world, me)
            room = min(room, distance if distance > -1 else math.inf)
    return room


@kernel
def _has_gap(world: World, me: Record, lights: Ints) -> bool:
    mine = past_line(world, me)
    for other in world.drivers:
        if world.conflicts[me.turn, other.turn, 0] < 0:
            continue
        theirs, their_turn = past_line(world, other), world.paths[other.turn]
        if other.cleared:
            if _is_in_the_way(world, me, other, 0.5):
                return False
        elif their_turn.priority > world.paths[me.turn].priority and me.waited < PATIENCE_STEPS:
            if (their_turn.signal >= 0 and lights[their_turn.signal] != GREEN) or (other.speed < 1 and theirs < -4):
                continue
            crossing = time_to_cover(world.conflicts[me.turn, other.turn, 1] + me.length - mine, me.speed, me.vigour)
            if -theirs < (crossing + me.courtesy) * max(other.speed, 1.0):
                return False
    return True


@kernel
def consider_lane_change(world: World, me: Record, held_up: bool) -> None:
    lane = world.paths[me.lane]
    closure = lane.closed_from - me.along
    forced = 0 < closure < 60
    length = max(14.0, (2.0 + 2 * me.courtesy) * me.speed)
    if me.old_lane >= 0 or me.lane == me.turn:
        return
    if forced:
        target, length = lane.left, max(11.0, min(length, closure + 2))
    else:
        wish = STEP_S * (0.5 if held_up else 1 / WHIM_S)
        if me.cyclist or me.speed < 3 or not 6 < me.along < lane.length - length - 6 or draw(me) > wish:
            return
        target = lane.left if lane.right < 0 or (lane.left >= 0 and draw(me) < 0.5) else lane.right
    if target < 0:
        return
    along = me.along * world.paths[target].length / lane.length
    if along < world.paths[target].closed_to or not _has_room(world, me, target, along):
        return
    x, y, cos, sin, _, nudge = locate(world.points, world.paths[target], along)
    me.change_offset = (me.y - y) * cos - (me.x - x) * sin - nudge - me.bias
    me.change_length, me.change_start = length, me.travelled
    me.old_lane, me.lane, me.along = me.lane, target, along
    choose_turn(world, me)


@kernel
def _has_room(world: World, me: Record, target: int, along: float) -> bool:
    """Drivers of little courtesy take gaps that make the next one brake: they cut in."""
    for other in world.drivers:
        if other.lane == me.lane and 0 < other.along - me.along < me.front + 7:
            return False  # too close behind it to steer out
        if other.lane == target or other.old_lane == target:
            lead = (other.x - me.x) * me.cos + (other.y - me.y) * me.sin
        elif other.lane == other.turn and world.choices[other.turn, 0] == target:
            lead = other.along - world.paths[other.turn].length - along
        else:
            continue
        if lead > 0:
            gap = lead - me.front - (other.length - other.front)
            needed = 0.5 * me.courtesy * me.speed + stopping_distance(max(me.speed - other.speed, 0.0), 1.5)
        else:
            gap = -lead - other.front - (me.length - me.front)
            closing = max(other.speed - me.speed, 0.0)
            needed = me.courtesy * other.speed + 0.5 * closing + stopping_distance(closing, 2.5 - me.courtesy)
        if gap < needed + (1.5 if lead > 0 or other.speed > 0.1 else 0.0):
            return False
    return True
