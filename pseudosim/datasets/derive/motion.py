"""Velocities and accelerations from poses at any rate, even an uneven one."""

from dataclasses import dataclass

import numpy as np

from pseudosim.scene.arrays import Floats, Ints, Strings, offsets_of
from pseudosim.scene.poses import rotate, wrap
from pseudosim.scene.tracks import Boxes, Kind

EGO_REACH_S, BOX_REACH_S, STANDING_REACH_S = 0.45, 0.35, 1.05  # of the fits, to each side
STANDING_MPS = 0.3


@dataclass(frozen=True, eq=False)
class BoxRows:
    """M boxes in the world frame, in any order."""

    frame: Ints  # (M,)
    track: Strings  # (M,)
    kind: Ints  # (M,) Kind
    size: Floats  # (M, 3) length, width, height
    centre: Floats  # (M, 3)
    heading: Floats  # (M,)
    velocity: Floats | None = None  # (M, 2)


def rates(seconds: Floats, values: Floats, reach_s: float, degree: int, track: Ints | None = None) -> Floats:
    """(N, degree, D): the derivatives of a polynomial fitted around each row. Rows are sorted by track, then time."""
    rows = np.arange(len(seconds))
    track = np.zeros_like(rows) if track is None else track
    steps = np.diff(seconds)[np.diff(track) == 0]
    if len(steps) == 0:
        return np.zeros((len(rows), degree, values.shape[1]))
    step = float(np.median(steps))
    reach_s = max(reach_s, 1.1 * step)
    stride = max(1, int(reach_s / step / 12))  # a fast log needs no more samples than a slow one
    half = max(degree, int(reach_s / step / stride))
    first, last = np.searchsorted(track, track), np.searchsorted(track, track, "right") - 1
    centre = np.maximum(np.minimum(rows, last - half * stride), first + half * stride)  # at the ends, look inwards
    near = np.clip(centre[:, None] + stride * np.arange(-half, half + 1), first[:, None], last[:, None])
    gap = seconds[near] - seconds[:, None]
    weight = (np.abs(gap) <= 2 * reach_s) * np.hanning(2 * half + 5)[2:-2]
    powers = gap[..., None] ** np.arange(degree + 1)
    weighted = (powers * weight[..., None]).transpose(0, 2, 1)
    fit = np.linalg.solve(
        weighted @ powers + 1e-10 * np.diag(100.0 ** np.arange(degree + 1)), weighted @ (values[near] - values[:, None])
    )
    return fit[:, 1:] * np.cumprod(np.arange(1, degree + 1))[:, None]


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
    track_ids, track = np.unique(rows.track, return_inverse=True)
    by_track = np.lexsort((rows.frame, track))
    twice = np.flatnonzero((np.diff(track[by_track]) == 0) & (np.diff(rows.frame[by_track]) == 0))
    if len(twice):
        row = by_track[twice[0]]
        raise ValueError(f"track {rows.track[row]} has two boxes in frame {rows.frame[row]}")

    def fitted(reach_s: float) -> Floats:
        velocity = np.empty((len(track), 2))
        seconds = seconds_of(times_us)[rows.frame[by_track]]
        velocity[by_track] = rates(seconds, rows.centre[by_track, :2], reach_s, 1, track[by_track])[:, 0]
        return velocity

    velocity = rows.velocity
    if velocity is None:
        # Labels of a parked car jitter, and NAVSIM's traffic removes a vehicle that moves outside the lanes.
        standing = (np.hypot(*fitted(STANDING_REACH_S).T) < STANDING_MPS) & (rows.kind != Kind.PEDESTRIAN)
        velocity = np.where(standing[:, None], 0.0, fitted(BOX_REACH_S))
    velocity = np.where(rows.kind[:, None] > Kind.BICYCLE, 0.0, velocity)
    order = np.argsort(rows.frame, kind="stable")
    pose = np.c_[rows.centre[:, :2], wrap(rows.heading)]
    columns: list[np.ndarray] = [track, rows.kind, rows.size, pose, velocity, rows.centre]
    offsets = offsets_of(np.bincount(rows.frame, minlength=len(times_us)))
    return Boxes(track_ids, offsets, *(column[order] for column in columns))
