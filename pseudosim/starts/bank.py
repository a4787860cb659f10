"""A scene's bank: every candidate start, with its approach or the reason that it was rejected."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from pseudosim.scene.arrays import Bools, Floats, Ints
from pseudosim.scene.log import Log
from pseudosim.scene.poses import to_world, wrap
from pseudosim.scene.scene import HORIZON, NOW, Scene, is_evenly_spaced
from pseudosim.simulation.setting import Setting
from pseudosim.simulation.state import HEADING, STEPS_PER_FRAME, VX, logged_states
from pseudosim.starts.grid import Grid
from pseudosim.starts.library import MotionLibrary
from pseudosim.starts.matching import bend, match, own_drive
from pseudosim.starts.rejection import NOBODY_YIELDED, Examiner, Yielded
from pseudosim.starts.sampling import sample

FRAMES = HORIZON + 1
_NUMBERS = pa.list_(pa.float64())


@dataclass(frozen=True, eq=False)
class Bank:
    """N candidates. Poses are those of the rear axle in the scene's ego frame."""

    longitudinal_m: Floats  # along the way, from where the human was after 4 s
    lateral_m: Floats  # to the left
    approaches: Floats  # (N, 9, 7) as `Scene.ego`, from 0 to 4 s; of an unmatched candidate, only the last pose
    yielded: tuple[Yielded, ...]
    reasons: tuple[str | None, ...]
    min_starts: int
    unusable: str | None = None  # why the scene has no candidates at all

    @property
    def start(self) -> Ints:
        return np.arange(len(self.reasons))

    @property
    def x(self) -> Floats:
        return self.approaches[:, -1, 0]

    @property
    def y(self) -> Floats:
        return self.approaches[:, -1, 1]

    @property
    def heading(self) -> Floats:
        return wrap(self.approaches[:, -1, HEADING])

    @property
    def speed(self) -> Floats:
        """NaN where no drive was matched."""
        return self.approaches[:, -1, VX]

    @property
    def accepted(self) -> Bools:
        return np.array([reason is None for reason in self.reasons], bool)

    @property
    def reason(self) -> str | None:
        """Why the scene is filtered, if it is."""
        return self.unusable or (
            f"fewer than {self.min_starts} starts" if self.accepted.sum() < self.min_starts else None
        )

    def rejecting(self, reasons: Mapping[int, str]) -> Self:
        return replace(self, reasons=tuple(old or reasons.get(start) for start, old in enumerate(self.reasons)))

    def to_table(self) -> pa.Table:
        columns = {
            "start": self.start.astype(np.int32),
            **{name: getattr(self, name) for name in ("longitudinal_m", "lateral_m", "x", "y", "heading")},
            "speed": pa.array(self.speed, from_pandas=True),
            "accepted": self.accepted,
            "reason": pa.array(self.reasons, pa.string()),
            "approach": pa.array(list(self.approaches.reshape(-1, FRAMES * 7)), _NUMBERS),
            "yielding_tracks": pa.array([held.tracks.tolist() for held in self.yielded], pa.list_(pa.string())),
            "yielding_steps": pa.array([held.reached.ravel() for held in self.yielded], _NUMBERS),
            "yielding_speeds": pa.array([held.speeds.ravel() for held in self.yielded], _NUMBERS),
        }
        return pa.table(columns, metadata={"min_starts": str(self.min_starts), "unusable": self.unusable or ""})

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        columns, metadata = table.to_pydict(), table.schema.metadata
        held = zip(columns["yielding_tracks"], columns["yielding_steps"], columns["yielding_speeds"], strict=True)
        return cls(
            np.array(columns["longitudinal_m"]),
            np.array(columns["lateral_m"]),
            np.reshape(columns["approach"], (-1, FRAMES, 7)),
            tuple(
                Yielded(np.array(tracks, str), np.reshape(steps, (-1, FRAMES)), np.reshape(speeds, (-1, FRAMES)))
                for tracks, steps, speeds in held
            ),
            tuple(columns["reason"]),
            int(metadata[b"min_starts"]),
            metadata[b"unusable"].decode() or None,
        )


def build_bank(log: Log, token: str, library: MotionLibrary, grid: Grid | None = None) -> Bank:
    scene, grid = log.scene(token), grid or Grid()
    if unusable := why_unusable(scene):
        return Bank(np.zeros(0), np.zeros(0), np.zeros((0, FRAMES, 7)), (), (), grid.min_starts, unusable)
    examiner = examiner_for(log, scene)
    candidates = sample(scene, examiner.judge.setting.route.centerline, grid)
    matches = match(scene, candidates.poses[:, :2], library, grid)
    verdicts = [
        examiner.examine(_in_world(approach, scene))
        if drivable
        else ("no drivable approach" if found else "no matching history", NOBODY_YIELDED)
        for approach, found, drivable in zip(*matches, strict=True)
    ]
    approaches = matches.approaches[:, ::STEPS_PER_FRAME].copy()
    approaches[~matches.drivable] = np.nan
    approaches[~matches.drivable, -1, :3] = candidates.poses[~matches.drivable]
    reasons, yielded = zip(*verdicts, strict=True)
    return Bank(candidates.longitudinal_m, candidates.lateral_m, approaches, yielded, reasons, grid.min_starts)


def examiner_for(log: Log, scene: Scene) -> Examiner:
    setting = Setting.of(scene.road, scene.vehicle, scene.ego[NOW], scene.route)
    human = _in_world(bend(*own_drive(scene), scene.human_plan[-1:, :2])[0], scene)
    return Examiner.of(scene, setting, log.route_at(log.keyframe_of[scene.token] + HORIZON), human)


def why_unusable(scene: Scene) -> str | None:
    """Why the log cannot carry this scene through a second stage, or a closed loop."""
    if scene.future_frames < 2 * HORIZON:
        return "log ends within 8 s"
    return None if is_evenly_spaced(scene.times_us) else "gap in the log"


def _in_world(approach: Floats, scene: Scene) -> Floats:
    return logged_states(np.column_stack([to_world(approach[:, :3], scene.pose), approach[:, 3:]]))
