"""The tracks' table, resampled to the log's frames. Each track may have its own times."""

from dataclasses import dataclass

import numpy as np

from pseudosim.datasets.derive.keyframes import GAP_US
from pseudosim.datasets.derive.motion import BoxRows
from pseudosim.datasets.labels import Labels
from pseudosim.datasets.open_format.ego import HEADING_RULE, STEP_US, EgoRows, faces_elsewhere
from pseudosim.datasets.open_format.table import TIMES, Table
from pseudosim.scene.arrays import Floats, Ints, offsets_of
from pseudosim.scene.poses import rotate, wrap
from pseudosim.scene.tracks import Kind

TRACK_COLUMNS = (*TIMES, "track", "kind", "x", "y", "z", "heading", "heading_deg", "length", "width", "height")
TRACK_COLUMNS += ("vx", "vy")
KINDS = {kind.name.lower(): int(kind) for kind in Kind}
KINDS |= dict.fromkeys(("car", "van", "truck", "bus"), int(Kind.VEHICLE))
KINDS |= dict.fromkeys(("cyclist", "motorcycle"), int(Kind.BICYCLE))
HEIGHTS = np.array([1.7, 1.75, 1.7, 0.7, 1.0, 1.5, 1.0])  # by Kind, where none is given
AXLE_HEIGHT = 0.33
_ENOUGH = 100_000  # rows, to tell what most vehicles do
X, Y, Z, HEADING, SIZE, VELOCITY = 0, 1, 2, 3, slice(4, 7), slice(7, 9)


