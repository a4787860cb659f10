"""The closed-loop metrics that read the other objects: collisions and time to collision."""

import math

from pseudosim.compiled import builder
from pseudosim.geometry.boxes import advanced, load, touches
from pseudosim.metrics.collision import AT_FAULT, CONE, SIDEWAYS, bearing_cosine, blame
from pseudosim.metrics.time_to_collision import MOVING_SPEED
from pseudosim.scene.arrays import Bools, Floats
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.objects import LOOK_AHEAD, STOPPED_SPEED
from pseudosim.simulation.state import DT, box_of, speed_of


@builder
def contacts(
    states: Floats,
    vehicle: Vehicle,
    boxes: Floats,
    speeds: Floats,
    present: Bools,
    is_agent: Bools,
    in_one_lane: Bools,
    in_junction: Bools,
) -> tuple[float, float]:
    """The collision score and the time-to-collision score. An object is judged once, at its first contact."""
    collision, time_to_collision = 1.0, 1.0
    for index in range(len(boxes)):
        for step in range(len(states)):
            if not present[index, step]:
                continue
            state, other, speed = states[step], load(boxes[index, step], 0), speeds[index, step]
            ego, ego_speed = box_of(state, vehicle), speed_of(state)
            reach = ego.half_length + ego.half_width + other.half_length + other.half_width + ego_speed + speed
            if math.fabs(other.x - ego.x) > reach or math.fabs(other.y - ego.y) > reach:
                continue
            if touches(ego, other):
                verdict = blame(state, ego, other, speed <= STOPPED_SPEED)
                if verdict == AT_FAULT or (verdict == SIDEWAYS and not in_one_lane[step]):
                    collision, time_to_collision = 0.0 if is_agent[index] else max(collision - 0.5, 0.0), 0.0
                break
            widest = -CONE if in_junction[step] or not in_one_lane[step] else CONE
            if ego_speed > MOVING_SPEED and bearing_cosine(state, other) > widest:
                for ahead in range(1, LOOK_AHEAD + 1):
                    if touches(advanced(ego, ego_speed * ahead * DT), advanced(other, speed * ahead * DT)):
                        time_to_collision = 0.0
    return collision, time_to_collision
