"""Planar poses: arrays whose last axis is x, y, heading."""

import numpy as np

from pseudosim.scene.arrays import Floats


def wrap(angles: Floats) -> Floats:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def rotate(vectors: Floats, angle: Floats | float) -> Floats:
    cos, sin = np.cos(angle), np.sin(angle)
    x, y = vectors[..., 0], vectors[..., 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)


def to_world(poses: Floats, origin: Floats) -> Floats:
    """Poses given in the frame of `origin`, in the frame that `origin` is given in. Leading axes broadcast."""
    position = rotate(poses, origin[..., 2]) + origin[..., :2]
    return np.concatenate([position, wrap(poses[..., 2:3] + origin[..., 2:3])], axis=-1)


def to_local(poses: Floats, origin: Floats) -> Floats:
    """The inverse of `to_world`."""
    position = rotate(poses[..., :2] - origin[..., :2], -origin[..., 2])
    return np.concatenate([position, wrap(poses[..., 2:3] - origin[..., 2:3])], axis=-1)


def box_corners(centres: Floats, length: Floats | float, width: Floats | float) -> Floats:
    """(..., 4, 2): front left, rear left, rear right, front right."""
    half = np.stack(np.broadcast_arrays(length, width), axis=-1)[..., None, :] / 2
    signs = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    return rotate(signs * half, centres[..., None, 2]) + centres[..., None, :2]
