"""Plans that are looked up rather than planned."""

from abc import abstractmethod
from collections.abc import Sequence

from numpy.typing import ArrayLike

from pseudosim.planners.base import Observation, Planner
from pseudosim.scene.scene import Scene


class Recorded(Planner):
    """Is told which scenes it is asked about, which no observation reveals."""

    sees = ()

    def plan(self, observations: Sequence[Observation]) -> ArrayLike:
        raise TypeError(f"{type(self).__name__} replays recorded plans, so it cannot answer an observation.")

    @abstractmethod
    def plan_scenes(self, scenes: Sequence[Scene]) -> ArrayLike: ...


class Human(Recorded):
    """What the driver did. Nobody drove on from a Stage-2 start."""

    stages = (1,)

    def plan_scenes(self, scenes: Sequence[Scene]) -> ArrayLike:
        return [scene.human_plan for scene in scenes]
