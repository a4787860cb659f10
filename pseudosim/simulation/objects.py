"""Other road users at 10 Hz, and the broad phase that tells which of them a rollout can come near."""

import math
from typing import NamedTuple

import numpy as np

from pseudosim.compiled import builder, inline, kernel
from pseudosim.geometry.boxes import BOX, Box, advanced, extent, load, seen_from, store, touches, wrapped
from pseudosim.scene.arrays import Bools, Floats, Ints
from pseudosim.scene.tracks import Kind, Tracks
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.state import DT, STEPS, STEPS_PER_FRAME, box_of, speed_of

STOPPED_SPEED = 0.05
LOOK_AHEAD = 9  # steps by which time-to-collision looks beyond a state
SPAN = 8  # steps that share one bounding rectangle; the last span also has step 40
SPANS = 5


class Objects(NamedTuple):
    boxes: Floats  # (N, steps, BOX)
    present: Bools  # (N, steps)
    is_agent: Bools  # (N,) not a static kind
    is_stopped: Bools  # (N,) static, or standing when first seen
    bounds: Floats  # (N, SPANS + 1, 4) in the axes of `frame`: where each may be in each span, then in any
    frame: Box  # the ego at step 0, whose axes fit the street far better than the map's


def make_objects(boxes: Floats, present: Bools, kind: Ints, speed: Floats, frame: Box) -> Objects:
    is_agent = kind <= Kind.BICYCLE
    is_stopped = ~is_agent | (speed <= STOPPED_SPEED)
    return Objects(boxes, present, is_agent, is_stopped, _bounds(boxes, present, frame), frame)


class FirstSight(NamedTuple):
    """What NAVSIM keeps of a track for the whole horizon."""

    kind: Ints
    size: Floats
    speed: Floats


def first_sight(tracks: Tracks) -> FirstSight:
    first = np.arange(len(tracks)), tracks.valid.argmax(axis=1)
    return FirstSight(tracks.kind[first], tracks.size[first], np.hypot(*tracks.velocity[first].T))


def interpolate(tracks: Tracks, size: Floats, freeze_glimpses: bool = True) -> tuple[Floats, Bools]:
    """Boxes and presence at 10 Hz. Gaps are bridged. In NAVSIM, an object seen only once stands there throughout."""
    return _interpolate(np.ascontiguousarray(tracks.pose), np.ascontiguousarray(tracks.valid), size, freeze_glimpses)


@builder
def _interpolate(pose: Floats, valid: Bools, size: Floats, freeze_glimpses: bool) -> tuple[Floats, Bools]:
    steps = (valid.shape[1] - 1) * STEPS_PER_FRAME + 1
    boxes, present = np.zeros((len(valid), steps, BOX)), np.zeros((len(valid), steps), np.bool_)
    for track in range(len(valid)):
        sightings, previous = int(not freeze_glimpses), 0
        for frame in range(valid.shape[1]):
            sightings += valid[track, frame]
        for frame in range(valid.shape[1]):
            if not valid[track, frame]:
                continue
            if not valid[track, previous]:
                previous = frame
            before, after = pose[track, previous], pose[track, frame]
            first, last = (previous * STEPS_PER_FRAME, frame * STEPS_PER_FRAME) if sightings > 1 else (0, steps - 1)
            turn = wrapped(after[2] - before[2])
            for step in range(first, last + 1):
                share = (step - first) / max(last - first, 1)
                x, y = before[0] + share * (after[0] - before[0]), before[1] + share * (after[1] - before[1])
                heading = before[2] + share * turn
                box = Box(x, y, math.cos(heading), math.sin(heading), size[track, 0] / 2, size[track, 1] / 2)
                store(boxes[track, step], 0, box)
                present[track, step] = True
            previous = frame
    return boxes, present


def replayed(tracks: Tracks, ego: Box, drop_touching: bool) -> Objects:
    """The log as it was. `tracks` begins at the present."""
    sight = first_sight(tracks)
    boxes, present = interpolate(tracks, sight.size)
    if drop_touching:
        present[touching(boxes[:, 0].copy(), ego) & present[:, 0]] = False
    return make_objects(boxes, present, sight.kind, sight.speed, ego)


def boxes_of(poses: Floats, sizes: Floats) -> Floats:
    return np.concatenate([poses[..., :2], np.cos(poses[..., 2:]), np.sin(poses[..., 2:]), sizes[..., :2] / 2], axis=-1)


def poses_of(boxes: Floats) -> Floats:
    return np.concatenate([boxes[..., :2], np.arctan2(boxes[..., 3:4], boxes[..., 2:3])], axis=-1)


@builder
def touching(boxes: Floats, ego: Box) -> Bools:
    found = np.empty(len(boxes), np.bool_)
    for index in range(len(boxes)):
        found[index] = touches(ego, load(boxes[index], 0))
    return found


@inline
def span_steps(span: int) -> tuple[int, int]:
    return span * SPAN, STEPS if span == SPANS - 1 else (span + 1) * SPAN


@inline
def clear(bounds: Floats) -> None:
    for span in range(SPANS + 1):
        bounds[span, 0] = bounds[span, 1] = math.inf
        bounds[span, 2] = bounds[span, 3] = -math.inf


@inline
def include(bounds: Floats, span: int, frame: Box, box: Box) -> None:
    local = seen_from(frame, box)
    along, across = extent(local)
    along, across = along + 1e-6, across + 1e-6
    for row in (bounds[span], bounds[SPANS]):
        row[0], row[1] = min(row[0], local.x - along), min(row[1], local.y - across)
        row[2], row[3] = max(row[2], local.x + along), max(row[3], local.y + across)


@builder
def _bounds(boxes: Floats, present: Bools, frame: Box) -> Floats:
    bounds = np.empty((len(boxes), SPANS + 1, 4))
    for index in range(len(boxes)):
        clear(bounds[index])
        for span in range(SPANS):
            first, stop = span_steps(span)
            for step in range(first, min(stop + LOOK_AHEAD, boxes.shape[1])):
                if present[index, step]:
                    include(bounds[index], span, frame, load(boxes[index, step], 0))
    return bounds


@inline
def swept_ahead(state: Floats, vehicle: Vehicle) -> Box:
    """All that the ego's box covers if it holds its speed and heading through the look-ahead."""
    reach = speed_of(state) * (LOOK_AHEAD * DT / 2)
    box = advanced(box_of(state, vehicle), reach)
    return Box(box.x, box.y, box.cos, box.sin, box.half_length + reach, box.half_width)


@inline
def _overlap(a: Floats, b: Floats) -> bool:
    return (a[0] <= b[2]) & (b[0] <= a[2]) & (a[1] <= b[3]) & (b[1] <= a[3])


@kernel
def find_near(objects: Objects, states: Floats, vehicle: Vehicle, sweep: Floats, near: Ints) -> None:
    """Set in `near`, per object, a bit for each span in which the rollout or its look-ahead may touch it."""
    clear(sweep)
    for span in range(SPANS):
        first, stop = span_steps(span)
        for step in range(first, stop):
            include(sweep, span, objects.frame, swept_ahead(states[step], vehicle))
    for index in range(len(near)):
        spans = 0
        if _overlap(sweep[SPANS], objects.bounds[index, SPANS]):
            for span in range(SPANS):
                spans |= _overlap(sweep[span], objects.bounds[index, span]) << span
        near[index] = spans
