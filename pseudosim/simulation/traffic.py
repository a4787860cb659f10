"""NAVSIM's reactive traffic: each vehicle follows its first lane by IDM, behind the ego or another vehicle.

Most vehicles never notice the ego. The scene is therefore rolled out once without it, and a vehicle is recomputed for
a given ego only from the step at which its leader differs. Those that cannot affect the score are not moved at all.
"""

import math
from typing import NamedTuple

import numpy as np

from pseudosim.compiled import builder, compiled, inline, kernel
from pseudosim.geometry.boxes import Box, load, squared_bound, store, touches
from pseudosim.geometry.paths import ARC, pose_at
from pseudosim.geometry.shapes import BODY, HULL, SHAPE, TOUCH_M, add_box, distance, meets, middle_y, set_band, set_box
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation import state as ego_state
from pseudosim.simulation.idm import Idm, idm_acceleration
from pseudosim.simulation.objects import Objects
from pseudosim.simulation.state import DT, STEPS, box_of, speed_of

TRAFFIC_IDM = Idm()
RADIUS_M = 100.0  # a vehicle farther than this from the ego is gone for good

# What is fixed about a driver: its range of the path, its size and the speed that it wants.
FIRST, LAST, HALF_LENGTH, HALF_WIDTH, TARGET = range(5)
# Its state. GAP and LEADER are those that led to it. It occupies its box and the next 1.5 s of its path.
PROGRESS, SPEED, X, Y, COS, SIN, GAP, LEADER, GONE, OCCUPIED = range(10)
CORRIDOR = OCCUPIED + SHAPE
STATE = CORRIDOR + SHAPE

_NOBODY = -1
_DISTURBED = -1


class Traffic(NamedTuple):
    """Members are the D drivers in their order of moving, then the ego, then the parked vehicles."""

    path: Floats
    drivers: Floats  # (D, 5)
    undisturbed: Floats  # (STEPS, D, STATE) the rollout without the ego
    objects: Ints  # each member's index in `Objects`
    need_offsets: Ints
    needs: Ints  # per member: those who may ever lead a driver, or hide a parked vehicle


class Workspace(NamedTuple):
    states: Floats  # (D + 1, STATE) of the disturbed drivers and the ego
    steps: Ints  # (D + 1,) the step of the undisturbed rollout that a driver is at
    is_needed: Ints
    needed: Ints


NO_TRAFFIC = Traffic(
    np.zeros((0, 0)), np.zeros((0, 5)), np.zeros((STEPS, 0, STATE)), *(np.zeros(n, np.int64) for n in (1, 2, 0))
)


@builder
def make_workspace(traffic: Traffic) -> Workspace:
    moving, members = len(traffic.drivers) + 1, len(traffic.objects)
    steps = np.empty(moving, np.int64)
    for member in range(moving):
        steps[member] = _DISTURBED
    return Workspace(np.zeros((moving, STATE)), steps, np.empty(members, np.int64), np.empty(members, np.int64))


@kernel
def place(path: Floats, driver: Floats, state: Floats, progress: float, speed: float) -> None:
    """Put a driver at this point of its path. Beyond the end it stays at the end."""
    first, last, half_length, half_width = (
        int(driver[FIRST]),
        int(driver[LAST]),
        driver[HALF_LENGTH],
        driver[HALF_WIDTH],
    )
    x, y, heading = pose_at(path, first, last, progress)
    box = Box(x, y, math.cos(heading), math.sin(heading), half_length, half_width)
    state[PROGRESS], state[SPEED], state[X], state[Y], state[COS], state[SIN] = progress, speed, x, y, box.cos, box.sin
    end, last_segment = path[last, ARC], path[last - 1, ARC]
    tail, tip = max(progress - half_length, 0.0), min(progress + half_length + TRAFFIC_IDM.headway_s * speed, end)
    set_band(state[OCCUPIED:], path, first, last, tail if tail < end else last_segment, tip, half_width)
    add_box(state[OCCUPIED:], box)
    set_band(state[CORRIDOR:], path, first, last, progress if progress < end else last_segment, end, half_width)


@inline
def gap_to(path: Floats, state: Floats, other_path: Floats, other: Floats, nearest: float) -> float:
    """From what a driver occupies to a shape on its way. Infinite if that is off its way or not within `nearest`."""
    own = state[OCCUPIED:]
    if nearest < math.inf and squared_bound(load(own, HULL), load(other, HULL)) > nearest * nearest:
        return math.inf
    if not meets(path, state[CORRIDOR:], other_path, other):
        return math.inf
    return distance(path, own, other_path, other, max(nearest, TOUCH_M))


@inline
def speed_seen(state: Floats, leader: Floats) -> float:
    return leader[SPEED] * (leader[COS] * state[COS] + leader[SIN] * state[SIN])


@inline
def follow(path: Floats, driver: Floats, now: Floats, then: Floats, gap: float, leader_speed: float, dt: float) -> None:
    """One step of IDM. With no leader, the end of the path acts as a standing obstacle."""
    if gap == math.inf:
        gap = path[int(driver[LAST]), ARC] - now[PROGRESS] - driver[HALF_LENGTH]
    acceleration = idm_acceleration(TRAFFIC_IDM, now[SPEED], driver[TARGET], gap, leader_speed)
    place(path, driver, then, now[PROGRESS] + dt * now[SPEED], max(now[SPEED] + dt * acceleration, 0.0))


