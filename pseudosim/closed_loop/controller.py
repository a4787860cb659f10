"""nuPlan's controller: NAVSIM's tracker and bicycle, but refitted to a new trajectory at every step."""

import math

import numpy as np

from pseudosim.compiled import builder, inline
from pseudosim.geometry.boxes import wrapped
from pseudosim.scene.arrays import Floats
from pseudosim.simulation.bicycle import advance
from pseudosim.simulation.state import DT, HEADING, X, Y
from pseudosim.simulation.tracker import PREVIEW, commands, fit_curvatures

_JERK_PENALTY = 1e-4 / DT**2


@inline
def _fit_speeds(travel: Floats, bands: Floats) -> None:
    """Turn each move's travel into a speed, penalising second differences. `bands` is zeroed (3, moves + 2) space."""
    moves = len(travel)
    diagonal, near, far = bands[0], bands[1], bands[2]
    for move in range(moves):
        diagonal[move] += DT * DT
        travel[move] *= DT
        if move + 2 < moves:
            diagonal[move] += _JERK_PENALTY
            diagonal[move + 1] += 4 * _JERK_PENALTY
            diagonal[move + 2] += _JERK_PENALTY
            near[move] -= 2 * _JERK_PENALTY
            near[move + 1] -= 2 * _JERK_PENALTY
            far[move] += _JERK_PENALTY
    for move in range(moves - 1):
        first, second = near[move] / diagonal[move], far[move] / diagonal[move]
        diagonal[move + 1] -= first * near[move]
        near[move + 1] -= first * far[move]
        diagonal[move + 2] -= second * far[move]
        travel[move + 1] -= first * travel[move]
        if move + 2 < moves:
            travel[move + 2] -= second * travel[move]
    for move in range(moves - 1, -1, -1):
        pull = near[move] * travel[min(move + 1, moves - 1)] + far[move] * travel[min(move + 2, moves - 1)]
        travel[move] = (travel[move] - pull) / diagonal[move]


@inline
def _pose_at(poses: Floats, place: float) -> tuple[float, float, float]:
    index = min(int(place), len(poses) - 2)
    before, after, share = poses[index], poses[index + 1], place - index
    heading = before[HEADING] + share * wrapped(after[HEADING] - before[HEADING])
    return before[X] + share * (after[X] - before[X]), before[Y] + share * (after[Y] - before[Y]), heading


@builder
def track(now: Floats, then: Floats, poses: Floats, interval_s: float, wheelbase: float, dt: float) -> None:
    """Write into `then` the state `dt` after `now`, following world poses that begin at the present."""
    moves = int((len(poses) - 1) * interval_s / DT + 1e-6)
    speeds, turns, certainty, curvatures = np.empty(moves), np.empty(moves), np.empty(moves), np.empty(moves + PREVIEW)
    x, y, heading = _pose_at(poses, 0.0)
    offset = (now[Y] - y) * math.cos(heading) - (now[X] - x) * math.sin(heading)
    heading_error = wrapped(now[HEADING] - heading)
    for move in range(moves):
        next_x, next_y, next_heading = _pose_at(poses, (move + 1) * DT / interval_s)
        speeds[move] = (next_x - x) * math.cos(heading) + (next_y - y) * math.sin(heading)
        turns[move] = wrapped(next_heading - heading)
        x, y, heading = next_x, next_y, next_heading
    _fit_speeds(speeds, np.zeros((3, moves + 2)))
    fit_curvatures(speeds, turns, curvatures[:moves], certainty)
    for ahead in range(PREVIEW):
        curvatures[moves + ahead] = curvatures[moves - 1]
    acceleration, rate = commands(now, offset, heading_error, speeds[min(PREVIEW, moves - 1)], curvatures, wheelbase)
    advance(now, then, acceleration, rate, wheelbase, dt)
