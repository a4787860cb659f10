"""The motion library: 4 s of driving by every well-tracked human, and the mirror image of each."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from pseudosim.scene.arrays import Bools, Floats, Ints, Strings
from pseudosim.scene.log import Log
from pseudosim.scene.poses import to_local
from pseudosim.scene.scene import FRAME_S, HORIZON, is_evenly_spaced
from pseudosim.scene.tracks import Kind
from pseudosim.simulation.state import DT, STEPS, STEPS_PER_FRAME

FRAMES_BEFORE, FRAMES_AFTER = 2, HORIZON + 1  # the frames around a drive that steady its ends
MAX_CURVATURE = 0.23  # 1/m: a car's turning circle
MAX_DRIVES = 40_000
_WINDOW = FRAMES_BEFORE + 1 + FRAMES_AFTER
_MAX_MISFIT_M = 0.5
_MAX_LENGTH_M = 7.0  # buses and lorries do not move like the ego
_AXLE_BEHIND_CENTRE = 0.28  # of a car's length


def _smoother() -> np.ndarray:
    """From a window's 2 Hz samples to 10 Hz, one step beyond the drive on both sides, penalising jerk."""
    steps = np.eye((_WINDOW - 1) * STEPS_PER_FRAME + 1)
    sampled, jerk = steps[::STEPS_PER_FRAME], np.diff(steps, 3, axis=0) / DT**3
    first = FRAMES_BEFORE * STEPS_PER_FRAME - 1
    return np.linalg.solve(sampled.T @ sampled + 2e-3 * jerk.T @ jerk, sampled.T)[first : first + STEPS + 2].T


_SMOOTHER = _smoother()


def fit_drives(windows: Floats, times_us: Ints) -> tuple[Floats, Floats, Floats]:
    """Speeds and headings, (N, 41) each, that a bicycle can drive, and how far they miss the (N, window, 3) poses."""
    poses = to_local(windows, windows[:, FRAMES_BEFORE, None])
    heading = np.unwrap(poses[..., 2])
    heading -= heading[:, FRAMES_BEFORE, None]
    moves, between = np.diff(poses[..., :2], axis=1), (heading[:, 1:] + heading[:, :-1]) / 2
    travel = moves[..., 0] * np.cos(between) + moves[..., 1] * np.sin(between)
    travel *= FRAME_S * 1e6 / np.diff(times_us)  # else clock jitter would read as jerk
    arc = np.cumsum(np.pad(travel, ((0, 0), (1, 0))), axis=1) @ _SMOOTHER
    speeds = np.maximum((arc[:, 2:] - arc[:, :-2]) / (2 * DT), 0.0)
    sharpest = MAX_CURVATURE * DT * (speeds[:, 1:] + speeds[:, :-1]) / 2
    turns = np.clip(np.diff((heading @ _SMOOTHER)[:, 1:-1]), -sharpest, sharpest)
    headings = np.cumsum(np.pad(turns, ((0, 0), (1, 0))), axis=1)
    misses = positions_of(speeds, headings)[:, ::STEPS_PER_FRAME] - poses[:, FRAMES_BEFORE:-1, :2]
    return speeds, headings, np.hypot(misses[..., 0], misses[..., 1]).max(axis=1, initial=0.0)


def positions_of(speeds: Floats, headings: Floats) -> Floats:
    velocity = speeds[..., None] * np.stack([np.cos(headings), np.sin(headings)], axis=-1)
    positions = np.zeros_like(velocity)
    positions[:, 1:] = np.cumsum(DT * (velocity[:, 1:] + velocity[:, :-1]) / 2, axis=1)
    return positions


