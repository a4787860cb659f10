"""The LQR tracker: fit speed and curvature to the reference poses, then steer the bicycle along them."""

import math

import numpy as np

from pseudosim.compiled import builder, inline
from pseudosim.geometry.boxes import wrapped
from pseudosim.scene.arrays import Floats
from pseudosim.simulation.bicycle import advance
from pseudosim.simulation.state import COLUMNS, COS, DT, HEADING, SIN, STEERING, STEPS, VX, X, Y

MOVES = STEPS - 1
PREVIEW = 10  # steps that the tracker looks ahead
STOPPING_SPEED = 0.2


def _speed_fit() -> Floats:
    """Row i: what a metre of travel in move i adds to each fitted speed.

    NAVSIM means to penalise jerk, but all its terms except the last penalise acceleration.
    """
    accelerations = np.diff(np.eye(MOVES), axis=0) / DT
    penalised = np.vstack([accelerations[:-2], accelerations[-1] - accelerations[-2]])
    return np.ascontiguousarray(DT * np.linalg.inv(DT**2 * np.eye(MOVES) + 1e-4 * penalised.T @ penalised))


_SPEED_FIT = _speed_fit()


@inline
def fit_curvatures(speeds: Floats, turns: Floats, curvatures: Floats, certainty: Floats) -> None:
    """Minimise Σ (turn − dt·speed·curvature)² + Σ (change of curvature)² + 1e-10·(first curvature)².

    The system is tridiagonal. Eliminating on the diagonal's excess over 1 keeps all digits when speeds are near zero.
    """
    carried, pull = 1e-10, 0.0
    for move in range(len(speeds)):
        travel = DT * speeds[move]
        certainty[move], curvatures[move] = carried + travel * travel, pull + travel * turns[move]
        fade = 1.0 / (1.0 + certainty[move])
        carried, pull = certainty[move] * fade, curvatures[move] * fade
    curvatures[-1] /= certainty[-1]
    for move in range(len(speeds) - 2, -1, -1):
        curvatures[move] = (curvatures[move] + curvatures[move + 1]) * (1.0 / (1.0 + certainty[move]))


@inline
def commands(
    state: Floats, offset: float, heading_error: float, target_speed: float, preview: Floats, wheelbase: float
) -> tuple[float, float]:
    """Acceleration and steering rate. `offset` is to the left of the reference; `preview` has its next curvatures."""
    speed = state[VX]
    if target_speed <= STOPPING_SPEED and speed <= STOPPING_SPEED:
        return 0.5 * (target_speed - speed), 0.0
    acceleration = 10 / 11 * (target_speed - speed)
    # Roll the errors forward, and beside them their response to a unit steering rate.
    curvature = state[STEERING] * (1 / wheelbase)
    offset_response, heading_response = 0.0, 0.0
    for ahead in range(PREVIEW):
        travel = DT * (speed + ahead * DT * acceleration)
        offset += travel * heading_error
        heading_error += travel * (curvature - preview[ahead])
        offset_response += travel * heading_response
        heading_response += travel * (ahead * DT / wheelbase)
    pull = offset_response * offset + 10 * heading_response * wrapped(heading_error)
    return acceleration, -pull / (offset_response**2 + 10 * heading_response**2 + 1)


@builder
def drive(references: Floats, initial: Floats, wheelbase: float) -> Floats:
    """(N, 41, COLUMNS) states from (N, 41, 3) world poses. Rollouts do not affect each other."""
    states = np.empty((len(references), STEPS, COLUMNS))
    cos, sin, speeds, turns = np.empty(MOVES), np.empty(MOVES), np.empty(MOVES), np.empty(MOVES)
    curvatures, certainty = np.empty(MOVES + PREVIEW), np.empty(MOVES)
    for plan in range(len(references)):
        reference, rollout = references[plan], states[plan]
        for move in range(MOVES):
            speeds[move] = 0.0
        for move in range(MOVES):
            here, there = reference[move], reference[move + 1]
            cos[move], sin[move] = math.cos(here[HEADING]), math.sin(here[HEADING])
            turns[move] = wrapped(there[HEADING] - here[HEADING])
            travel = (there[X] - here[X]) * cos[move] + (there[Y] - here[Y]) * sin[move]
            for other in range(MOVES):
                speeds[other] += _SPEED_FIT[move, other] * travel
        fit_curvatures(speeds, turns, curvatures[:MOVES], certainty)
        for ahead in range(PREVIEW):
            curvatures[MOVES + ahead] = curvatures[MOVES - 1]
        for column in range(COLUMNS):
            rollout[0, column] = initial[column]
        for move in range(MOVES):
            state, pose = rollout[move], reference[move]
            offset = (state[Y] - pose[Y]) * cos[move] - (state[X] - pose[X]) * sin[move]
            heading_error, target = wrapped(state[HEADING] - pose[HEADING]), speeds[min(move + PREVIEW, MOVES - 1)]
            acceleration, rate = commands(state, offset, heading_error, target, curvatures[move:], wheelbase)
            advance(state, rollout[move + 1], acceleration, rate, wheelbase, DT)
    return states


@builder
def largest_offsets(rollouts: Floats, references: Floats) -> Floats:
    """How far each rollout gets from the line of its plan. The tracker ignores lag along it, and so does this."""
    offsets = np.zeros(len(rollouts))
    for plan in range(len(rollouts)):
        reference, nearest = references[plan], 0
        for state in rollouts[plan]:
            while nearest < MOVES and _along(state, reference[nearest + 1]) <= 0.0:
                nearest += 1
            pose = reference[nearest]
            offsets[plan] = max(
                offsets[plan], abs((pose[Y] - state[Y]) * state[COS] - (pose[X] - state[X]) * state[SIN])
            )
            if nearest == MOVES:
                break
    return offsets


@inline
def _along(state: Floats, pose: Floats) -> float:
    return (pose[X] - state[X]) * state[COS] + (pose[Y] - state[Y]) * state[SIN]
