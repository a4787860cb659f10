"""Sets up reactive traffic: which vehicles drive, which stay parked, and who can ever affect whom."""

import math

import numpy as np

from pseudosim.compiled import builder, inline, scratch
from pseudosim.geometry.boxes import BOX, Box, load, store, touches
from pseudosim.geometry.paths import ARC, TURN, pose_at, project, segment_at, stretch_hull
from pseudosim.geometry.shapes import SHAPE, meets, set_box
from pseudosim.scene.arrays import Bools, Floats, Ints, Ragged
from pseudosim.scene.poses import wrap
from pseudosim.scene.road import RoadMap
from pseudosim.scene.tracks import Kind, Tracks
from pseudosim.simulation.ground import lanes_under
from pseudosim.simulation.objects import (
    LOOK_AHEAD,
    SPANS,
    Objects,
    first_sight,
    include,
    interpolate,
    make_objects,
    span_steps,
)
from pseudosim.simulation.route import lane_path
from pseudosim.simulation.state import DT, STEPS
from pseudosim.simulation.traffic import (
    CORRIDOR,
    FIRST,
    HALF_LENGTH,
    HALF_WIDTH,
    LAST,
    OCCUPIED,
    PROGRESS,
    SPEED,
    STATE,
    TARGET,
    TRAFFIC_IDM,
    Traffic,
    place,
    record_undisturbed,
)

MAX_SNAP_M = 3.0
PARKED_SPEED = 0.1
DEFAULT_TARGET_SPEED = 10.0
_STRETCH_M = 5.0


def reactive(road: RoadMap, tracks: Tracks, ego: Box) -> tuple[Objects, Traffic]:
    """`tracks` begins at the present. Step 0 is as logged; vehicles that arrive later never appear."""
    sight = first_sight(tracks)
    boxes, present = interpolate(tracks, sight.size)
    vehicles = np.flatnonzero(tracks.valid[:, 0] & (sight.kind == Kind.VEHICLE))
    poses, speeds = tracks.pose[vehicles, 0], sight.speed[vehicles]
    point, lanes, on_road = lanes_under(road, np.ascontiguousarray(poses[:, :2]))
    paths = Ragged.of([lane_path(road, lane) for lane in lanes.tolist()], np.empty((0, TURN + 1)))
    snapped, arcs, misfit = _snap(paths.values, paths.offsets, boxes[vehicles[point], 0], wrap(poses[point, 2]))
    by_fit = np.lexsort((misfit, point))
    option = by_fit[np.diff(point[by_fit], prepend=-1) > 0]
    is_close = np.hypot(*(snapped[option, :2] - poses[point[option], :2]).T) <= MAX_SNAP_M
    is_parked = ~on_road & (speeds < PARKED_SPEED)
    is_parked[point[option[~is_close]]] = True
    option = option[is_close][_fit_in(snapped[option[is_close]], ego)]
    driving, parked = vehicles[point[option]], vehicles[is_parked]

    present[sight.kind == Kind.VEHICLE] = False
    present[:, 0], present[parked] = tracks.valid[:, 0], True
    boxes[parked] = boxes[parked, :1]
    objects = make_objects(boxes, present, sight.kind, sight.speed, ego)

    first = paths.offsets[option]
    last = np.maximum(paths.offsets[option + 1] - 2, first + 1)  # nuPlan drops a baseline's final vertex
    drivers = np.column_stack([first, last, snapped[option, 4:], _target_speeds(road.lanes.speed_limit[lanes[option]])])
    rollout = np.empty((STEPS, len(drivers), STATE))
    _start(paths.values, drivers, arcs[option], speeds[point[option]], snapped[option], rollout[0])
    _bound(paths.values, drivers, rollout[0], driving, objects)
    depends = _dependencies(paths.values, drivers, rollout[0], boxes[parked, 0])
    members = np.concatenate([driving, [0], parked])
    needs = _nearest_first(depends, tracks.pose[driving, 0], tracks.pose[parked, 0])
    traffic = Traffic(paths.values, drivers, rollout, members, needs.offsets, needs.values)
    record_undisturbed(traffic)
    return objects, traffic


def _target_speeds(limits: Floats) -> Floats:
    """A vehicle in a lane without a limit inherits the speed of the one admitted before it."""
    limits = np.concatenate([[DEFAULT_TARGET_SPEED], limits])
    return limits[np.maximum.accumulate(np.where(limits > 0, np.arange(len(limits)), 0))][1:]


def _nearest_first(depends: Bools, driving: Floats, parked: Floats) -> Ragged:
    """Trying the ego and then the nearest first lets the leader search skip the rest."""
    member, other = np.nonzero(depends)
    positions = np.concatenate([driving, np.zeros((1, 3)), parked])[:, :2]
    apart = np.where(other == len(driving), -1.0, np.hypot(*(positions[member] - positions[other]).T))
    order = np.argsort(apart, kind="stable")
    return Ragged.grouped(member[order], other[order], len(depends))


