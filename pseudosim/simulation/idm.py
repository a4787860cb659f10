"""The intelligent driver model, as nuPlan has it."""

import math
from typing import NamedTuple

from pseudosim.compiled import inline


class Idm(NamedTuple):
    min_gap_m: float = 1.0
    headway_s: float = 1.5
    acceleration: float = 1.0
    braking: float = 2.0
    exponent: int = 4


@inline
def crowding(idm: Idm, speed: float, gap: float, leader_speed: float) -> float:
    """The gap that the driver wants, as a multiple of the one that there is. It can be negative."""
    closing = speed * (speed - leader_speed) / (2 * math.sqrt(idm.acceleration * idm.braking))
    return (idm.min_gap_m + idm.headway_s * speed + closing) / max(gap, idm.min_gap_m)


@inline
def idm_acceleration(idm: Idm, speed: float, target_speed: float, gap: float, leader_speed: float) -> float:
    wanted = idm.acceleration * (
        1 - (speed / target_speed) ** idm.exponent - crowding(idm, speed, gap, leader_speed) ** 2
    )
    return min(max(wanted, -idm.braking), idm.acceleration)
