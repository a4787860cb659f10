"""The Gaussians that training starts from, still without colour. They are finest near the path."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import logit

from pseudosim.reconstruction.footage import Footage
from pseudosim.reconstruction.gaussians import Gaussians
from pseudosim.reconstruction.graph import FIRST_ACTOR, GROUND, SKY, WORLD, SceneGraph
from pseudosim.reconstruction.ground import REACH_M, Ground, fit_ground
from pseudosim.reconstruction.rasterisers.base import COLOUR, LOG_SCALE, OPACITY, QUATERNION, ROWS, SHEEN
from pseudosim.reconstruction.rigid import moved, quaternions, upright
from pseudosim.reconstruction.sky import carved
from pseudosim.reconstruction.stereo import stereo_points
from pseudosim.scene.arrays import Floats
from pseudosim.threads import available

SHARES = {WORLD: 0.32, GROUND: 0.14, SKY: 0.02, FIRST_ACTOR: 0.05}  # of the budget; the rest is left to grow
CLOSE_M = 6.0  # nothing is resolved more finely than from this distance
SKY_M = 3000.0
GROUND_THICKNESS_M = 0.005
VOTES = 3
CORE = 0.8  # of an actor's box
KERB_M = 0.15  # returns up to this height belong to the ground


class DrivenPath:
    """The line that the ego drove."""

    def __init__(self, ego: Floats) -> None:
        places = ego[:, :3, 3]
        driven = np.concatenate([[0], np.linalg.norm(np.diff(places, axis=0), axis=1).cumsum()])
        self.points = np.stack([np.interp(np.arange(0, driven[-1] + 0.5, 0.5), driven, axis) for axis in places.T], 1)
        self._tree = KDTree(self.points[::4], leafsize=4)

    def distance(self, points: np.ndarray) -> np.ndarray:
        return np.maximum(self._tree.query(points, eps=0.05, workers=available())[0], CLOSE_M)


def seeds(footage: Footage, graph: SceneGraph, budget: int) -> tuple[Gaussians, Ground]:
    path, frames = DrivenPath(graph.ego), np.flatnonzero(~footage.held_out).tolist()
    sweeps = [graph.sweep(footage, frame) for frame in frames]
    still = np.concatenate([points[owner < 0] for points, owner in sweeps])
    ground = fit_ground(still, path.points)
    raised = _thinned(still[np.abs(still[:, 2] - ground.height(still)) > KERB_M], 0.08)
    guessed = _beyond(raised, stereo_points(footage, graph), ground, path)
    raised = np.concatenate([raised, carved(guessed, footage, graph)])
    parts = [
        _world(raised, path, budget * SHARES[WORLD]),
        _ground(ground, path, budget * SHARES[GROUND]),
        _sky(int(budget * SHARES[SKY])),
    ]
    actors = graph.actors
    nearest = nearest_passes(graph)
    grain = np.sqrt((actors.size.prod(1) / nearest**2).sum() * 2 / (budget * SHARES[FIRST_ACTOR]))
    for actor, (size, spacing) in enumerate(zip(actors.size, (nearest * grain).clip(0.06, 0.6), strict=True)):
        to_box = np.linalg.inv(upright(actors.pose[actor, frames]))
        points = np.concatenate(
            [moved(box, points[owner == actor]) for box, (points, owner) in zip(to_box, sweeps, strict=True)]
        )
        parts.append(_actor(points, size, spacing, FIRST_ACTOR + actor))
    return _joined(parts), ground


def nearest_passes(graph: SceneGraph) -> Floats:
    """How close each actor comes to the ego."""
    return np.linalg.norm(graph.actors.pose[..., :3] - graph.ego[:, :3, 3], axis=2).min(1).clip(CLOSE_M)


def _voxels(points: np.ndarray, size: np.ndarray | float) -> np.ndarray:
    cells = np.floor(points / np.reshape(size, (-1, 1))).astype(np.int64) + 2**19
    return np.unique(cells @ [2**40, 2**20, 1], return_inverse=True)[1]


def _thinned(points: np.ndarray, size: np.ndarray | float) -> np.ndarray:
    """The mean of each voxel."""
    voxel = _voxels(points, size)
    return (np.stack([np.bincount(voxel, axis) for axis in points.T], 1) / np.bincount(voxel)[:, None]).astype(
        np.float32
    )


def _coarseness(path: DrivenPath, points: np.ndarray) -> np.ndarray:
    """The distance from the path, rounded to a power of √2."""
    return 2 ** (np.rint(2 * np.log2(path.distance(points))) / 2)


def _beyond(lidar: np.ndarray, by_photo: list[np.ndarray], ground: Ground, path: DrivenPath) -> np.ndarray:
    """The stereo points that several photos agree on, away from the LiDAR's."""
    points = np.concatenate([np.empty((0, 3), np.float32), *by_photo])
    photo = np.repeat(np.arange(len(by_photo)), [len(found) for found in by_photo])
    coarseness = _coarseness(path, points)
    voxel = _voxels(points, coarseness * 0.06)
    votes = np.bincount(np.unique(voxel * (len(by_photo) + 1) + photo) // (len(by_photo) + 1))
    kept = (votes[voxel] >= VOTES) & (points[:, 2] > ground.height(points) + 2.5)
    points, coarseness = points[kept], coarseness[kept]
    return points[
        KDTree(lidar).query(points, distance_upper_bound=5, workers=available())[0] > np.minimum(coarseness * 0.04, 4)
    ]


def _world(points: np.ndarray, path: DrivenPath, count: float) -> Gaussians:
    coarseness, grain = _coarseness(path, points), 0.02
    for _ in range(3):
        grain = max(0.008, grain * np.sqrt((_voxels(points, coarseness * grain).max(initial=0) + 1) / count))
    points = _thinned(points, coarseness * grain)
    return _fitted(points, path.distance(points) * grain, WORLD)


def _actor(points: np.ndarray, size: Floats, spacing: float, node: int) -> Gaussians:
    points = points[points[:, 2] > KERB_M - size[2] / 2]
    points = _thinned(np.concatenate([points, points * [1, -1, 1]]), spacing)  # one side stands in for the other
    return _joined([_fitted(points, np.full(len(points), spacing), node), _core(size, spacing, node)])


def _core(size: Floats, spacing: float, node: int) -> Gaussians:
    """A body and a cabin inside the box, so that an actor is solid from a side that the drive never saw."""
    counts = np.rint(size * CORE / max(spacing, 0.3)).astype(int).clip(2, [8, 4, 5]).tolist()
    places = (np.indices(counts).reshape(3, -1).T + 0.5) / counts - 0.5
    places = places[(places[:, 2] < 0.1) | (np.abs(places[:, 0]) < 0.3)]
    cell = size * CORE / counts
    scales, turns = np.tile(cell * 0.55, (len(places), 1)), np.tile([1.0, 0, 0, 0], (len(places), 1))
    return _gaussians(places * size * CORE, scales, turns, 0.9, node)


def _joined(parts: list[Gaussians]) -> Gaussians:
    return Gaussians(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _fitted(points: np.ndarray, spacing: np.ndarray, node: int) -> Gaussians:
    """Shaped like their neighbourhoods, so flat on walls."""
    if len(points) < 8:
        return Gaussians(np.empty((0, ROWS), np.float32), np.empty(0, np.int32))
    around = points[KDTree(points).query(points, 8, workers=available())[1]]
    around = around - around.mean(1, keepdims=True)
    variances, axes = np.linalg.eigh(around.swapaxes(1, 2) @ around / 8)
    axes[:, :, 0] *= np.linalg.det(axes)[:, None]
    scales = (0.7 * np.sqrt(variances.clip(0))).clip(spacing[:, None] * [0.08, 0.4, 0.4], spacing[:, None] * 1.5)
    return _gaussians(points, scales, quaternions(axes), 0.5, node)


def _ground(ground: Ground, path: DrivenPath, count: float) -> Gaussians:
    """A carpet of discs that training cannot lift or tilt."""

    def carpet(grain: float) -> np.ndarray:
        rings, inner = [], 0.0
        for outer in REACH_M / 2 ** np.arange(3, -0.5, -0.5):
            low, high, spacing = path.points.min(0) - outer, path.points.max(0) + outer, outer * grain
            grid = np.mgrid[low[0] : high[0] : spacing, low[1] : high[1] : spacing].reshape(2, -1).T
            grid = np.column_stack([grid, ground.height(grid), np.full(len(grid), spacing)])
            distance = path.distance(grid[:, :3])
            rings.append(grid[(distance > inner - spacing / 2) & (distance <= outer)])
            inner = outer
        return np.concatenate(rings)

    discs = carpet(0.1 * np.sqrt(len(carpet(0.1)) / count))
    normals = np.column_stack([-ground.slope(discs).clip(-0.3, 0.3), np.ones(len(discs))])
    scales = np.column_stack([discs[:, 3] * 0.7, discs[:, 3] * 0.7, np.full(len(discs), GROUND_THICKNESS_M)])
    return _gaussians(discs[:, :3], scales, _facing(normals), 0.9, GROUND)


def _sky(count: int) -> Gaussians:
    heights, turns = np.linspace(-0.25, 0.999, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    across = np.sqrt(1 - heights**2)
    directions = np.column_stack([across * np.cos(turns), across * np.sin(turns), heights])
    scales = np.tile([0.7, 0.7, 0.01], (count, 1)) * SKY_M * np.sqrt(2.5 * np.pi / count)
    return _gaussians(directions * SKY_M, scales, _facing(directions), 0.95, SKY)


def _facing(normals: np.ndarray) -> np.ndarray:
    """The shortest turns from the z axis to these."""
    halfway = np.column_stack(
        [np.linalg.norm(normals, axis=1) + normals[:, 2], -normals[:, 1], normals[:, 0], 0 * normals[:, 0]]
    )
    return halfway / np.linalg.norm(halfway, axis=1, keepdims=True)


def _gaussians(means: np.ndarray, scales: np.ndarray, turns: np.ndarray, opacity: float, node: int) -> Gaussians:
    values = np.zeros((len(means), ROWS), np.float32)
    values[:, :LOG_SCALE], values[:, LOG_SCALE:QUATERNION], values[:, QUATERNION:OPACITY] = means, np.log(scales), turns
    values[:, OPACITY], values[:, COLOUR:SHEEN] = logit(opacity), 0.5
    return Gaussians(values, np.full(len(means), node, np.int32))
