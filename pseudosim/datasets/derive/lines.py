"""Polylines of shape (P, 2)."""

from collections.abc import Sequence

import numpy as np

from pseudosim.scene.arrays import Floats


def arc_lengths(line: Floats) -> Floats:
    lengths, steps = np.zeros(len(line)), line[1:] - line[:-1]
    np.hypot(steps[:, 0], steps[:, 1]).cumsum(out=lengths[1:])
    return lengths


def along(line: Floats, distances: Floats) -> Floats:
    """The points at these arc lengths, which are clipped to the line."""
    return _interpolated(line, arc_lengths(line), distances)


def _interpolated(line: Floats, lengths: Floats, distances: Floats) -> Floats:
    points = np.empty((*np.shape(distances), 2))
    points[..., 0], points[..., 1] = (
        np.interp(distances, lengths, line[:, 0]),
        np.interp(distances, lengths, line[:, 1]),
    )
    return points


def midway(lines: Sequence[Floats], spacing: float) -> Floats:
    """The mean of these lines, with evenly spread vertices that are less than `spacing` apart."""
    measured = [(line, arc_lengths(line)) for line in lines]
    count = 2 + int(max(lengths[-1] for _, lengths in measured) / spacing)
    shares = np.arange(count) / (count - 1)
    return np.add.reduce([_interpolated(line, lengths, shares * lengths[-1]) for line, lengths in measured]) / len(
        lines
    )


def heading_at(line: Floats, distances: Floats, reach: float = 1.0) -> Floats:
    ahead, behind = along(line, np.array([distances + reach, distances - reach]))
    chord = ahead - behind
    return np.arctan2(chord[..., 1], chord[..., 0])


def end_headings(line: Floats) -> Floats:
    return heading_at(line, arc_lengths(line)[[0, -1]])


def smoothed(line: Floats, reach: int) -> Floats:
    """A running mean over `reach` vertices to each side. The ends stay, so lines that met still meet."""
    reach = min(reach, len(line) - 1)
    local = line - line[0]
    sums = np.concatenate([local[:1], -local[reach:0:-1], local, 2 * local[-1] - local[-2 : -2 - reach : -1]]).cumsum(0)
    return line[0] + (sums[2 * reach + 1 :] - sums[: len(line)]) / (2 * reach + 1)
