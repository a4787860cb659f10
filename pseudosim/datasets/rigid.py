"""Rigid motions in three dimensions. Quaternions are (w, x, y, z)."""

import numpy as np

from pseudosim.scene.arrays import Floats


def _unit(quaternions: Floats) -> Floats:
    norm = np.linalg.norm(quaternions, axis=-1, keepdims=True)
    if (norm < 1e-6).any():
        raise ValueError("a rotation quaternion is zero")
    return np.moveaxis(quaternions / norm, -1, 0)


def x_axes(quaternions: Floats) -> Floats:
    """(..., 3): the first column of each rotation, which is all that a box's heading needs."""
    w, x, y, z = _unit(quaternions)
    return np.stack([1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)], axis=-1)


def transforms(quaternions: Floats, translations: Floats) -> Floats:
    """(..., 4, 4). Written out because importing SciPy's rotations takes longer than reading a log."""
    w, x, y, z = _unit(quaternions)
    rotation = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return homogeneous(np.moveaxis(np.array(rotation), (0, 1), (-2, -1)), translations)


def homogeneous(rotations: Floats, translations: Floats) -> Floats:
    matrices = np.zeros((*translations.shape[:-1], 4, 4))
    matrices[..., :3, :3], matrices[..., :3, 3], matrices[..., 3, 3] = rotations, translations, 1
    return matrices


def moved(matrices: Floats, points: Floats) -> Floats:
    return np.einsum("...ij,...j->...i", matrices[..., :3, :3], points) + matrices[..., :3, 3]


def planar(matrices: Floats) -> Floats:
    """(..., 3): x, y, and the direction in which the x axis points when seen from above."""
    heading = np.arctan2(matrices[..., 1, 0], matrices[..., 0, 0])
    return np.stack([matrices[..., 0, 3], matrices[..., 1, 3], heading], axis=-1)


def planar_as_nuplan(matrices: Floats) -> Floats:
    """Like `planar`, with pyquaternion's yaw, which differs on slopes and defines the official scores."""
    heading = np.arctan2(-matrices[..., 0, 1], matrices[..., 0, 0])
    return np.stack([matrices[..., 0, 3], matrices[..., 1, 3], heading], axis=-1)
