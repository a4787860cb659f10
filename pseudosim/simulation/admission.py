"""Sets up reactive traffic: which vehicles drive, which stay parked, and who can ever affect whom."""

import numpy as np

from pseudosim.compiled import builder, inline, scratch
from pseudosim.geometry.boxes import Box, load, touches
from pseudosim.geometry.paths import ARC, TURN, pose_at, segment_at, stretch_hull
from pseudosim.geometry.shapes import SHAPE, meets, set_box
from pseudosim.scene.arrays import Bools, Floats, Ints, Ragged
from pseudosim.scene.road import RoadMap
from pseudosim.scene.tracks import Kind, Tracks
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
from pseudosim.simulation.snapping import snap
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
    record_undisturbed,
)

MAX_SNAP_M = 3.0
PARKED_SPEED = 0.1
_STRETCH_M = 5.0


def reactive(road: RoadMap, tracks: Tracks, ego: Box) -> tuple[Objects, Traffic]:
    """`tracks` begins at the present. Step 0 is as logged; vehicles that arrive later never appear."""
    sight = first_sight(tracks)
    boxes, present = interpolate(tracks, sight.size)
    vehicles = np.flatnonzero(tracks.valid[:, 0] & (sight.kind == Kind.VEHICLE))
    poses, speeds = tracks.pose[vehicles, 0], sight.speed[vehicles]
    snapped, on_road = snap(road, boxes[vehicles, 0], poses[:, 2])
    is_close = np.hypot(*(snapped.boxes[:, :2] - poses[snapped.vehicles, :2]).T) <= MAX_SNAP_M
    is_parked = ~on_road & (speeds < PARKED_SPEED)
    is_parked[snapped.vehicles[~is_close]] = True
    admitted = snapped.where(is_close).clear_of(np.array([ego]))
    driving, parked = vehicles[admitted.vehicles], vehicles[is_parked]

    present[sight.kind == Kind.VEHICLE] = False
    present[:, 0], present[parked] = tracks.valid[:, 0], True
    boxes[parked] = boxes[parked, :1]
    objects = make_objects(boxes, present, sight.kind, sight.speed, ego)

    rollout = np.empty((STEPS, len(driving), STATE))
    path, drivers, rollout[0] = admitted.drivers(road, speeds)
    _bound(path, drivers, rollout[0], driving, objects)
    depends = _dependencies(path, drivers, rollout[0], boxes[parked, 0])
    needs = _nearest_first(depends, tracks.pose[driving, 0], tracks.pose[parked, 0])
    traffic = Traffic(path, drivers, rollout, np.concatenate([driving, [0], parked]), needs.offsets, needs.values)
    record_undisturbed(traffic)
    return objects, traffic


def _nearest_first(depends: Bools, driving: Floats, parked: Floats) -> Ragged:
    """Trying the ego and then the nearest first lets the leader search skip the rest."""
    member, other = np.nonzero(depends)
    positions = np.concatenate([driving, np.zeros((1, 3)), parked])[:, :2]
    apart = np.where(other == len(driving), -1.0, np.hypot(*(positions[member] - positions[other]).T))
    order = np.argsort(apart, kind="stable")
    return Ragged.grouped(member[order], other[order], len(depends))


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
