"""Rigid motions as (..., 4, 4) matrices. A twist is (..., 6): a rotation vector, then a translation."""

import numpy as np
from scipy.spatial.transform import Rotation

from pseudosim.scene.arrays import Floats, Ints


def motion(twists: np.ndarray) -> Floats:
    flat = twists.reshape(-1, 6)
    matrices = np.zeros((len(flat), 4, 4))
    matrices[:, :3, :3], matrices[:, :3, 3], matrices[:, 3, 3] = (
        Rotation.from_rotvec(flat[:, :3]).as_matrix(),
        flat[:, 3:],
        1,
    )
    return matrices.reshape(*twists.shape[:-1], 4, 4)


def twist(matrices: Floats) -> Floats:
    """The inverse of `motion`."""
    flat = matrices.reshape(-1, 4, 4)
    return np.hstack([Rotation.from_matrix(flat[:, :3, :3]).as_rotvec(), flat[:, :3, 3]]).reshape(
        *matrices.shape[:-2], 6
    )


def upright(poses: Floats) -> Floats:
    """From (..., 4): x, y, z, heading."""
    matrices = np.zeros((*poses.shape[:-1], 4, 4))
    cos, sin = np.cos(poses[..., 3]), np.sin(poses[..., 3])
    matrices[..., 0, 0], matrices[..., 0, 1], matrices[..., 1, 0], matrices[..., 1, 1] = cos, -sin, sin, cos
    matrices[..., :3, 3], matrices[..., 2, 2], matrices[..., 3, 3] = poses[..., :3], 1, 1
    return matrices


def heading(matrices: Floats) -> Floats:
    return np.arctan2(matrices[..., 1, 0], matrices[..., 0, 0])


def quaternions(matrices: Floats) -> Floats:
    """(N, 4): w, x, y, z."""
    return np.roll(Rotation.from_matrix(matrices[:, :3, :3]).as_quat(), 1, axis=1)


def moved(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 3) points under one motion, in their own precision."""
    matrix = matrix.astype(points.dtype)
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def skew(vectors: Floats) -> Floats:
    """(..., 3, 3) matrices that take the cross product with these vectors."""
    matrices = np.zeros((*vectors.shape, 3))
    matrices[..., [2, 0, 1], [1, 2, 0]], matrices[..., [1, 2, 0], [2, 0, 1]] = vectors, -vectors
    return matrices


def cross(a: Floats, b: Floats) -> Floats:
    """Of (N, 3) vectors, without the 30 µs that `np.cross` spends on its axes."""
    return a[:, [1, 2, 0]] * b[:, [2, 0, 1]] - a[:, [2, 0, 1]] * b[:, [1, 2, 0]]


def adjoint(matrices: np.ndarray) -> Floats:
    """(..., 6, 6): turns a small twist on the right of a motion into the same twist on its left."""
    result, rotation = np.zeros((*matrices.shape[:-2], 6, 6)), matrices[..., :3, :3]
    result[..., :3, :3] = result[..., 3:, 3:] = rotation
    result[..., 3:, :3] = skew(matrices[..., :3, 3]) @ rotation
    return result


def poses_at(times: Ints, known_times: Ints, known: Floats) -> Floats:
    """Interpolated, and beyond the ends carried on at the last rate."""
    before = np.clip(np.searchsorted(known_times, times) - 1, 0, len(known) - 2)
    share = (times - known_times[before]) / (known_times[before + 1] - known_times[before])
    return known[before] @ motion(twist(np.linalg.inv(known[before]) @ known[before + 1]) * share[:, None])
