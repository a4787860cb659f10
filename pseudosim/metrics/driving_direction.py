"""DDC: little distance is driven off the route. Despite the name, heading plays no part."""

import math

import numpy as np

from pseudosim.compiled import builder
from pseudosim.geometry.regions import in_region
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.ground import Ground
from pseudosim.simulation.state import box_of

WINDOW = 11  # steps


def driving_direction(metres: Floats) -> Floats:
    return 0.5 * (metres < 2.0) + 0.5 * (metres < 6.0)


@builder
def most_off_route(rollouts: Floats, vehicle: Vehicle, ground: Ground, spare_junctions: bool) -> tuple[Floats, Ints]:
    """The most metres that the centre travels off the route within one window, and the step that ends the window."""
    metres, steps = np.zeros(len(rollouts)), np.zeros(len(rollouts), np.int64)
    total = np.zeros(rollouts.shape[1])
    for rollout in range(len(rollouts)):
        for step in range(1, rollouts.shape[1]):
            box, total[step] = box_of(rollouts[rollout, step], vehicle), total[step - 1]
            if in_region(ground.polygons, ground.route, box.x, box.y):
                continue
            if spare_junctions and in_region(ground.polygons, ground.junctions, box.x, box.y):
                continue
            before = box_of(rollouts[rollout, step - 1], vehicle)
            total[step] += math.sqrt((box.x - before.x) ** 2 + (box.y - before.y) ** 2)
            if total[step] - total[max(step - WINDOW, 0)] > metres[rollout]:
                metres[rollout], steps[rollout] = total[step] - total[max(step - WINDOW, 0)], step
    return metres, steps