@dataclass(frozen=True, eq=False)
class MotionLibrary:
    """N drives of a rear axle, each in the frame of its first pose."""

    log: Strings
    track: Strings
    time_us: Ints
    mirrored: Bools
    speeds: Floats  # (N, 41), holding float32 values, as stored
    headings: Floats  # (N, 41)

    def __len__(self) -> int:
        return len(self.log)

    @cached_property
    def outlines(self) -> Floats:
        """(N, 5): first speed, first acceleration, and last x, y and heading."""
        acceleration = (self.speeds[:, 1] - self.speeds[:, 0]) / DT
        ends = positions_of(self.speeds, self.headings)[:, -1]
        return np.column_stack([self.speeds[:, 0], acceleration, ends, self.headings[:, -1]])

    @classmethod
    def merged(cls, libraries: Iterable[Self]) -> Self:
        """All of them, with only the first of any drives that are nearly alike."""
        held = [cls(*(np.zeros(0, dtype) for dtype in (str, str, np.int64, bool)), *np.zeros((2, 0, STEPS)))]
        for library in libraries:
            held.append(library)
            if sum(map(len, held)) > 2 * MAX_DRIVES:
                held = [cls._thinned(held)]
        return cls._thinned(held)

    @classmethod
    def _thinned(cls, libraries: list[Self]) -> Self:
        columns = [np.concatenate([getattr(library, field.name) for library in libraries]) for field in fields(cls)]
        outlines, cell = cls(*columns).outlines, np.array([0.25, 0.25, 0.5, 0.25, 0.03])
        while len(kept := np.unique(np.rint(outlines / cell).astype(int), axis=0, return_index=True)[1]) > MAX_DRIVES:
            cell *= 1.2  # coarser cells thin the common drives and keep the rare ones
        return cls(*(column[np.sort(kept)] for column in columns))

    def to_table(self) -> pa.Table:
        labels = {name: pa.array(getattr(self, name).tolist(), pa.string()) for name in ("log", "track")}
        series = {
            name: pa.FixedSizeListArray.from_arrays(getattr(self, name).astype(np.float32).ravel(), STEPS)
            for name in ("speeds", "headings")
        }
        return pa.table({**labels, "time_us": self.time_us, "mirrored": self.mirrored, **series})

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        log, track = (np.array(table[name].to_pylist(), str) for name in ("log", "track"))
        speeds, headings = (
            table[name].combine_chunks().flatten().to_numpy().astype(float).reshape(-1, STEPS)
            for name in ("speeds", "headings")
        )
        return cls(log, track, table["time_us"].to_numpy(), table["mirrored"].to_numpy(), speeds, headings)


def harvest(log: Log) -> MotionLibrary:
    """A drive is well tracked if it has no gap, and smooth forward driving explains it to within half a metre."""
    frames, boxes = log.keyframes.frames, log.boxes
    keyframe_of = np.full(len(log.times_us), -1)
    keyframe_of[frames] = np.arange(len(frames))
    keyframe = np.repeat(keyframe_of, np.diff(boxes.offsets))
    rows = np.flatnonzero((keyframe >= 0) & (boxes.kind == Kind.VEHICLE) & (boxes.size[:, 0] <= _MAX_LENGTH_M))
    rows = rows[np.argsort(boxes.track[rows], kind="stable")]
    axles = boxes.pose[rows]
    behind = _AXLE_BEHIND_CENTRE * boxes.size[rows, :1]
    axles[:, :2] -= behind * np.column_stack([np.cos(axles[:, 2]), np.sin(axles[:, 2])])

    poses = np.concatenate([log.ego[frames, :3], axles])
    track = np.concatenate([np.full(len(frames), -1), boxes.track[rows]])
    keyframe = np.concatenate([np.arange(len(frames)), keyframe[rows]])
    first = np.arange(max(len(poses) - _WINDOW + 1, 0))
    last = first + _WINDOW - 1
    whole = (track[first] == track[last]) & (keyframe[last] - keyframe[first] == _WINDOW - 1)
    moves = np.hypot(*(poses[last, :2] - poses[first, :2]).T) > 1.0  # a parked car's jitter is no driving
    windows = first[whole & (moves | (track[first] < 0)), None] + np.arange(_WINDOW)
    windows = windows[is_evenly_spaced(log.times_us[frames][keyframe[windows]])]
    times_us = log.times_us[frames][keyframe[windows]]
    speeds, headings, misfit = fit_drives(poses[windows], times_us)

    good = np.tile(np.flatnonzero(misfit <= _MAX_MISFIT_M), 2)
    mirrored = np.arange(len(good)) >= len(good) / 2
    library = MotionLibrary(
        np.full(len(good), log.name),
        np.append(boxes.track_ids, "ego")[track[windows[good, 0]]],
        times_us[good, FRAMES_BEFORE],
        mirrored,
        speeds[good].astype(np.float32).astype(float),
        (headings[good] * np.where(mirrored, -1, 1)[:, None]).astype(np.float32).astype(float),
    )
    return MotionLibrary.merged([library])
