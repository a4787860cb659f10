"""Moves the traffic around each rollout, and judges the two rules that depend on it."""

from typing import NamedTuple

import numpy as np

from pseudosim.compiled import builder
from pseudosim.metrics.collision import no_collision
from pseudosim.metrics.time_to_collision import first_infraction
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.ground import Ground
from pseudosim.simulation.objects import SPANS, Objects, find_near
from pseudosim.simulation.traffic import Traffic, make_workspace, react


class Encounters(NamedTuple):
    nc: Floats
    nc_step: Ints  # −1 where there is none, as in the next three
    nc_object: Ints
    ttc_step: Ints
    ttc_object: Ints
    reference_nc: Floats  # NAVSIM scores the progress reference in the traffic that reacted to the rollout


@builder
def encounters(
    rollouts: Floats, reference: Floats, vehicle: Vehicle, ground: Ground, objects: Objects, traffic: Traffic
) -> Encounters:
    """`reference` holds one rollout or none. Traffic is written into `objects`, so give each thread its own."""
    values, found = np.empty((2, len(rollouts))), np.empty((4, len(rollouts)), np.int64)
    near, near_reference, wanted = np.zeros((3, len(objects.present)), np.int64)
    sweep, work = np.empty((SPANS + 1, 4)), make_workspace(traffic)
    if len(reference):
        find_near(objects, reference[0], vehicle, sweep, near_reference)
    reacts, reference_nc = len(traffic.objects) > 1, 1.0
    for rollout in range(len(rollouts)):
        states = rollouts[rollout]
        find_near(objects, states, vehicle, sweep, near)
        if reacts:
            for index in range(len(wanted)):
                wanted[index] = near[index] | near_reference[index]
            react(traffic, work, states, vehicle, wanted, objects)
        values[0, rollout], found[0, rollout], found[1, rollout] = no_collision(states, vehicle, ground, objects, near)
        found[2, rollout], found[3, rollout] = first_infraction(states, vehicle, ground, objects, near)
        if len(reference) and (reacts or rollout == 0):
            reference_nc = no_collision(reference[0], vehicle, ground, objects, near_reference)[0]
        values[1, rollout] = reference_nc
    return Encounters(values[0], found[0], found[1], found[2], found[3], values[1])
