"""The kinematic bicycle, with first-order lags on acceleration and steering."""

import math

from pseudosim.compiled import inline
from pseudosim.geometry.boxes import wrapped
from pseudosim.scene.arrays import Floats
from pseudosim.simulation.state import (
    AX,
    AY,
    COS,
    HEADING,
    SIN,
    STEERING,
    STEERING_RATE,
    VX,
    VY,
    YAW_ACCELERATION,
    YAW_RATE,
    X,
    Y,
)

ACCELERATION_LAG_S = 0.2
STEERING_LAG_S = 0.05
MAX_STEERING = math.pi / 3


@inline
def advance(now: Floats, then: Floats, acceleration: float, steering_rate: float, wheelbase: float, dt: float) -> None:
    """Write into `then` the state that follows `now` under these commands. `now[YAW_RATE]` matches its steering."""
    then[X] = now[X] + dt * now[VX] * now[COS]
    then[Y] = now[Y] + dt * now[VX] * now[SIN]
    then[HEADING] = wrapped(now[HEADING] + dt * now[YAW_RATE])
    then[COS], then[SIN] = math.cos(then[HEADING]), math.sin(then[HEADING])
    then[AX] = now[AX] + dt / (dt + ACCELERATION_LAG_S) * (acceleration - now[AX])
    then[VX] = now[VX] + dt * then[AX]
    then[VY] = then[AY] = 0.0
    then[STEERING_RATE] = dt / (dt + STEERING_LAG_S) * steering_rate
    then[STEERING] = min(max(now[STEERING] + dt * then[STEERING_RATE], -MAX_STEERING), MAX_STEERING)
    then[YAW_RATE] = then[VX] * math.tan(then[STEERING]) * (1 / wheelbase)
    then[YAW_ACCELERATION] = (then[YAW_RATE] - now[YAW_RATE]) * (1 / dt)