@compiled(inline="always")  # only a function that numba itself inlines can return a view to a kernel
def _state(traffic: Traffic, work: Workspace, member: int) -> Floats:
    step = work.steps[member]
    return work.states[member] if step == _DISTURBED else traffic.undisturbed[step, member]


@inline
def _move(traffic: Traffic, work: Workspace, driver: int, step: int) -> None:
    path, now = traffic.path, _state(traffic, work, driver)
    leader, gap, as_recorded = _NOBODY, math.inf, False
    if work.steps[driver] != _DISTURBED:
        recorded = traffic.undisturbed[step, driver]
        if recorded[LEADER] == _NOBODY or work.steps[int(recorded[LEADER])] != _DISTURBED:
            leader, gap, as_recorded = int(recorded[LEADER]), recorded[GAP], True
    recorded_leader = leader
    for entry in range(traffic.need_offsets[driver], traffic.need_offsets[driver + 1]):
        other = traffic.needs[entry]
        if as_recorded and work.steps[other] != _DISTURBED:
            continue
        state = _state(traffic, work, other)
        if state[GONE]:
            continue
        found = gap_to(path, now, path, state[OCCUPIED:], gap)
        if found < gap or (
            found == 0.0 and middle_y(path, state[OCCUPIED:]) < middle_y(path, _state(traffic, work, leader)[OCCUPIED:])
        ):  # of several that touch it, GEOS's nearest-neighbour search returns the southernmost
            leader, gap = other, found
    if as_recorded and leader == recorded_leader:
        work.steps[driver] = step
        return
    leader_speed = 0.0 if leader == _NOBODY else speed_seen(now, _state(traffic, work, leader))
    then = work.states[driver]
    follow(path, traffic.drivers[driver], now, then, gap, leader_speed, DT)
    then[GAP], then[LEADER] = gap, leader
    work.steps[driver] = _DISTURBED


@kernel
def _move_all(traffic: Traffic, work: Workspace, drivers: Ints, step: int) -> None:
    for driver in drivers:
        if not work.states[driver, GONE]:
            _move(traffic, work, driver, step)


@builder
def record_undisturbed(traffic: Traffic) -> None:
    """Fill `traffic.undisturbed` from its step 0."""
    work, count = make_workspace(traffic), len(traffic.drivers)
    work.states[count, GONE] = True
    for driver in range(count):
        work.needed[driver] = driver
        for column in range(STATE):
            work.states[driver, column] = traffic.undisturbed[0, driver, column]
    for step in range(1, STEPS):
        _move_all(traffic, work, work.needed[:count], step)
        for driver in range(count):
            for column in range(STATE):
                traffic.undisturbed[step, driver, column] = work.states[driver, column]


@inline
def _gather_needed(traffic: Traffic, work: Workspace, wanted: Ints) -> tuple[int, int]:
    """List in `work.needed` whom the wanted objects depend on. Returns the number of drivers, and of all."""
    ego, count = len(traffic.drivers), 0
    for member in range(len(traffic.objects)):
        work.is_needed[member] = member == ego or wanted[traffic.objects[member]] != 0
        if work.is_needed[member]:
            work.needed[count] = member
            count += 1
    while count:
        count -= 1
        member = work.needed[count]
        for other in traffic.needs[traffic.need_offsets[member] : traffic.need_offsets[member + 1]]:
            if not work.is_needed[other]:
                work.is_needed[other], work.needed[count] = True, other
                count += 1
    drivers = 0
    for member in range(len(traffic.objects)):
        if work.is_needed[member] and traffic.need_offsets[member] < traffic.need_offsets[member + 1]:
            work.needed[count] = member
            count += 1
            drivers += member < ego
    return drivers, count


@kernel
def react(traffic: Traffic, work: Workspace, states: Floats, vehicle: Vehicle, wanted: Ints, objects: Objects) -> None:
    """Write into `objects` how those with a non-zero `wanted` move around this rollout of the ego."""
    moving, count = _gather_needed(traffic, work, wanted)
    drivers, parked = work.needed[:moving], work.needed[moving:count]
    for driver in drivers:
        work.steps[driver], work.states[driver, GONE] = 0, False
    ego = work.states[len(traffic.drivers)]
    for step in range(1, STEPS):
        seen = states[step - 1]
        x, y, box = seen[ego_state.X], seen[ego_state.Y], box_of(seen, vehicle)
        ego[SPEED], ego[COS], ego[SIN] = speed_of(seen), box.cos, box.sin
        set_box(ego[OCCUPIED:], Box(x, y, box.cos, box.sin, box.half_length, box.half_width))  # NAVSIM's slip: the axle
        for driver in drivers:
            state = _state(traffic, work, driver)
            if (state[X] - x) ** 2 + (state[Y] - y) ** 2 > RADIUS_M**2:
                work.steps[driver], work.states[driver, GONE] = _DISTURBED, True
        _move_all(traffic, work, drivers, step)
        for driver in drivers:
            state, index = _state(traffic, work, driver), traffic.objects[driver]
            store(objects.boxes[index, step], 0, load(state, OCCUPIED + BODY))
            objects.present[index, step] = not state[GONE]
        for member in parked:
            objects.present[traffic.objects[member], step] = not _is_hidden(traffic, member, objects, step)


@inline
def _is_hidden(traffic: Traffic, member: int, objects: Objects, step: int) -> bool:
    box = load(objects.boxes[traffic.objects[member], step], 0)
    for other in traffic.needs[traffic.need_offsets[member] : traffic.need_offsets[member + 1]]:
        index = traffic.objects[other]
        if objects.present[index, step] and touches(box, load(objects.boxes[index, step], 0)):
            return True
    return False
