"""LiDAR registration: sweeps are aligned in pairs, and a pose graph reconciles the pairs."""

from typing import NamedTuple

import numpy as np
import small_gicp

from pseudosim.reconstruction.checks import MIN_POINTS
from pseudosim.reconstruction.footage import Footage
from pseudosim.reconstruction.graph import SceneGraph
from pseudosim.reconstruction.rigid import adjoint, motion, twist
from pseudosim.scene.arrays import Floats

VOXEL_M = 0.4
STRIDES = (3, 8)
FARTHEST_PAIR_M = 30.0
TRUST = 0.02  # GICP counts every point as independent evidence
ANCHOR = np.diag(1 / np.array([0.05] * 3 + [3.0] * 3) ** 2)  # holds the whole drive near its logged place


class Link(NamedTuple):
    """A measurement of frame `second`'s pose, seen from frame `first`."""

    first: int
    second: int
    pose: Floats
    information: Floats  # (6, 6) of a twist on its right


def odometry(footage: Footage, turn: float, shift: float) -> list[Link]:
    """The logged motion between frames, good to `turn` radians and `shift` metres."""
    information = np.diag(1 / np.array([turn] * 3 + [shift] * 3) ** 2)
    steps = np.linalg.inv(footage.ego[:-1]) @ footage.ego[1:]
    return [Link(frame, frame + 1, step, information) for frame, step in enumerate(steps)]


def lidar_links(footage: Footage, graph: SceneGraph) -> list[Link]:
    clouds = {}
    for frame, sweep in enumerate(footage.sweeps):
        if len(still := sweep[graph.sweep(footage, frame)[1] < 0]) >= MIN_POINTS // 2:
            clouds[frame] = small_gicp.preprocess_points(still.astype(float), VOXEL_M, num_neighbors=15)

    def align(ego: Floats, stride: int, reaches_m: tuple[float, ...]) -> list[Link]:
        links = []
        for first in range(0, len(ego) - stride, max(stride // 3, 1)):
            pose = np.linalg.inv(ego[first]) @ ego[first + stride]
            if first not in clouds or first + stride not in clouds or np.linalg.norm(pose[:3, 3]) > FARTHEST_PAIR_M:
                continue
            (target, tree), (source, _) = clouds[first], clouds[first + stride]
            for reach in reaches_m:
                result = small_gicp.align(
                    target,
                    source,
                    tree,
                    pose,
                    max_correspondence_distance=reach,
                    max_iterations=8,
                    rotation_epsilon=3e-4,
                    translation_epsilon=3e-3,
                )
                pose = result.T_target_source
            if result.num_inliers > 0.15 * source.size():
                links.append(Link(first, first + stride, pose, result.H * TRUST))
        return links

    links = odometry(footage, 0.02, 0.3) + align(footage.ego, 1, (1.5, 0.5))
    chained = reconciled(footage.ego, links)
    return links + [link for stride in STRIDES for link in align(chained, stride, (0.5,))]


def normal_equations(ego: Floats, logged: Floats, links: list[Link], extra: int = 0) -> tuple[Floats, Floats]:
    """For twists on the right of the ego poses, followed by room for `extra` unknowns."""
    size = 6 * len(ego)
    hessian, slope = np.zeros((size + extra, size + extra)), np.zeros(size + extra)
    hessian[:size, :size] = np.kron(np.eye(len(ego)), ANCHOR)
    slope[:size] = (twist(np.linalg.inv(logged) @ ego) @ ANCHOR).ravel()
    first, second, measured, information = (np.array(column) for column in zip(*links, strict=True))
    relative = np.linalg.inv(ego[first]) @ ego[second]
    errors, backs = twist(np.linalg.inv(measured) @ relative), -adjoint(np.linalg.inv(relative))
    for a, b, error, back, weight in zip(first, second, errors, backs, information, strict=True):
        jacobian, at = np.hstack([back, np.eye(6)]), unknowns(a, b)
        weight = weight / (1 + error @ weight @ error / 50)  # Cauchy's, against a pair that slipped
        hessian[np.ix_(at, at)] += jacobian.T @ weight @ jacobian
        slope[at] += jacobian.T @ weight @ error
    return hessian, slope


def unknowns(*poses: int) -> np.ndarray:
    return (6 * np.array(poses)[:, None] + np.arange(6)).ravel()


def reconciled(logged: Floats, links: list[Link]) -> Floats:
    ego = logged
    for _ in range(8):
        ego = ego @ motion(-np.linalg.solve(*normal_equations(ego, logged, links)).reshape(-1, 6))
    return ego