@builder
def _snap(paths: Floats, offsets: Ints, boxes: Floats, headings: Floats) -> tuple[Floats, Floats, Floats]:
    """Each box on the nearest point of its path, that point's arc, and the heading difference, which is not wrapped."""
    snapped, arcs, misfit = np.empty((len(boxes), BOX)), np.empty(len(boxes)), np.empty(len(boxes))
    for option in range(len(boxes)):
        box, path = load(boxes[option], 0), paths[offsets[option] : offsets[option + 1]]
        last = len(path) - 1
        arc, _ = project(path, box.x, box.y, math.inf)
        x, y, _ = pose_at(path, 0, last, arc)
        if arc < path[last, ARC]:
            other_x, other_y, _ = pose_at(path, 0, last, arc + 0.5)
            heading = math.atan2(other_y - y, other_x - x)
        else:
            other_x, other_y, _ = pose_at(path, 0, last, arc - 0.5)
            heading = math.atan2(y - other_y, x - other_x)
        store(snapped[option], 0, Box(x, y, math.cos(heading), math.sin(heading), box.half_length, box.half_width))
        arcs[option], misfit[option] = arc, abs(heading - headings[option])
    return snapped, arcs, misfit


@builder
def _fit_in(boxes: Floats, ego: Box) -> Bools:
    """Those that touch neither the ego nor one let in before them."""
    admitted = np.empty(len(boxes), np.bool_)
    for index in range(len(boxes)):
        box = load(boxes[index], 0)
        admitted[index] = not touches(box, ego)
        for earlier in range(index):
            if admitted[earlier] and touches(box, load(boxes[earlier], 0)):
                admitted[index] = False
    return admitted


@builder
def _start(path: Floats, drivers: Floats, arcs: Floats, speeds: Floats, boxes: Floats, states: Floats) -> None:
    for driver in range(len(drivers)):
        for column in range(STATE):
            states[driver, column] = 0.0
        place(path, drivers[driver], states[driver], arcs[driver], speeds[driver])
        set_box(states[driver, OCCUPIED:], load(boxes[driver], 0))


@inline
def _limits(driver: Floats, state: Floats, seconds: float) -> tuple[float, float, float]:
    """The least and the most progress that IDM allows after this time, and the highest speed."""
    speed = state[SPEED]
    braking_s = min(seconds, speed / TRAFFIC_IDM.braking)
    top = min(speed + TRAFFIC_IDM.acceleration * seconds, max(speed, driver[TARGET] + TRAFFIC_IDM.acceleration * DT))
    least = braking_s * (speed - TRAFFIC_IDM.braking * braking_s / 2)
    most = top * seconds - (top - speed) ** 2 / (2 * TRAFFIC_IDM.acceleration)
    return state[PROGRESS] + least - 1e-6, state[PROGRESS] + most + 1e-6, top


@inline
def _swept(path: Floats, driver: Floats, start: float, stop: float) -> Box:
    """A box around the driver's, wherever that stands between two arcs of its path."""
    first, last = int(driver[FIRST]), int(driver[LAST])
    start, stop = min(max(start, 0.0), path[last, ARC]), min(max(stop, 0.0), path[last, ARC])
    x0, y0, _ = pose_at(path, first, last, start)
    x1, y1, _ = pose_at(path, first, last, stop)
    line = stretch_hull(x0, y0, x1, y1, stop - start)
    turn = path[segment_at(path, first, last, stop) + 1, TURN] - path[segment_at(path, first, last, start), TURN]
    swing = min(2 * turn + 1e-4, 1.0) if stop - start > 1e-3 else 1.0
    along, across = driver[HALF_LENGTH], driver[HALF_WIDTH]
    half_length, half_width = line.half_length + along + across * swing, line.half_width + across + along * swing
    return Box(line.x, line.y, line.cos, line.sin, half_length, half_width)


@builder
def _bound(path: Floats, drivers: Floats, states: Floats, driving: Ints, objects: Objects) -> None:
    for driver in range(len(drivers)):
        for span in range(SPANS):
            first, stop = span_steps(span)
            start, _, _ = _limits(drivers[driver], states[driver], first * DT)
            _, end, _ = _limits(drivers[driver], states[driver], min(stop + LOOK_AHEAD, STEPS) * DT)
            while True:
                swept = _swept(path, drivers[driver], start, min(start + _STRETCH_M, end))
                include(objects.bounds[driving[driver]], span, objects.frame, swept)
                start += _STRETCH_M
                if start >= min(end, path[int(drivers[driver, LAST]), ARC]):
                    break


@builder
def _dependencies(path: Floats, drivers: Floats, states: Floats, parked: Floats) -> Bools:
    """[member, other]: the other may lead this driver, or overlap and so hide this parked vehicle."""
    ego = len(drivers)
    depends = np.zeros((ego + 1 + len(parked), ego + 1 + len(parked)), np.bool_)
    reach = scratch(1, SHAPE)[0]
    for other in range(ego):
        driver, state = drivers[other], states[other]
        _, most, top_speed = _limits(driver, state, STEPS * DT)
        end = min(most + driver[HALF_LENGTH] + TRAFFIC_IDM.headway_s * top_speed, path[int(driver[LAST]), ARC])
        start, box = state[PROGRESS] - driver[HALF_LENGTH], load(state, OCCUPIED)
        while True:
            set_box(reach, box)
            for member in range(ego):
                if member != other and not depends[member, other]:
                    depends[member, other] = meets(path, states[member, CORRIDOR:], path, reach)
            for index in range(len(parked)):
                depends[ego + 1 + index, other] |= touches(box, load(parked[index], 0))
            if start > end:
                break
            box = _swept(path, driver, start, min(start + _STRETCH_M, end))
            start += _STRETCH_M
        depends[other, ego] = True
    for index in range(len(parked)):
        for earlier in range(index):
            depends[ego + 1 + index, ego + 1 + earlier] = touches(load(parked[index], 0), load(parked[earlier], 0))
    return depends
