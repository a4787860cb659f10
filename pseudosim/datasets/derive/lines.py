"""Polylines of shape (P, 2)."""

import numpy as np

from pseudosim.scene.arrays import Floats


def arc_lengths(line: Floats) -> Floats:
    return np.r_[0.0, np.cumsum(np.hypot(*np.diff(line, axis=0).T))]


def along(line: Floats, distances: Floats) -> Floats:
    """The points at these arc lengths, which are clipped to the line."""
    lengths = arc_lengths(line)
    return np.stack([np.interp(distances, lengths, axis) for axis in line.T], axis=-1)


def resampled(line: Floats, count: int) -> Floats:
    return along(line, np.linspace(0, arc_lengths(line)[-1], count))


def heading_at(line: Floats, distances: Floats, reach: float = 1.0) -> Floats:
    chord = along(line, distances + reach) - along(line, distances - reach)
    return np.arctan2(chord[..., 1], chord[..., 0])


def end_headings(line: Floats) -> Floats:
    return heading_at(line, arc_lengths(line)[[0, -1]])


def smoothed(line: Floats, reach: int) -> Floats:
    """A running mean over `reach` vertices to each side. The ends stay, so lines that met still meet."""
    reach = min(reach, len(line) - 1)
    origin = line[0]
    padded = np.pad(line - origin, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    window = np.full(2 * reach + 1, 1 / (2 * reach + 1))
    return origin + np.stack([np.convolve(axis, window, "valid") for axis in padded.T], axis=-1)
