"""Gives each candidate start a history: the nearest human drive, bent smoothly onto it."""

from typing import NamedTuple

import numpy as np

from pseudosim.metrics.comfort import HISTORY_FILTERS, NO_HISTORY, broken_bounds
from pseudosim.scene.arrays import Bools, Floats
from pseudosim.scene.poses import rotate, wrap
from pseudosim.scene.scene import HISTORY, NOW, Scene
from pseudosim.simulation.state import AX, AY, DT, HEADING, STEPS_PER_FRAME, VX, logged_states
from pseudosim.starts.grid import Grid
from pseudosim.starts.library import FRAMES_AFTER, FRAMES_BEFORE, MAX_CURVATURE, MotionLibrary, fit_drives, positions_of

MAX_STEERING_RATE = 0.8  # rad/s
_TRIES = 8  # nearest drives, of which the first that stays drivable is taken
_SHIFT_M = 0.1  # so small a miss is made up by moving the whole drive, which a standing car needs


class Matches(NamedTuple):
    approaches: Floats  # (N, 41, 7) as `Scene.ego`, but in the scene's ego frame; zero where there is none
    found: Bools  # some drive ends near the point
    drivable: Bools


def own_drive(scene: Scene) -> tuple[Floats, Floats]:
    window = slice(NOW - FRAMES_BEFORE, NOW + FRAMES_AFTER + 1)
    return fit_drives(scene.ego[None, window, :3], scene.times_us[None, window])[:2]


def match(scene: Scene, points: Floats, library: MotionLibrary, grid: Grid) -> Matches:
    """`points` is (N, 2) in the ego frame. The scene's own drive is always among those tried."""
    outlines = library.outlines
    alike = np.flatnonzero(
        (np.abs(outlines[:, 0] - scene.ego[NOW, VX]) <= grid.speed_tolerance)
        & (np.abs(outlines[:, 1] - scene.ego[NOW, AX]) <= grid.acceleration_tolerance)
        & (np.abs(wrap(outlines[:, 4] - scene.human_plan[-1, 2])) <= np.radians(grid.heading_tolerance_deg))
    )
    own_speeds, own_headings = own_drive(scene)
    speeds = np.concatenate([own_speeds, library.speeds[alike]])
    headings = np.concatenate([own_headings, library.headings[alike]])
    ends = np.concatenate([positions_of(own_speeds, own_headings)[:, -1], outlines[alike, 2:4]])
    misses = np.hypot(points[:, :1] - ends[:, 0], points[:, 1:] - ends[:, 1])
    nearest = np.argsort(misses, axis=1, kind="stable")[:, :_TRIES]
    point, rank = np.nonzero(np.take_along_axis(misses, nearest, axis=1) <= grid.max_bend_m)
    chosen = nearest[point, rank]
    tried = bend(speeds[chosen], headings[chosen], points[point])
    # A human who braked harder than the grid reckons with showed that it can be done.
    hardest = np.maximum(1.05 * np.abs(np.diff(speeds[chosen])).max(axis=1) / DT, grid.acceleration)
    good = np.flatnonzero(is_drivable(tried, scene.vehicle.wheelbase, hardest))
    matched, first = np.unique(point[good], return_index=True)
    approaches, everyone = np.zeros((len(points), *tried.shape[1:])), np.arange(len(points))
    approaches[matched] = tried[good[first]]
    return Matches(approaches, np.isin(everyone, point), np.isin(everyone, matched))


def bend(speeds: Floats, headings: Floats, targets: Floats) -> Floats:
    """(N, 41, 7) drives that end on the targets, with the headings that they ended with before.

    A miss along the final heading is made up by steady extra acceleration, one across it by an S-shaped swerve.
    """
    positions = positions_of(speeds, headings)
    miss = targets - positions[:, -1]
    shift = miss * np.minimum(_SHIFT_M / np.maximum(np.hypot(*miss.T), 1e-12), 1.0)[:, None]
    along, across = rotate(miss - shift, -headings[:, -1]).T[..., None]
    arcs = positions_of(speeds + 1e-6, np.zeros_like(headings))[..., 0]
    share, length = arcs / arcs[:, -1:], arcs[:, -1:]
    offset = np.stack([along * share**2, across * share**3 * (10 - 15 * share + 6 * share**2)], axis=-1)
    slope = np.stack([along * 2 * share, across * 30 * (share * (1 - share)) ** 2], axis=-1) / length[..., None]
    tangent = rotate(slope, headings[:, -1:] - headings) + np.array([1.0, 0.0])
    drives = np.zeros((*speeds.shape, 7))
    drives[..., :2] = positions + shift[:, None] + rotate(offset, headings[:, -1:])
    drives[..., HEADING] = headings + np.arctan2(tangent[..., 1], tangent[..., 0])
    drives[..., VX] = speeds * np.hypot(tangent[..., 0], tangent[..., 1])
    drives[..., AX] = np.gradient(drives[..., VX], DT, axis=1)
    drives[..., AY] = drives[..., VX] * np.gradient(drives[..., HEADING], DT, axis=1)
    return drives


def is_drivable(drives: Floats, wheelbase: float, acceleration: Floats) -> Bools:
    """Forwards, within a car's steering and the given acceleration, and with a history that does not itself fail HC."""
    moves, turns = np.diff(drives[..., :2], axis=1), np.diff(drives[..., HEADING], axis=1)
    travel, slip = np.moveaxis(rotate(moves, -(drives[:, :-1, HEADING] + turns / 2)), -1, 0)
    steering = np.arctan(wheelbase * turns / np.maximum(travel, 1e-9))
    rolling = np.minimum(travel[:, 1:], travel[:, :-1]) > DT  # at a crawl the wheels may be turned freely
    history = logged_states(drives[:, -HISTORY * STEPS_PER_FRAME - 1 :])
    return (
        (travel >= -1e-9).all(axis=1)
        & (np.abs(travel - DT * (drives[:, 1:, VX] + drives[:, :-1, VX]) / 2) <= 0.02).all(axis=1)
        & (np.abs(slip) <= 0.01).all(axis=1)
        & (np.abs(turns) <= 1.01 * MAX_CURVATURE * travel + 1e-6).all(axis=1)
        & (np.abs(np.diff(steering, axis=1)) * rolling <= MAX_STEERING_RATE * DT).all(axis=1)
        & (np.abs(drives[..., [AX, AY]]) <= acceleration[:, None, None]).all(axis=(1, 2))
        & (broken_bounds(history, NO_HISTORY, 0.0, HISTORY_FILTERS) == 0)
    )
