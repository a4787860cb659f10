"""Velocities and accelerations from poses at any rate, even an uneven one."""

from dataclasses import dataclass

import numpy as np

from pseudosim.datasets.labels import Labels
from pseudosim.scene.arrays import Bools, Floats, Ints, offsets_of
from pseudosim.scene.poses import rotate, wrap
from pseudosim.scene.tracks import Boxes, Kind

EGO_REACH_S, BOX_REACH_S, STANDING_REACH_S = 0.45, 0.35, 1.05  # of the fits, to each side
STANDING_MPS = 0.3
_CHUNK = 2048  # rows whose windows fit the processor's cache


@dataclass(frozen=True, eq=False)
class BoxRows:
    """M boxes in the world frame, in any order."""

    frame: Ints  # (M,)
    track: Labels
    kind: Ints  # (M,) Kind
    size: Floats  # (M, 3) length, width, height
    centre: Floats  # (M, 3)
    heading: Floats  # (M,)
    velocity: Floats | None = None  # (M, 2)


def rates(
    seconds: Floats, values: Floats, reach_s: float, degree: int, track: Ints | None = None, wanted: Bools | None = None
) -> Floats:
    """(N, degree, D): the derivatives of a polynomial fitted around each wanted row, and else zeros.

    Rows are sorted by track, then time.
    """
    track = np.zeros(len(seconds), np.int64) if track is None else track
    found, steps = np.zeros((len(seconds), degree, values.shape[1])), np.diff(seconds)[np.diff(track) == 0]
    if len(steps) == 0:
        return found
    step = float(np.median(steps))
    reach_s = max(reach_s, 1.1 * step)
    stride = max(1, int(reach_s / step / 12))  # a fast log needs no more samples than a slow one
    half = max(degree, int(reach_s / step / stride))
    window, taper = stride * np.arange(-half, half + 1)[:, None], np.hanning(2 * half + 5)[2:-2, None]
    orders, offsets, axes = np.arange(degree + 1), offsets_of(np.bincount(track)), values.T.copy()
    chosen = np.arange(len(seconds)) if wanted is None else np.flatnonzero(wanted)
    for rows in np.split(chosen, range(_CHUNK, len(chosen), _CHUNK)):
        first, last = offsets[track[rows]], offsets[track[rows] + 1] - 1
        centre = np.maximum(np.minimum(rows, last - half * stride), first + half * stride)  # at the ends, look inwards
        near = np.minimum(np.maximum(centre + window, first), last)
        gap = seconds[near] - seconds[rows]
        weighted = [(np.abs(gap) <= 2 * reach_s) * taper]
        for _ in range(2 * degree):
            weighted.append(weighted[-1] * gap)
        normal = np.array([power.sum(axis=0) for power in weighted]).T[:, orders + orders[:, None]]
        changes = [axis[near] - axis[rows] for axis in axes]
        moments = np.array([[np.einsum("wn,wn->n", weighted[k], change) for k in orders] for change in changes]).T
        fit = np.linalg.solve(normal + 1e-10 * np.diag(100.0**orders), moments)
        found[rows] = fit[:, 1:] * np.cumprod(orders[1:])[:, None]
    return found


def seconds_of(times_us: Ints) -> Floats:
    return (times_us - times_us[0]) * 1e-6


def ego_states(times_us: Ints, poses: Floats, velocity: Floats | None, acceleration: Floats | None) -> Floats:
    """(T, 7) as in `Log.ego`, with whatever is None derived."""
    seconds, heading = seconds_of(times_us), poses[:, 2]
    if velocity is None:
        velocity, change = np.moveaxis(rates(seconds, poses[:, :2], EGO_REACH_S, 2), 1, 0)
        velocity = rotate(velocity, -heading)
    else:
        change = rates(seconds, rotate(velocity, heading), EGO_REACH_S, 1)[:, 0]
    acceleration = rotate(change, -heading) if acceleration is None else acceleration
    return np.c_[poses[:, :2], wrap(heading), velocity, acceleration]


def boxes_of(rows: BoxRows, times_us: Ints) -> Boxes:
    track_ids, track = rows.track.without_unused()
    place = track * len(times_us) + rows.frame
    by_track = np.argsort(place, kind="stable")
    if len(twice := np.flatnonzero(np.diff(place[by_track]) == 0)):
        row = by_track[twice[0]]
        raise ValueError(f"track {track_ids[track[row]]} has two boxes in frame {rows.frame[row]}")
    if rows.velocity is None:
        velocity = np.empty((len(track), 2))
        seconds = seconds_of(times_us)[rows.frame[by_track]]
        velocity[by_track] = _velocities(seconds, rows.centre[by_track, :2], track[by_track], rows.kind[by_track])
    else:
        velocity = np.where(rows.kind[:, None] > Kind.BICYCLE, 0.0, rows.velocity)
    order = np.argsort(rows.frame, kind="stable")
    pose = np.column_stack([rows.centre[:, :2], wrap(rows.heading)])
    columns: list[np.ndarray] = [track, rows.kind, rows.size, pose, velocity, rows.centre]
    offsets = offsets_of(np.bincount(rows.frame, minlength=len(times_us)))
    return Boxes(track_ids, offsets, *(column.take(order, axis=0) for column in columns))


def _velocities(seconds: Floats, positions: Floats, track: Ints, kind: Ints) -> Floats:
    """Labels of a parked car jitter, and NAVSIM's traffic removes a vehicle that moves outside the lanes."""
    drift = rates(seconds, positions, STANDING_REACH_S, 1, track, (kind == Kind.VEHICLE) | (kind == Kind.BICYCLE))
    moves = (np.hypot(*drift[:, 0].T) >= STANDING_MPS) | (kind == Kind.PEDESTRIAN)
    return rates(seconds, positions, BOX_REACH_S, 1, track, moves)[:, 0]
