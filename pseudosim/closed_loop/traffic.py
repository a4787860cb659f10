"""nuPlan's reactive traffic. Unlike NAVSIM's, it drives on through junctions, and minds lights and pedestrians."""

import math
from typing import NamedTuple

import numpy as np

from pseudosim.closed_loop.lane_graph import LaneGraph, Signals
from pseudosim.compiled import builder, inline, kernel, scratch
from pseudosim.geometry import paths
from pseudosim.geometry.boxes import Box, load, store
from pseudosim.geometry.paths import ARC, COINCIDENT_M, HEADING, measure, pose_at, write_line
from pseudosim.geometry.shapes import SHAPE, middle_y, set_box
from pseudosim.scene.arrays import Bools, Floats, Ints
from pseudosim.scene.lights import Light
from pseudosim.simulation.traffic import (
    COS,
    FIRST,
    GONE,
    HALF_LENGTH,
    HALF_WIDTH,
    LAST,
    OCCUPIED,
    PROGRESS,
    RADIUS_M,
    SIN,
    SPEED,
    TARGET,
    TRAFFIC_IDM,
    X,
    Y,
    follow,
    gap_to,
    place,
    speed_seen,
)

REMEMBERED = 5  # lanes
_MIN_PATH_M = 20.0
_GREEN, _RED, _UNKNOWN = int(Light.GREEN), int(Light.RED), int(Light.UNKNOWN)


class Fleet(NamedTuple):
    """D drivers. Each has two equal slots in `path`: what it occupies lies in one while the other is being extended."""

    path: Floats
    drivers: Floats
    states: Floats
    lanes: Ints  # (D, REMEMBERED) newest first
    objects: Ints


class Stage(NamedTuple):
    """Every object at every step. The fleet writes its own rows as it moves."""

    boxes: Floats  # (N, steps, BOX)
    velocity: Floats
    present: Bools
    replayed: Ints


def make_fleet(graph: LaneGraph, path: Floats, drivers: Floats, states: Floats, lanes: Ints, objects: Ints) -> Fleet:
    """From drivers whose paths lie end to end, before they have moved."""
    slot = int(np.diff(graph.point_offsets).max(initial=0)) + 2048
    remembered = np.repeat(lanes.astype(np.int64)[:, None], REMEMBERED, axis=1)
    fleet = Fleet(
        np.empty((2 * slot * len(drivers), paths.COLUMNS)), drivers.copy(), states.copy(), remembered, objects
    )
    for driver, (first, last) in enumerate(drivers[:, [FIRST, LAST]].astype(int).tolist()):
        start = 2 * slot * driver
        fleet.path[start : start + last + 1 - first] = path[first : last + 1]
        fleet.drivers[driver, [FIRST, LAST]] = start, start + last - first
        _replace_path(fleet.path, fleet.drivers[driver], fleet.states[driver], states[driver, PROGRESS])
    return fleet


@kernel
def _replace_path(path: Floats, driver: Floats, state: Floats, progress: float) -> None:
    """Put the driver on its new path. Until it next moves it occupies what it did."""
    occupied = scratch(1, SHAPE)[0]
    for column in range(SHAPE):
        occupied[column] = state[OCCUPIED + column]
    place(path, driver, state, progress, state[SPEED])
    for column in range(SHAPE):
        state[OCCUPIED + column] = occupied[column]


@inline
def _light(signals: Signals, lane: int, step: int) -> int:
    return signals.state[signals.light_of[lane], step] if signals.light_of[lane] >= 0 else _UNKNOWN


@inline
def _next_lane(graph: LaneGraph, signals: Signals, lane: int, step: int) -> int:
    for following in graph.successors[graph.successor_offsets[lane] : graph.successor_offsets[lane + 1]]:
        light = _light(signals, following, step)
        if light == _GREEN or (light != _RED and not graph.is_signalled[following]):
            return following
    return -1


@inline
def _copy_remainder(old: Floats, progress: float, new: Floats) -> int:
    """The point at `progress` and the vertices after it, or at the very end the last two. Returns their number."""
    count, last = 0, len(old) - 1
    if progress < old[last, ARC]:
        new[0, paths.X], new[0, paths.Y], new[0, HEADING] = pose_at(old, 0, last, progress)
        count = 1
    for vertex in range(len(old)):
        if (old[vertex, ARC] > progress + COINCIDENT_M) if progress < old[last, ARC] else vertex >= last - 1:
            for column in (paths.X, paths.Y, HEADING):
                new[count, column] = old[vertex, column]
            count += 1
    return count


