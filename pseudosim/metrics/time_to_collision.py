"""TTC: the ego, holding its speed and heading for up to 0.9 s, would hit nothing that it should yield to."""

from pseudosim.compiled import inline, kernel
from pseudosim.geometry.boxes import advanced, load, touches
from pseudosim.geometry.regions import in_region
from pseudosim.metrics.collision import CONE, bearing_cosine
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.ground import Ground, is_astray
from pseudosim.simulation.objects import LOOK_AHEAD, SPANS, Objects, span_steps
from pseudosim.simulation.state import DT, X, Y, box_of, speed_of

MOVING_SPEED = 0.005


@inline
def _first_hit(
    states: Floats, vehicle: Vehicle, objects: Objects, index: int, spans: int, stop: int
) -> tuple[int, int]:
    for span in range(SPANS):
        if not spans >> span & 1:
            continue
        first, end = span_steps(span)
        for step in range(first, min(end, stop)):
            ego, speed = box_of(states[step], vehicle), speed_of(states[step])
            if speed < MOVING_SPEED:
                continue
            for ahead in range(0, LOOK_AHEAD + 1, 3):
                other = load(objects.boxes[index, step + ahead], 0)
                if objects.present[index, step + ahead] and touches(advanced(ego, speed * ahead * DT), other):
                    return step, step + ahead
    return -1, -1


@kernel
def first_infraction(states: Floats, vehicle: Vehicle, ground: Ground, objects: Objects, near: Ints) -> tuple[int, int]:
    """The step and the object, or −1. Steps whose look-ahead would outlast the objects are not tested."""
    found, stop = (-1, -1), min(len(states), objects.boxes.shape[1] - LOOK_AHEAD)
    for index in range(len(near)):
        step, later = _first_hit(states, vehicle, objects, index, near[index], stop) if near[index] else (-1, -1)
        if step < 0:
            continue
        state = states[step]
        bearing = bearing_cosine(state, load(objects.boxes[index, later], 0))
        if bearing < -CONE:
            continue
        if (
            bearing > CONE
            or in_region(ground.polygons, ground.junctions, state[X], state[Y])
            or is_astray(ground, box_of(state, vehicle))
        ):
            found, stop = (step, index), step
    return found
