"""The tracks' table, resampled to the log's frames. Each track may have its own times."""

from dataclasses import dataclass

import numpy as np

from pseudosim.datasets.derive.keyframes import GAP_US
from pseudosim.datasets.derive.motion import BoxRows
from pseudosim.datasets.open_format.ego import HEADING_RULE, STEP_US, EgoRows, faces_elsewhere
from pseudosim.datasets.open_format.table import TIMES, Table
from pseudosim.scene.arrays import Floats, Ints, Strings, offsets_of
from pseudosim.scene.poses import rotate, wrap
from pseudosim.scene.tracks import Kind

TRACK_COLUMNS = (*TIMES, "track", "kind", "x", "y", "z", "heading", "heading_deg", "length", "width", "height")
TRACK_COLUMNS += ("vx", "vy")
KINDS = {kind.name.lower(): int(kind) for kind in Kind}
KINDS |= dict.fromkeys(("car", "van", "truck", "bus"), int(Kind.VEHICLE))
KINDS |= dict.fromkeys(("cyclist", "motorcycle"), int(Kind.BICYCLE))
HEIGHTS = np.array([1.7, 1.75, 1.7, 0.7, 1.0, 1.5, 1.0])  # by Kind, where none is given
AXLE_HEIGHT = 0.33
X, Y, Z, HEADING, SIZE, VELOCITY = 0, 1, 2, 3, slice(4, 7), slice(7, 9)


@dataclass(frozen=True, eq=False)
class TrackRows:
    """Sorted by track, then time."""

    times_us: Ints
    track: Strings
    kind: Ints
    values: Floats  # (M, 9); z and the velocity may be NaN

    def at(self, frames_us: Ints, ego: EgoRows) -> BoxRows:
        """A row stands for the frames up to the track's next row, or for its nearest frame if that is far off."""
        times, values = self.times_us, self.values
        joined = (self.track[1:] == self.track[:-1]) & (np.diff(times) <= GAP_US)
        follows, continues = np.r_[False, joined][: len(times)], np.r_[joined, False][: len(times)]
        following = np.arange(len(times)) + continues
        first = np.searchsorted(frames_us, np.where(follows, times, times - STEP_US // 2))
        stop = np.searchsorted(frames_us, np.where(continues, times[following], times + STEP_US // 2))
        row = np.repeat(np.arange(len(times)), stop - first)
        frame = first[row] + np.arange(len(row)) - offsets_of(stop - first)[row]
        change = values[following[row]] - values[row]
        change[:, HEADING] = wrap(change[:, HEADING])
        share = (frames_us[frame] - times[row]) / np.maximum(times[following[row]] - times[row], 1)
        mixed = values[row] + np.nan_to_num(change) * (share * continues[row])[:, None]
        ground = np.interp(frames_us[frame], ego.times_us, ego.position[:, 2]) - AXLE_HEIGHT
        size, velocity = mixed[:, SIZE], mixed[:, VELOCITY]
        mixed[:, Z] = np.where(np.isnan(mixed[:, Z]), ground + size[:, 2] / 2, mixed[:, Z])
        velocity[self.kind[row] > Kind.BICYCLE] = 0
        given = None if np.isnan(velocity).any() else velocity
        return BoxRows(frame, self.track[row], self.kind[row], size, mixed[:, :3], mixed[:, HEADING], given)


def read_tracks(table: Table, ego: EgoRows | None) -> TrackRows:
    known = len(table.problems)
    times, track, kind = table.times(), table.text("track"), table.choice("kind", KINDS)
    columns = [table.numbers("x"), table.numbers("y"), table.numbers("z", required=False), table.angles("heading")]
    for name in ("length", "width", "height"):
        columns.append(table.numbers(name, required=name != "height"))
        table.reject(name, (columns[-1] <= 0) | (columns[-1] > 100), "is no size in metres")
    columns[-1] = np.where(np.isnan(columns[-1]), HEIGHTS[kind], columns[-1])
    values = np.column_stack([*columns, table.numbers("vx", required=False), table.numbers("vy", required=False)])

    order = np.lexsort((times, track))
    same_track = track[order][1:] == track[order][:-1]
    seconds, steps = np.diff(times[order]) * 1e-6, np.diff(values[order, :2], axis=0)
    again = same_track & (seconds == 0)
    if len(table.problems) == known:
        clashes = np.isin(np.arange(len(table)), order[1:][again & steps.any(axis=1)])
        table.reject("track", clashes, "has another position at the same time in an earlier row")
        driven = same_track & ~again & (kind[order][1:] == Kind.VEHICLE)
        _check_motion(table, steps[driven] / seconds[driven, None], values[order][1:][driven])
        if ego is not None and len(table):
            _check_frame(table, times, values, ego)
            _check_ego_is_absent(table, times, track, values, ego)
    order = order[~np.r_[False, again][: len(order)]]
    return TrackRows(times[order], track[order], kind[order], values[order])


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


def _check_frame(table: Table, times: Ints, values: Floats, ego: EgoRows) -> None:
    during = (times >= ego.times_us[0]) & (times <= ego.times_us[-1])
    if not during.any():
        table.problems.add(table.path, "no row lies within the ego's times; is the clock the same?", table.time_column)
        return
    apart = [values[during, axis] - np.interp(times[during], ego.times_us, ego.position[:, axis]) for axis in (X, Y)]
    if (nearest := np.hypot(*apart).min()) > 500:
        table.problems.add(table.path, f"the nearest is {nearest:,.0f} m from the ego; is the frame the same?", "x")


def _check_ego_is_absent(table: Table, times: Ints, track: Strings, values: Floats, ego: EgoRows) -> None:
    """Some sources list the ego among the tracks, and it would collide with itself."""
    *place, heading = (np.interp(times, ego.times_us, part) for part in (*ego.position.T[:2], ego.angles[:, 0]))
    ahead, aside = rotate(values[:, :2] - np.column_stack(place), -heading).T
    inside = (ahead > -0.5) & (ahead < 2.5) & (np.abs(aside) < 0.5)
    for name in np.unique(track[inside]).tolist():
        rows = track == name
        if inside[rows].mean() > 0.9 and np.ptp(times[rows]) > np.ptp(ego.times_us) / 2:
            table.problems.add(table.path, f"{name!r} is where the ego is throughout; leave the ego out", "track")
