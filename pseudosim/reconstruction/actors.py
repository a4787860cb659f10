"""The road users that move along a stretch. Those that stand throughout belong to the static world, which shows
them better than their wandering boxes would."""

from dataclasses import dataclass

import cv2
import numpy as np

from pseudosim.reconstruction.footage import Footage
from pseudosim.reconstruction.rasterisers.base import Pinhole
from pseudosim.reconstruction.rigid import heading, moved, upright
from pseudosim.scene.arrays import Bools, Floats, Ints, Strings
from pseudosim.scene.log import Log
from pseudosim.scene.tracks import Kind

MOVES_M = 1.0
MARGIN_M = np.array([0.4, 0.25, 0.2])  # labels are tight, and a moving object smears along its way
_CORNERS = np.stack(np.meshgrid(*[[-1, 1]] * 3), -1).reshape(8, 3)


@dataclass(frozen=True, eq=False)
class Actors:
    ids: Strings  # (A,)
    size: Floats  # (A, 3)
    pose: Floats  # (A, F, 4) x, y, z of the centre, and a heading that does not wrap; carried on beyond the track
    logged: Floats  # (A, F, 3) x, y, heading as scored, in the log's world
    span_us: Ints  # (A, 2) first and last label

    def present(self, time_us: float) -> Bools:
        return (self.span_us[:, 0] <= time_us) & (time_us <= self.span_us[:, 1])


def moving_actors(log: Log, footage: Footage, ego: Floats) -> Actors:
    """Boxes were labelled from the logged ego poses, so they follow these to `ego`. Gaps in a track are bridged."""
    boxes, times = log.boxes, footage.times_us
    slack = int(np.median(np.diff(log.times_us))) // 2
    first, stop = np.searchsorted(log.times_us, [times[0] - 2 * slack, times[-1] + 2 * slack + 1])
    rows = np.arange(boxes.offsets[first], boxes.offsets[stop])
    row_times = np.repeat(log.times_us[first:stop], np.diff(boxes.offsets[first : stop + 1]))
    correction = ego @ np.linalg.inv(footage.ego)
    found = []
    for track in np.unique(boxes.track[rows][boxes.kind[rows] <= Kind.BICYCLE]):
        own, seen = rows[boxes.track[rows] == track], row_times[boxes.track[rows] == track]
        span = seen[0] - slack, seen[-1] + slack
        present = (times >= span[0]) & (times <= span[1])
        if len(own) < 2 or not present.any():
            continue
        labels = np.column_stack(
            [boxes.centre[own] - footage.origin, boxes.pose[own, :2], np.unwrap(boxes.pose[own, 2])]
        )
        labels = between(times, seen, labels)
        placed = correction @ upright(labels[:, [0, 1, 2, 5]])
        pose = np.column_stack([placed[:, :3, 3], np.unwrap(heading(placed))])
        track_m = np.linalg.norm(np.ptp(pose[present, :2], axis=0))
        if track_m > MOVES_M * (1 if boxes.kind[own[0]] == Kind.VEHICLE else 0.5):
            found.append((boxes.track_ids[track], np.median(boxes.size[own], axis=0), pose, labels[:, 3:], span))
    shapes = [((), str), ((3,), float), ((len(times), 4), float), ((len(times), 3), float), ((2,), np.int64)]
    return Actors(
        *(
            np.array([row[field] for row in found], kind).reshape(-1, *shape)
            for field, (shape, kind) in enumerate(shapes)
        )
    )


def between(times: np.ndarray, known_times: np.ndarray, known: Floats) -> Floats:
    """Linear in the first axis of `known`, and carried on beyond its ends."""
    before = known_times[1:-1].searchsorted(times)
    share = (times - known_times[before]) / (known_times[before + 1] - known_times[before])
    return known[before] + ((known[before + 1] - known[before]).T * share).T


def owners(actors: Actors, frame: int, time_us: int, points: np.ndarray) -> Ints:
    """For each point, the actor whose box holds it, or −1."""
    owner = np.full(len(points), -1)
    for actor in np.flatnonzero(actors.present(time_us)):
        pose, half = actors.pose[actor, frame], actors.size[actor] / 2 + MARGIN_M
        near = np.flatnonzero(np.abs(points[:, 0] - pose[0]) < np.hypot(*half[:2]))
        owner[near[(np.abs(moved(np.linalg.inv(upright(pose)), points[near])) < half).all(1)]] = actor
    return owner


def silhouettes(size: Floats, to_camera: Floats, pinhole: Pinhole) -> Bools:
    """The pixels that these boxes may cover."""
    mask = np.zeros((pinhole.height, pinhole.width), np.uint8)
    for half, matrix in zip(size / 2 + MARGIN_M, to_camera, strict=True):
        corners = moved(matrix, _CORNERS * half)
        if corners[:, 2].max() > 0.5:
            pixels = corners[:, :2] / np.maximum(corners[:, 2:], 0.5) * pinhole[:2] + pinhole[2:4]
            cv2.fillConvexPoly(mask, cv2.convexHull(pixels.astype(np.int32)), (1,))
    return mask > 0
