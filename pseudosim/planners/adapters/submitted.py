"""A NAVSIM submission as a planner."""

from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from pseudosim.errors import InputError
from pseudosim.navsim.problems import Problems
from pseudosim.navsim.submission import checked_plans, read_trajectories
from pseudosim.planners.recorded import Recorded
from pseudosim.scene.scene import Scene


class Submitted(Recorded):
    def __init__(self, path: Path, seed: int | None = None) -> None:
        problems = Problems()
        self.plans = checked_plans(read_trajectories(path, seed), problems)
        problems.raise_any(f"The submission {path} cannot be used.")
        self.weights = (path,)
        self._name = path.name

    def plan_scenes(self, scenes: Sequence[Scene]) -> ArrayLike:
        for scene in scenes:
            if scene.token not in self.plans:
                raise InputError(f"{self._name} has no plan for the token {scene.token}.")
        return [self.plans[scene.token] for scene in scenes]
