"""The learned planners behind the ordinary interface."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

import torch
from rich.console import Console
from rich.progress import Progress

from pseudosim.array_files import read_arrays
from pseudosim.planners.base import Observation, Planner
from pseudosim.planners.learned.networks import build_network, one_thread
from pseudosim.planners.learned.recipes import Recipe, recipe_named
from pseudosim.planners.learned.situations import situations_of
from pseudosim.planners.learned.weights import default_folder, weights_path
from pseudosim.scene.arrays import Floats
from pseudosim.scene.scene import HORIZON


class LearnedPlanner(Planner):
    """Trains first, unless `folder` holds the recipe's weights."""

    def __init__(self, recipe: Recipe, folder: Path | str | None = None) -> None:
        path = weights_path(Path(folder or default_folder()).expanduser(), recipe)
        self.recipe, self.weights = recipe, [path]
        self.sees = ("ego", "world") if recipe.sees_world else ("ego",)
        while (arrays := read_arrays(path)) is None:
            from pseudosim.planners.learned.training import train  # it imports the town

            train_visibly(recipe, path.parent, partial(train, [recipe], path.parent))
        self.network = build_network(recipe).eval()
        self.network.load_arrays(arrays)

    def plan(self, observations: Sequence[Observation]) -> Floats:
        return self.plan_far(observations)[:, :HORIZON]

    def plan_far(self, observations: Sequence[Observation]) -> Floats:
        with one_thread(), torch.inference_mode():
            return self.network(situations_of(observations, self.recipe.sees_world)).double().numpy()


def train_visibly(recipe: Recipe, folder: Path, train: Callable[..., object]) -> None:
    console = Console(stderr=True)
    console.print(f"Training {recipe.name} once, into {folder}", markup=False)
    with Progress(console=console, transient=True, redirect_stdout=False) as bars:
        bar = bars.add_task("")

        def show(phase: str, done: int, total: int) -> None:
            bars.update(bar, description=phase, completed=done, total=total)

        train(progress=show)


class _BuiltIn(LearnedPlanner):
    family: ClassVar[str]

    def __init__(self, variant: str = "base", effort: float = 1.0, folder: Path | str | None = None) -> None:
        super().__init__(recipe_named(self.family, variant, effort), folder)


class EgoMlp(_BuiltIn):
    family = "ego-mlp"


class PlanCnn(_BuiltIn):
    family = "plan-cnn"


class UrbanDriver(_BuiltIn):
    family = "urban-driver"
