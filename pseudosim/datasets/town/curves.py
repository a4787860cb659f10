"""Curves as (P, 3) poses: x, y and an unwrapped heading."""

import numpy as np

from pseudosim.scene.arrays import Floats

_SAMPLES = np.linspace(0, 1, 49)[:, None]
_T, _U = _SAMPLES, 1 - _SAMPLES
_BERNSTEIN = np.hstack([_U**3, 3 * _U**2 * _T, 3 * _U * _T**2, _T**3])
_SLOPES = np.hstack([-(_U**2), _U**2 - 2 * _U * _T, 2 * _U * _T - _T**2, _T**2])


def join(start: Floats, end: Floats, spacing: float, roundness: float = 0.58) -> Floats:
    """A cubic Bézier curve between two poses. In a turn, a `roundness` of 0.55 gives nearly a circle."""
    leaving, arriving = np.exp(1j * start[2]), np.exp(1j * end[2])
    first, last = complex(start[0], start[1]), complex(end[0], end[1])
    sine = (arriving / leaving).imag
    handles = [abs(last - first) / 3] * 2
    if abs(sine) > 0.8:  # a corner: reach for the point where the two tangents meet
        handles = [roundness * abs(((last - first) / tangent).imag / sine) for tangent in (arriving, leaving)]
    controls = np.array([first, first + handles[0] * leaving, last - handles[1] * arriving, last])
    points = (_BERNSTEIN * controls).sum(axis=1)
    heading = start[2] + np.angle((_SLOPES * controls).sum(axis=1) / leaving)
    return resampled(np.column_stack([points.real, points.imag, heading]), spacing)


def stations(curve: Floats) -> Floats:
    """Arc length at each vertex."""
    steps = curve[1:] - curve[:-1]
    return np.concatenate([[0.0], np.hypot(steps[:, 0], steps[:, 1]).cumsum()])


def at(curve: Floats, distances: Floats) -> Floats:
    along = stations(curve)
    return np.column_stack([np.interp(distances, along, column) for column in curve.T])


def resampled(curve: Floats, spacing: float) -> Floats:
    """Evenly spaced, at most `spacing` apart."""
    length = stations(curve)[-1]
    return at(curve, np.linspace(0, length, int(length / spacing) + 2))


def beside(curve: Floats, left: Floats | float) -> Floats:
    """The curve, or one pose, moved to its left."""
    moved = curve.copy()
    moved[..., 0] -= left * np.sin(curve[..., 2])
    moved[..., 1] += left * np.cos(curve[..., 2])
    return moved


def ahead(poses: Floats, distance: Floats | float) -> Floats:
    moved = poses.copy()
    moved[..., 0] += distance * np.cos(poses[..., 2])
    moved[..., 1] += distance * np.sin(poses[..., 2])
    return moved


def backwards(curve: Floats) -> Floats:
    return curve[::-1] + np.array([0, 0, np.pi])


def outline(curve: Floats, left: float, right: float) -> Floats:
    """The ring around the strip between two offsets to the left."""
    return np.concatenate([beside(curve, right), beside(curve, left)[::-1]])[:, :2]
