"""Traffic lights, which belong to lane connectors."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from pseudosim.scene.arrays import Ints


class Light(IntEnum):
    """nuPlan's numbers. A connector that a frame does not report is UNKNOWN there."""

    GREEN = 0
    YELLOW = 1
    RED = 2
    UNKNOWN = 3


@dataclass(frozen=True, eq=False)
class Lights:
    lanes: Ints  # (L,) indices into `RoadMap.lanes`, each once
    state: Ints  # (L, T) Light

    def frames(self, frames: slice | Ints) -> Self:
        """A copy of these frames, without the lights that they never report."""
        state = self.state[:, frames]
        reported = (state != Light.UNKNOWN).any(axis=1)
        return type(self)(self.lanes[reported], state[reported])
