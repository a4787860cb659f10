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
def idm_acceleration(idm: Idm, speed: float, target_speed: float, gap: float, leader_speed: float) -> float:
    closing = speed * (speed - leader_speed) / (2 * math.sqrt(idm.acceleration * idm.braking))
    crowding = (idm.min_gap_m + idm.headway_s * speed + closing) / max(gap, idm.min_gap_m)
    wanted = idm.acceleration * (1 - (speed / target_speed) ** idm.exponent - crowding * crowding)
    return min(max(wanted, -idm.braking), idm.acceleration)
