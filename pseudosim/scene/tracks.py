"""Other road users: sparse rows for a whole log, dense arrays for one scene. World frame."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Self

import numpy as np

from pseudosim.scene.arrays import Bools, Floats, Ints, Ragged, Strings


class Kind(IntEnum):
    """nuPlan's classes and numbers. Those after BICYCLE are static: they have no velocity."""

    VEHICLE = 0
    PEDESTRIAN = 1
    BICYCLE = 2
    TRAFFIC_CONE = 3
    BARRIER = 4
    CZONE_SIGN = 5
    GENERIC_OBJECT = 6


@dataclass(frozen=True, eq=False)
class Tracks:
    """N objects over T frames. Values are zero where `valid` is false."""

    ids: Strings  # (N,)
    kind: Ints  # (N, T) Kind; a label can change along a track
    size: Floats  # (N, T, 3) length, width, height
    pose: Floats  # (N, T, 3) of the box centre
    velocity: Floats  # (N, T, 2)
    valid: Bools  # (N, T)

    def __len__(self) -> int:
        return len(self.ids)

    def frames(self, frames: slice | Ints) -> Self:
        """A copy of these frames, without the objects that they never show."""
        seen = self.valid[:, frames].any(axis=1)
        return type(self)(self.ids[seen], *(getattr(self, field.name)[:, frames][seen] for field in fields(self)[1:]))


@dataclass(frozen=True, eq=False)
class Boxes:
    """M boxes, sorted by frame and within a frame in the source's order, at most one per track and frame."""

    track_ids: Strings  # (N,)
    offsets: Ints  # (frames + 1,) the rows of frame t are offsets[t]:offsets[t + 1]
    track: Ints  # (M,) index into `track_ids`
    kind: Ints  # (M,) Kind
    size: Floats  # (M, 3) length, width, height
    pose: Floats  # (M, 3) x, y, heading of the centre, as scored
    velocity: Floats  # (M, 2) zero for static kinds
    centre: Floats  # (M, 3) x, y, z, as rendered: OpenScene's scoring ignores the ego's pitch and roll

    def tracks(self, frames: Ints, current: int) -> Tracks:
        """The objects of these frames. Those of `frames[current]` come first, in its order, which traffic reads."""
        rows = Ragged.spans(self.offsets, frames)
        column = np.repeat(np.arange(len(frames)), np.diff(rows.offsets))
        track = self.track[rows.values]
        listed = np.concatenate([self.track[rows[current]], track])
        unique, first = np.unique(listed, return_index=True)
        order = np.argsort(first)
        row = np.argsort(order)[np.searchsorted(unique, track)]

        def spread(values: np.ndarray) -> np.ndarray:
            dense = np.zeros((len(unique), len(frames), *values.shape[1:]), values.dtype)
            dense[row, column] = values
            return dense

        picked = (spread(values[rows.values]) for values in (self.kind, self.size, self.pose, self.velocity))
        return Tracks(self.track_ids[unique[order]], *picked, spread(np.ones(len(track), bool)))  # type: ignore[call-arg]
