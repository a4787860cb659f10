"""The simulation's clock, and the columns of an ego state."""

import math

import numpy as np

from pseudosim.compiled import inline
from pseudosim.geometry.boxes import Box
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.vehicle import Vehicle

DT = 0.1
STEPS = 41  # 0 to 4 s, both included
STEPS_PER_FRAME = 5

# NAVSIM's eleven values, at the rear axle and in the ego's own axes, then the heading's cosine and sine.
X, Y, HEADING, VX, VY, AX, AY, STEERING, STEERING_RATE, YAW_RATE, YAW_ACCELERATION, COS, SIN = range(13)
PUBLIC_COLUMNS = 11
COLUMNS = 13


def logged_states(ego: Floats) -> Floats:
    """States from rows of `Scene.ego`. A log has no steering or yaw rate, so they start at zero even in a bend."""
    states = np.zeros((*ego.shape[:-1], COLUMNS))
    states[..., : ego.shape[-1]] = ego
    states[..., COS], states[..., SIN] = np.cos(ego[..., HEADING]), np.sin(ego[..., HEADING])
    return states


def resampled_ego(ego: Floats, times: Ints, wanted: Ints) -> Floats:
    """Rows of `Scene.ego` at other times, linearly."""
    columns = [np.unwrap(column) if index == HEADING else column for index, column in enumerate(ego.T)]
    return np.column_stack([np.interp(wanted, times, column) for column in columns])


@inline
def speed_of(state: Floats) -> float:
    return math.sqrt(state[VX] * state[VX] + state[VY] * state[VY])


@inline
def box_of(state: Floats, vehicle: Vehicle) -> Box:
    centre = (vehicle.front - vehicle.rear) / 2
    x, y = state[X] + centre * state[COS], state[Y] + centre * state[SIN]
    return Box(x, y, state[COS], state[SIN], (vehicle.front + vehicle.rear) / 2, vehicle.width / 2)