@dataclass(frozen=True, eq=False)
class TrackRows:
    """Sorted by track, then time."""

    times_us: Ints
    track: Labels
    kind: Ints
    values: Floats  # (M, 9); z and the velocity may be NaN

    def at(self, frames_us: Ints, ego: EgoRows) -> BoxRows:
        """A row stands for the frames up to the track's next row, or for its nearest frame if that is far off."""
        times, values = self.times_us, self.values
        joined = (np.diff(self.track.codes) == 0) & (np.diff(times) <= GAP_US)
        follows, continues = np.r_[False, joined][: len(times)], np.r_[joined, False][: len(times)]
        following = np.arange(len(times)) + continues
        first = np.searchsorted(frames_us, np.where(follows, times, times - STEP_US // 2))
        stop = np.searchsorted(frames_us, np.where(continues, times[following], times + STEP_US // 2))
        row = np.repeat(np.arange(len(times)), stop - first)
        frame = first[row] + np.arange(len(row)) - offsets_of(stop - first)[row]
        mixed, elapsed = values.take(row, axis=0), frames_us[frame] - times[row]
        between = np.flatnonzero(continues[row] & (elapsed > 0))
        earlier = row[between]
        change = values[earlier + 1] - values[earlier]
        change[:, HEADING] = wrap(change[:, HEADING])
        share = elapsed[between] / (times[earlier + 1] - times[earlier])
        mixed[between] += np.nan_to_num(change, copy=False) * share[:, None]
        ground = np.interp(frames_us, ego.times_us, ego.position[:, 2])[frame] - AXLE_HEIGHT
        size, velocity = mixed[:, SIZE], mixed[:, VELOCITY]
        mixed[:, Z] = np.where(np.isnan(mixed[:, Z]), ground + size[:, 2] / 2, mixed[:, Z])
        velocity[self.kind[row] > Kind.BICYCLE] = 0
        given = None if np.isnan(velocity).any() else velocity
        return BoxRows(frame, self.track.rows(row), self.kind[row], size, mixed[:, :3], mixed[:, HEADING], given)


def read_tracks(table: Table, ego: EgoRows | None) -> TrackRows:
    known = len(table.problems)
    times, track, kind = table.times(), table.labels("track"), table.choice("kind", KINDS)
    columns = [table.numbers("x"), table.numbers("y"), table.numbers("z", required=False), table.angles("heading")]
    for name in ("length", "width", "height"):
        columns.append(table.numbers(name, required=name != "height"))
        table.reject(name, (columns[-1] <= 0) | (columns[-1] > 100), "is no size in metres")
    columns[-1] = np.where(np.isnan(columns[-1]), HEIGHTS[kind], columns[-1])
    columns += [table.numbers("vx", required=False), table.numbers("vy", required=False)]

    order = np.lexsort((times, track.codes))
    values = np.column_stack([column[order] for column in columns])
    times, track, kind = times[order], track.rows(order), kind[order]
    same_track, seconds, steps = np.diff(track.codes) == 0, np.diff(times) * 1e-6, np.diff(values[:, :2], axis=0)
    again = np.flatnonzero(same_track & (seconds == 0))
    if len(table.problems) == known:
        clashes = np.zeros(len(table), bool)
        clashes[order[again + 1]] = steps[again].any(axis=1)
        table.reject("track", clashes, "has another position at the same time in an earlier row")
        driven = np.flatnonzero(same_track & (seconds > 0) & (kind[1:] == Kind.VEHICLE))
        driven = driven[:: 1 + len(driven) // _ENOUGH]
        _check_motion(table, steps[driven] / seconds[driven, None], values[driven + 1])
        if ego is not None and len(table):
            _check_places(table, TrackRows(times, track, kind, values), ego)
    if len(again):
        kept = np.delete(np.arange(len(times)), again + 1)
        times, track, kind, values = times[kept], track.rows(kept), kind[kept], values[kept]
    return TrackRows(times, track, kind, values)


def _check_motion(table: Table, travel: Floats, values: Floats) -> None:
    """Catches wrong units and frames, which would otherwise give plausible but wrong scores."""
    if faces_elsewhere(travel, values[:, HEADING]):
        rule = f"positions are in the world frame, and {HEADING_RULE}"
        table.problems.add(table.path, f"vehicles do not point where they drive: {rule}", "heading")
    errors = np.hypot(*(values[:, VELOCITY] - travel).T)[np.hypot(*travel.T) > 3]
    if len(errors) >= 5 and np.median(errors) > 3:
        table.problems.add(table.path, "it is not the velocity along the world's x axis, in m/s", "vx")
    length, width, _ = values[:, SIZE].T
    if len(values) >= 5 and np.mean(width > length) > 0.5:
        table.problems.add(table.path, "most vehicles are wider than long; is it swapped with width?", "length")


def _check_places(table: Table, rows: TrackRows, ego: EgoRows) -> None:
    times, (names, codes) = rows.times_us, rows.track
    during = (times >= ego.times_us[0]) & (times <= ego.times_us[-1])
    if not during.any():
        table.problems.add(table.path, "no row lies within the ego's times; is the clock the same?", table.time_column)
        return
    apart = np.array([rows.values[:, axis] - np.interp(times, ego.times_us, ego.position[:, axis]) for axis in (X, Y)])
    distances = np.sqrt(np.square(apart).sum(axis=0))
    if (nearest := distances[during].min()) > 500:
        table.problems.add(table.path, f"the nearest is {nearest:,.0f} m from the ego; is the frame the same?", "x")

    # Some sources list the ego among the tracks, and it would collide with itself.
    near = np.flatnonzero(distances < 3)
    ahead, aside = rotate(apart[:, near].T, -np.interp(times[near], ego.times_us, ego.angles[:, 0])).T
    inside = np.bincount(codes[near], (ahead > -0.5) & (ahead < 2.5) & (np.abs(aside) < 0.5), len(names))
    for code in np.flatnonzero(inside > 0.9 * np.bincount(codes, minlength=len(names))):
        if np.ptp(times[codes == code]) > np.ptp(ego.times_us) / 2:
            complaint = f"{str(names[code])!r} is where the ego is throughout; leave the ego out"
            table.problems.add(table.path, complaint, "track")
