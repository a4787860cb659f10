"""Traffic during the approach to a start. Vehicles keep their logged paths, and fall behind their logged timing only
where the displaced ego, or a vehicle that it held up, is in their way."""

import math
from typing import NamedTuple

import numpy as np

from pseudosim.compiled import builder, inline, scratch
from pseudosim.geometry.boxes import BOX, Box, load, store, touches
from pseudosim.geometry.paths import ARC, make_paths
from pseudosim.geometry.shapes import SHAPE, distance, meets, set_band, set_box
from pseudosim.scene.arrays import Bools, Floats, Ints, Ragged
from pseudosim.scene.tracks import Kind
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.idm import Idm, crowding
from pseudosim.simulation.state import DT, STEPS, STEPS_PER_FRAME, box_of, speed_of

YIELDING = Idm(acceleration=1.5, braking=4.0)
_SIGHT_M = 50.0
_MOVING_M = 2.0  # a vehicle that travels less is taken to stand
_CATCH_UP_S = 2.0  # how soon a delayed vehicle regains its logged speed


class Movers(NamedTuple):
    """The M vehicles that could yield, over the whole logged future at 10 Hz."""

    objects: Ints  # their indices among all the objects
    boxes: Floats  # (M, steps, BOX)
    present: Bools
    arcs: Floats  # (M, steps) how far along its path each is
    path: Floats
    offsets: Ints


def find_movers(boxes: Floats, present: Bools, kind: Ints) -> Movers:
    moves = np.diff(boxes[..., :2], axis=1)
    forward = (moves * boxes[:, 1:, 2:4]).sum(axis=2) * (present[:, 1:] & present[:, :-1])
    moving = np.flatnonzero((kind == Kind.VEHICLE) & (forward.sum(axis=1) >= _MOVING_M))
    arcs = np.cumsum(np.pad(np.maximum(forward[moving], 0.0), ((0, 0), (1, 0))), axis=1)
    lines = []
    for index, arc in zip(moving, arcs, strict=True):
        seen = np.flatnonzero(present[index, ::STEPS_PER_FRAME]) * STEPS_PER_FRAME
        seen = seen[np.diff(np.floor(arc[seen]), prepend=-1) > 0]  # a standing car's jitter would kink the path
        end = boxes[index, seen[-1]]
        lines.append(np.vstack([boxes[index, seen, :2], end[:2] + _SIGHT_M * end[2:4]]))
    paths = make_paths(Ragged.of(lines, np.empty((0, 2))))
    return Movers(moving, boxes[moving], present[moving], arcs, paths.values, paths.offsets)


@inline
def box_when(boxes: Floats, step: float) -> Box:
    """A logged box at a fractional step."""
    before, after, share = load(boxes[math.floor(step)], 0), load(boxes[math.ceil(step)], 0), step % 1.0
    cos, sin = before.cos + share * (after.cos - before.cos), before.sin + share * (after.sin - before.sin)
    norm = max(math.sqrt(cos * cos + sin * sin), 1e-9)
    x, y = before.x + share * (after.x - before.x), before.y + share * (after.y - before.y)
    return Box(x, y, cos / norm, sin / norm, before.half_length, before.half_width)


@inline
def _logged_speed(movers: Movers, mover: int, step: float) -> float:
    return (movers.arcs[mover, int(step) + 1] - movers.arcs[mover, int(step)]) / DT


@inline
def _pressure(
    movers: Movers, mover: int, shapes: Floats, own: Box, arc: float, speed: float, other: Box, other_speed: float
) -> float:
    """The braking that IDM asks of a vehicle on account of one other, which is zero unless that is on its path."""
    dx, dy = other.x - own.x, other.y - own.y
    if dx * dx + dy * dy > _SIGHT_M**2 or dx * own.cos + dy * own.sin <= 0.0:
        return 0.0
    path, first, last = movers.path, movers.offsets[mover], movers.offsets[mover + 1] - 1
    start = min(arc + own.half_length, path[last, ARC])
    set_band(shapes[0], path, first, last, start, min(start + _SIGHT_M, path[last, ARC]), own.half_width)
    set_box(shapes[1], other)
    if not meets(path, shapes[0], path, shapes[1]):
        return 0.0
    set_box(shapes[0], own)
    gap = 0.0 if touches(own, other) else distance(path, shapes[0], path, shapes[1], math.inf)
    leader_speed = other_speed * (other.cos * own.cos + other.sin * own.sin)
    return YIELDING.acceleration * max(crowding(YIELDING, speed, gap, leader_speed), 0.0) ** 2


