"""Frames 0.5 s apart from a log at any rate."""

from dataclasses import fields
from hashlib import blake2b

import numpy as np

from pseudosim.scene.arrays import Floats, Ints, Ragged, Strings, offsets_of
from pseudosim.scene.poses import wrap
from pseudosim.scene.scene import FRAME_US, HORIZON, NOW, is_evenly_spaced
from pseudosim.scene.tracks import Boxes

JITTER_US = 8_000  # a frame this close to when a keyframe is due serves as it
GAP_US = 1_100_000  # nothing is interpolated across a longer silence


def keyframe_times(times_us: Ints) -> Ints:
    """Each lies 0.5 s after the last, on a logged frame where there is one."""
    chosen = [int(times_us[0])]
    while (due := chosen[-1] + FRAME_US) <= times_us[-1] + JITTER_US:
        after = min(int(np.searchsorted(times_us, due)), len(times_us) - 1)
        earlier, later = times_us[after - 1 : after + 1].tolist()
        nearest = earlier if due - earlier < abs(later - due) else later
        chosen.append(nearest if abs(nearest - due) <= JITTER_US else later if later - earlier > GAP_US else due)
    return np.array(chosen, np.int64)


def without_broken(routes: Ragged, key_times_us: Ints) -> Ragged:
    """Empties the route of each keyframe whose scene would span a gap in the log, so that it is not listed."""
    gaps = np.r_[0, np.cumsum(~is_evenly_spaced(np.c_[key_times_us[:-1], key_times_us[1:]]))]
    index = np.arange(len(gaps))
    clear = gaps[np.maximum(index - NOW, 0)] == gaps[np.minimum(index + 2 * HORIZON, len(gaps) - 1)]
    counts = np.diff(routes.offsets)
    return Ragged(routes.values[np.repeat(clear, counts)], offsets_of(counts * clear))


def tokens(log: str, start: Floats, key_times_us: Ints) -> Strings:
    """Sixteen hex digits, like nuPlan's. The start tells apart logs of the same name and clock."""
    origin = f"{log}/{round(start[0])}/{round(start[1])}"
    return np.array([blake2b(f"{origin}/{time}".encode(), digest_size=8).hexdigest() for time in key_times_us], str)


def _between(earlier: Floats, later: Floats, share: Floats | float) -> Floats:
    """For rows that begin with x, y, heading."""
    change = later - earlier
    change[..., 2] = wrap(change[..., 2])
    mixed = earlier + share * change
    mixed[..., 2] = wrap(mixed[..., 2])
    return mixed


def with_frames(times_us: Ints, ego: Floats, boxes: Boxes, wanted_us: Ints) -> tuple[Ints, Floats, Boxes]:
    """The log with frames interpolated at the wanted times that it lacks."""
    added = np.setdiff1d(wanted_us, times_us)
    later = np.searchsorted(times_us, added)
    shares = (added - times_us[later - 1]) / (times_us[later] - times_us[later - 1])
    names = [field.name for field in fields(Boxes)[2:]]
    parts = [[getattr(boxes, name) for name in names]]
    for frame, share in zip(later, shares, strict=True):
        first, middle, stop = boxes.offsets[frame - 1 : frame + 2]
        _, a, b = np.intersect1d(boxes.track[first:middle], boxes.track[middle:stop], return_indices=True)
        a, b = a + first, b + middle
        mixed = [values[a] + share * (values[b] - values[a]) for values in (boxes.velocity, boxes.centre)]
        parts.append(
            [boxes.track[a], boxes.kind[a], boxes.size[a], _between(boxes.pose[a], boxes.pose[b], share), *mixed]
        )
    counts = np.array([len(part[0]) for part in parts[1:]], np.int64)
    rows = np.repeat(boxes.offsets[later], counts)
    columns = [np.insert(old, rows, np.concatenate([old[:0], *new]), axis=0) for old, *new in zip(*parts, strict=True)]
    return (
        np.insert(times_us, later, added),
        np.insert(ego, later, _between(ego[later - 1], ego[later], shares[:, None]), axis=0),
        Boxes(boxes.track_ids, offsets_of(np.insert(np.diff(boxes.offsets), later, counts)), *columns),
    )
