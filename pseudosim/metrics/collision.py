"""NC: no at-fault collision."""

import math

from pseudosim.compiled import inline, kernel
from pseudosim.geometry.boxes import Box, advanced, load, touches
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.ground import Ground, is_astray
from pseudosim.simulation.objects import SPANS, STOPPED_SPEED, Objects, span_steps
from pseudosim.simulation.state import COS, SIN, X, Y, box_of, speed_of

CONE = math.cos(math.radians(30))  # within it of the ego's axis, an object is ahead or behind
BLAMELESS, AT_FAULT, SIDEWAYS = range(3)  # contact from the side is the ego's fault unless it is in its lane


@inline
def bearing_cosine(state: Floats, box: Box) -> float:
    dx, dy = box.x - state[X], box.y - state[Y]
    return (dx * state[COS] + dy * state[SIN]) / math.sqrt(dx * dx + dy * dy)


@inline
def _first_contact(states: Floats, vehicle: Vehicle, objects: Objects, index: int, spans: int) -> int:
    for span in range(SPANS):
        if spans >> span & 1:
            first, stop = span_steps(span)
            for step in range(first, stop):
                other = load(objects.boxes[index, step], 0)
                if objects.present[index, step] and touches(box_of(states[step], vehicle), other):
                    return step
    return -1


@inline
def blame(state: Floats, ego: Box, other: Box, other_is_stopped: bool) -> int:
    if speed_of(state) <= STOPPED_SPEED:
        return BLAMELESS
    if other_is_stopped:
        return AT_FAULT
    if bearing_cosine(state, other) < -CONE:
        return BLAMELESS
    nose = advanced(ego, ego.half_length)
    return AT_FAULT if touches(Box(nose.x, nose.y, nose.cos, nose.sin, 0.0, nose.half_width), other) else SIDEWAYS


@kernel
def no_collision(
    states: Floats, vehicle: Vehicle, ground: Ground, objects: Objects, near: Ints
) -> tuple[float, int, int]:
    """1, or 0.5 for a static object, or 0 for an agent; with the step and the object. Only first contact counts."""
    worst = (1.0, -1, -1)
    for index in range(len(near)):
        step = _first_contact(states, vehicle, objects, index, near[index]) if near[index] else -1
        if step < 0:
            continue
        value, other = 0.0 if objects.is_agent[index] else 0.5, load(objects.boxes[index, step], 0)
        if value < worst[0] or (value == worst[0] and step < worst[1]):
            ego = box_of(states[step], vehicle)
            verdict = blame(states[step], ego, other, objects.is_stopped[index])
            if verdict == AT_FAULT or (verdict == SIDEWAYS and is_astray(ground, ego)):
                worst = (value, step, index)
    return worst
