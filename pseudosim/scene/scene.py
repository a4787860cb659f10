"""One moment of a drive at 2 Hz, with its past and its future."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pseudosim.scene.arrays import Bools, Floats, Ints
from pseudosim.scene.lights import Lights
from pseudosim.scene.poses import to_local
from pseudosim.scene.road import RoadMap
from pseudosim.scene.sensors import Views
from pseudosim.scene.tracks import Tracks
from pseudosim.scene.vehicle import Vehicle

FRAME_S = 0.5
FRAME_US = 500_000
HISTORY = 4  # frames, the current one included
NOW = HISTORY - 1  # index of the current frame
HORIZON = 8  # frames in a plan
COMMAND_AHEAD_M = 20.0


def is_evenly_spaced(times_us: Ints) -> Bools:
    """Whether frames, along the last axis, are all 0.5 s apart within NAVSIM's 0.05 s."""
    return (np.abs(np.diff(times_us) - FRAME_US) < 50_000).all(axis=-1)


class Command(IntEnum):
    """In the order of NAVSIM's one-hot vector."""

    LEFT = 0
    STRAIGHT = 1
    RIGHT = 2
    UNKNOWN = 3

    @classmethod
    def towards(cls, aside_m: float) -> "Command":
        """OpenScene's rule, from how far to the left the route lies `COMMAND_AHEAD_M` further along it."""
        return cls.LEFT if aside_m >= 2.0 else cls.RIGHT if aside_m <= -2.0 else cls.STRAIGHT


@dataclass(frozen=True, eq=False)
class Scene:
    """Frame `NOW` is the present. `tracks` and `lights` run at least `HORIZON` frames beyond it.

    A Stage-2 scene is synthetic: no human drove on from it, so its `times_us`, `ego` and `commands` end at `NOW`.
    """

    token: str
    log: str
    road: RoadMap
    vehicle: Vehicle
    times_us: Ints  # (T,)
    ego: Floats  # (T, 7) rear axle x, y, heading in the world; vx, vy, ax, ay in the ego's own axes
    commands: Ints  # (T,) Command
    route: Ints  # indices into `road.blocks`, as logged: they may repeat or have gaps
    tracks: Tracks
    lights: Lights
    views: Views | None = None

    @property
    def pose(self) -> Floats:
        return self.ego[NOW, :3]

    @property
    def synthetic(self) -> bool:
        return len(self.ego) == HISTORY

    @property
    def future_frames(self) -> int:
        return self.tracks.valid.shape[1] - HISTORY

    @property
    def human_plan(self) -> Floats:
        """(8, 3): what the driver did next, in the ego frame. Empty for a synthetic scene."""
        return to_local(self.ego[HISTORY : HISTORY + HORIZON, :3], self.pose)