@builder
def yield_to(movers: Movers, approach: Floats, human: Floats, vehicle: Vehicle) -> tuple[Floats, Floats]:
    """(M, 41) each: the fractional step of its log that a vehicle has reached, and its speed.

    A vehicle brakes by as much as IDM asks beyond what it would have asked in the log. So one that followed the
    human closely is not held back by an ego that drives as the human did.
    """
    count, shapes = len(movers.objects), scratch(2, SHAPE)
    reached, speeds, arcs = np.zeros((count, STEPS)), np.zeros((count, STEPS)), np.zeros(count)
    for step in range(STEPS - 1):
        for mover in range(count):
            if reached[mover, step] == step:
                speeds[mover, step], arcs[mover] = _logged_speed(movers, mover, step), movers.arcs[mover, step]
        for mover in range(count):
            when, speed = reached[mover, step], speeds[mover, step]
            reached[mover, step + 1], speeds[mover, step + 1] = step + 1, _logged_speed(movers, mover, step + 1)
            if not movers.present[mover, math.ceil(when)] or not movers.present[mover, math.floor(when) + 1]:
                continue
            own, logged = box_when(movers.boxes[mover], when), load(movers.boxes[mover, step], 0)
            logged_arc, logged_speed, braking = movers.arcs[mover, step], _logged_speed(movers, mover, step), 0.0
            for other in range(-1, count):
                if other < 0:
                    box, other_speed = box_of(approach[step], vehicle), speed_of(approach[step])
                    logged_box, other_logged_speed = box_of(human[step], vehicle), speed_of(human[step])
                elif other != mover and reached[other, step] < step and movers.present[other, step]:
                    box, other_speed = box_when(movers.boxes[other], reached[other, step]), speeds[other, step]
                    logged_box = load(movers.boxes[other, step], 0)
                    other_logged_speed = _logged_speed(movers, other, step)
                else:
                    continue
                asked = _pressure(movers, mover, shapes, own, arcs[mover], speed, box, other_speed)
                if asked > 0.0:
                    usual = _pressure(
                        movers, mover, shapes, logged, logged_arc, logged_speed, logged_box, other_logged_speed
                    )
                    braking = max(braking, asked - usual)
            if when == step and braking < 0.1:
                continue
            # The log's own changes of speed carry over, so that the vehicle still slows for what it slowed for.
            wanted = _logged_speed(movers, mover, when)
            speed += DT * ((wanted - speed) / _CATCH_UP_S - min(braking, YIELDING.braking))
            arcs[mover] = min(arcs[mover] + DT * max(speed, 0.0), movers.arcs[mover, step + 1])
            whole = int(when)
            while whole <= step and movers.arcs[mover, whole + 1] <= arcs[mover]:
                whole += 1
            if whole <= step:
                travel = movers.arcs[mover, whole + 1] - movers.arcs[mover, whole]
                reached[mover, step + 1] = whole + (arcs[mover] - movers.arcs[mover, whole]) / travel
                speeds[mover, step + 1] = max(speed + min(travel / DT - wanted, 0.0), 0.0)
    return reached, speeds


@builder
def delayed_boxes(boxes: Floats, reached: Floats) -> Floats:
    """(M, T, BOX) from logged (M, steps, BOX) and the (M, T) fractional steps wanted."""
    delayed = np.empty((*reached.shape, BOX))
    for mover in range(len(boxes)):
        for index in range(reached.shape[1]):
            store(delayed[mover, index], 0, box_when(boxes[mover], reached[mover, index]))
    return delayed
