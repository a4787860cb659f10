"""The grid of candidate starts around where the human was after 4 s."""

from typing import NamedTuple

import numpy as np

from pseudosim.geometry.paths import ARC, make_paths, pose_at, project
from pseudosim.scene.arrays import Floats, Ragged
from pseudosim.scene.poses import to_local, to_world, wrap
from pseudosim.scene.scene import FRAME_S, HORIZON, NOW, Scene
from pseudosim.starts.grid import Grid

_SPACING_M = 0.5
_SECONDS = HORIZON * FRAME_S


class Candidates(NamedTuple):
    longitudinal_m: Floats  # along the way, from the human's position
    lateral_m: Floats  # to the left
    poses: Floats  # (N, 3) in the scene's ego frame, heading along the way


def sample(scene: Scene, centerline: Floats, grid: Grid) -> Candidates:
    speed = max(float(scene.ego[NOW, 3]), 0.0)
    braking_s = min(speed / grid.acceleration, _SECONDS)
    shortest = braking_s * (speed - grid.acceleration * braking_s / 2)
    longest = _SECONDS * (speed + grid.acceleration * _SECONDS / 2)

    human = scene.ego[NOW + HORIZON, :3]
    way = make_paths(Ragged.of([_way(scene, centerline, longest)], np.empty((0, 2)))).values
    reached = _arc_of_human(scene)
    step = grid.longitudinal_step_m
    stations = step * np.arange(min(np.ceil((shortest - reached) / step), 0), max((longest - reached) // step, 0) + 1)
    centres = np.array([pose_at(way, 0, len(way) - 1, reached + along) if along else human for along in stations])
    sides = int(grid.lateral_reach_m / grid.lateral_step_m + 1e-9)
    offsets = np.zeros((2 * sides + 1, 3))
    offsets[:, 1] = grid.lateral_step_m * np.arange(-sides, sides + 1)
    poses = to_local(to_world(offsets, centres[:, None]), scene.pose).reshape(-1, 3)
    return Candidates(np.repeat(stations, len(offsets)) + 0.0, np.tile(offsets[:, 1], len(stations)), poses)


def _curve(poses: Floats) -> Floats:
    """Points of a smooth curve through poses. Those where the car stood or reversed add nothing."""
    points, before = [poses[:1, :2]], poses[0]
    for pose in poses[1:]:
        chord = to_local(pose, before)[0]
        if chord < _SPACING_M:
            continue
        share = np.linspace(0, 1, int(chord / _SPACING_M) + 1)[1:, None]
        leaving, arriving = (chord * np.array([np.cos(end[2]), np.sin(end[2])]) for end in (before, pose))
        bulge = share * (1 - share) * ((1 - share) * leaving - share * arriving)
        points.append(before[:2] + share**2 * (3 - 2 * share) * (pose[:2] - before[:2]) + bulge)
        before = pose
    return np.concatenate(points)


def _arc_of_human(scene: Scene) -> float:
    points = np.concatenate([_curve(scene.ego[NOW : NOW + HORIZON + 1, :3]), scene.ego[NOW + HORIZON, None, :2]])
    return float(np.hypot(*np.diff(points, axis=0).T).sum())


def _way(scene: Scene, centerline: Floats, length: float) -> Floats:
    """Where the human drove; after that, beside the route's centerline if it left off near it; then straight on."""
    poses, last = list(scene.ego[NOW:, :3]), len(centerline) - 1
    arc, offset = project(centerline, poses[-1][0], poses[-1][1], np.inf)
    beside = to_local(poses[-1], np.array(pose_at(centerline, 0, last, arc)))
    if offset < 4.0 and abs(wrap(beside[2])) < np.radians(30):
        onward = np.arange(arc + 2.0, min(arc + length, centerline[last, ARC]), 2.0)
        line = np.array([pose_at(centerline, 0, last, along) for along in onward]).reshape(-1, 3)
        poses += list(to_world(np.array([0.0, beside[1], 0.0]), line))
    return _curve(np.array([*poses, to_world(np.array([length, 0.0, 0.0]), poses[-1])]))
