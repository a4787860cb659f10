"""The ego's table, and the 10 Hz frames that all of a log is resampled to."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pseudosim.datasets.derive.keyframes import GAP_US
from pseudosim.datasets.derive.motion import ego_states
from pseudosim.datasets.open_format.table import TIMES, Table
from pseudosim.datasets.rigid import transforms
from pseudosim.scene.arrays import Bools, Floats, Ints
from pseudosim.scene.poses import rotate, wrap
from pseudosim.scene.scene import FRAME_US

ANGLES = ("heading", "heading_deg", "pitch", "pitch_deg", "roll", "roll_deg")
EGO_COLUMNS = (*TIMES, *ANGLES, "x", "y", "z", "vx", "vy", "ax", "ay")
STEP_US = 100_000
FASTEST = 100.0  # m/s
HEADING_RULE = "headings are radians counter-clockwise from the x axis; for degrees, name the column heading_deg"


@dataclass(frozen=True, eq=False)
class EgoRows:
    """In time order, at the log's own rate."""

    times_us: Ints
    position: Floats  # (P, 3)
    angles: Floats  # (P, 3) heading, unwrapped; pitch; roll
    velocity: Floats | None
    acceleration: Floats | None

    @property
    def to_world(self) -> Floats:
        return from_angles(self.angles, self.position)

    def frame_times(self, first_image_us: int | None) -> Ints:
        """They leave out the log's gaps, and begin so that keyframes fall on the first camera's images."""
        breaks = [0, *np.flatnonzero(np.diff(self.times_us) > GAP_US) + 1, len(self.times_us)]
        stretches = []
        for first, stop in pairwise(breaks):
            start, end = self.times_us[first], self.times_us[stop - 1]
            delay = 0 if first_image_us is None else (first_image_us - start) % FRAME_US
            stretches.append(np.arange(min(start + delay, end), end + 1, STEP_US))
        return np.concatenate(stretches)

    def states(self, times_us: Ints) -> Floats:
        """(T, 7) as in `Log.ego`. Positions are cubic between rows, so that a slow log cuts no corners."""
        poses = np.column_stack([self.position[:, :2], self.angles[:, 0]])
        rows = ego_states(self.times_us, poses, self.velocity, self.acceleration)
        rows[:, 2] = poses[:, 2]
        before = np.minimum(np.searchsorted(self.times_us, times_us, "right") - 1, len(rows) - 2)
        span = (self.times_us[before + 1] - self.times_us[before])[:, None]
        share = (times_us - self.times_us[before])[:, None] / span
        early, late = rows[before], rows[before + 1]
        states = early + share * (late - early)
        turning = rotate(early[:, 3:5], early[:, 2]) - rotate(late[:, 3:5], late[:, 2])
        states[:, :2] += turning * span * 1e-6 * share * (1 - share) / 2
        return states


def from_angles(angles: Floats, position: Floats) -> Floats:
    """(..., 4, 4) from heading, pitch and roll: turns about z, then the new y, then the new x."""
    (ch, cp, cr), (sh, sp, sr) = np.moveaxis(np.cos(angles / 2), -1, 0), np.moveaxis(np.sin(angles / 2), -1, 0)
    w, x = ch * cp * cr + sh * sp * sr, ch * cp * sr - sh * sp * cr
    y, z = ch * sp * cr + sh * cp * sr, sh * cp * cr - ch * sp * sr
    return transforms(np.stack([w, x, y, z], axis=-1), position)


def read_ego(table: Table) -> EgoRows | None:
    known = len(table.problems)
    times = table.times()
    position = np.column_stack([table.numbers("x"), table.numbers("y"), _whole_column(table, "z")])
    angles = np.column_stack([table.angles("heading"), _whole_column(table, "pitch"), _whole_column(table, "roll")])
    velocity, acceleration = (
        np.column_stack([_whole_column(table, f"{rate}{axis}") for axis in "xy"]) if _given(table, f"{rate}x") else None
        for rate in "va"
    )
    if len(table) < 2:
        table.problems.add(table.path, "it needs at least two rows")
    if len(table.problems) > known:
        return None

    order = np.argsort(times, kind="stable")
    again = np.r_[False, np.diff(times[order]) == 0]
    differs = np.r_[False, np.diff(position[order], axis=0).any(axis=1)]
    rounded = "is the time of another position too; has a spreadsheet rounded the column?"
    table.reject(table.time_column, _by_row(order, again & differs), rounded)
    order = order[~again]
    angles = angles[order]
    angles[:, 0] = np.unwrap(angles[:, 0])
    rates = [None if rate is None else rate[order] for rate in (velocity, acceleration)]
    rows = EgoRows(times[order], position[order], angles, *rates)
    if len(order) < 2 or np.median(np.diff(rows.times_us)) > GAP_US:
        table.problems.add(table.path, "rows must come at least once a second; is the unit right?", table.time_column)
    elif len(table.problems) == known:
        _check_motion(table, rows, order)
    return rows if len(table.problems) == known else None


def _given(table: Table, name: str) -> bool:
    return not table.is_blank(name) or not table.is_blank(f"{name}_deg")


def _whole_column(table: Table, name: str) -> Floats:
    """Zeros, unless the column has values, and then it must have all."""
    return table.angles(name) if _given(table, name) else np.zeros(len(table))


def _by_row(order: Ints, flags: Bools) -> Bools:
    wrong = np.zeros(order.max() + 1, bool)
    wrong[order] = flags
    return wrong


def _check_motion(table: Table, rows: EgoRows, order: Ints) -> None:
    """Catches wrong units and frames, which would otherwise give plausible but wrong scores."""
    steps, seconds = np.diff(rows.position[:, :2], axis=0), np.diff(rows.times_us) * 1e-6
    distance = np.hypot(*steps.T)
    jumps = np.r_[False, distance > FASTEST * seconds + 1]
    table.reject("x", _by_row(order, jumps), f"(or y) is a jump at over {FASTEST:.0f} m/s; are the units right?")
    later = np.searchsorted(rows.times_us, rows.times_us + 200_000).clip(max=len(order) - 1)
    elapsed = np.maximum(rows.times_us[later] - rows.times_us, 1) * 1e-6
    travel = (rows.position[later, :2] - rows.position[:, :2]) / elapsed[:, None]
    heading = (rows.angles[later, 0] + rows.angles[:, 0]) / 2
    if faces_elsewhere(travel, heading):
        table.problems.add(table.path, f"the vehicle does not point where it drives: {HEADING_RULE}", "heading")
    elif rows.velocity is not None and np.hypot(*(rotate(travel, -heading) - rows.velocity).T).mean() > 1.5:
        table.problems.add(table.path, "it is not the speed along the vehicle's own forward axis, in m/s", "vx")


def faces_elsewhere(velocity: Floats, heading: Floats) -> bool:
    """Whether, at speeds too high for reversing, headings often differ from the direction of travel."""
    fast = np.hypot(*velocity.T) > 3
    slip = np.abs(wrap(np.arctan2(velocity[fast, 1], velocity[fast, 0]) - heading[fast]))
    return len(slip) >= 5 and bool(np.mean(slip > 0.3) > 0.3)