@kernel
def _extend(fleet: Fleet, index: int, graph: LaneGraph, signals: Signals, step: int) -> None:
    driver, state, lanes = fleet.drivers[index], fleet.states[index], fleet.lanes[index]
    old, slot = fleet.path[int(driver[FIRST]) : int(driver[LAST]) + 1], len(fleet.path) // (2 * len(fleet.drivers))
    first = (int(driver[FIRST]) // slot ^ 1) * slot
    new, count, remaining = fleet.path[first : first + slot], 0, old[-1, ARC] - state[PROGRESS]
    while remaining < _MIN_PATH_M + driver[TARGET] * TRAFFIC_IDM.headway_s:
        lane = _next_lane(graph, signals, lanes[0], step)
        if lane < 0:
            break
        points = graph.points[graph.point_offsets[lane] : graph.point_offsets[lane + 1]]
        if max(count, len(old) + 1) + len(points) + 2 > slot:
            break
        count = count or _copy_remainder(old, state[PROGRESS], new)
        count += write_line(new[count:], points) - 1  # nuPlan drops a baseline's final vertex
        measure(new[:count])
        remaining = new[count - 1, ARC]
        for older in range(REMEMBERED - 1, 0, -1):
            lanes[older] = lanes[older - 1]
        lanes[0] = lane
    if count:
        driver[FIRST], driver[LAST] = first, first + count - 1
        _replace_path(fleet.path, driver, state, 0.0)


@inline
def _nearer(found: float, path: Floats, shape: Floats, speed: float, best: Floats) -> None:
    """`best` is the leader's gap, its speed and, once something touches, the y by which ties are broken."""
    y = middle_y(path, shape) if found == 0.0 else 0.0
    if found < best[0] or (found == 0.0 and y < best[2]):
        best[0], best[1], best[2] = found, speed, y


@inline
def _find_leader(
    fleet: Fleet, index: int, stage: Stage, signals: Signals, step: int, ego: Floats, best: Floats
) -> None:
    path, state, shape = fleet.path, fleet.states[index], scratch(1, SHAPE)[0]
    best[0], best[1], best[2] = math.inf, 0.0, 0.0
    for other in range(-1, len(fleet.drivers)):
        leader = ego if other < 0 else fleet.states[other]
        if other != index and not leader[GONE]:
            found = gap_to(path, state, path, leader[OCCUPIED:], best[0])
            _nearer(found, path, leader[OCCUPIED:], speed_seen(state, leader), best)
    for other in stage.replayed:
        if stage.present[other, step]:
            set_box(shape, load(stage.boxes[other, step], 0))
            _nearer(gap_to(path, state, path, shape, best[0]), path, shape, 0.0, best)
    for lane in fleet.lanes[index]:
        if _light(signals, lane, step) == _RED:
            for line in range(len(signals.stop_lanes)):
                if signals.stop_lanes[line] == lane:
                    found = gap_to(path, state, signals.stop_path, signals.stop_lines[line], best[0])
                    _nearer(found, signals.stop_path, signals.stop_lines[line], 0.0, best)


@builder
def move(
    fleet: Fleet, stage: Stage, graph: LaneGraph, signals: Signals, step: int, ego: Box, ego_speed: float, dt: float
) -> None:
    """Bring the fleet to `step`, whose lights and replayed objects it sees, around the ego of the step before."""
    seen, best = np.zeros(fleet.states.shape[1]), np.empty(3)
    seen[SPEED], seen[COS], seen[SIN] = ego_speed, ego.cos, ego.sin
    set_box(seen[OCCUPIED:], ego)
    for state in fleet.states:
        if (state[X] - ego.x) ** 2 + (state[Y] - ego.y) ** 2 > RADIUS_M**2:
            state[GONE] = True
    for index in range(len(fleet.drivers)):
        driver, state = fleet.drivers[index], fleet.states[index]
        if state[GONE]:
            continue
        _extend(fleet, index, graph, signals, step)
        _find_leader(fleet, index, stage, signals, step, seen, best)
        if graph.speed_limit[fleet.lanes[index, 0]] > 0.0:
            driver[TARGET] = graph.speed_limit[fleet.lanes[index, 0]]
        follow(fleet.path, driver, state, state, best[0], best[1], dt)
    show(fleet, stage, step)


@kernel
def show(fleet: Fleet, stage: Stage, step: int) -> None:
    for index in range(len(fleet.drivers)):
        driver, state, row = fleet.drivers[index], fleet.states[index], fleet.objects[index]
        if not state[GONE]:
            box = Box(state[X], state[Y], state[COS], state[SIN], driver[HALF_LENGTH], driver[HALF_WIDTH])
            store(stage.boxes[row, step], 0, box)
            stage.velocity[row, step, 0], stage.velocity[row, step, 1] = state[SPEED] * box.cos, state[SPEED] * box.sin
            stage.present[row, step] = True
