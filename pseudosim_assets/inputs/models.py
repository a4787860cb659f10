"""The asset `learned_models`: the weights of the remembered planners that pseudosim trains itself."""

from collections.abc import Iterable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from pseudosim.planners.camera.recipes import FAMILY, CameraRecipe, camera_recipe
from pseudosim.planners.learned.recipes import Recipe, recipe_of
from pseudosim.planners.learned.weights import is_trained, weights_path
from pseudosim.planners.loading import parse
from pseudosim.threads import available
from pseudosim_assets.inputs.catalog import listed_image_folders
from pseudosim_assets.outcome import Progress
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home, PlannerSpec
from pseudosim_assets.resources.memo import Memo

ASSET = "learned_models"


class Model(NamedTuple):
    recipe: Recipe
    folder: Path

    @property
    def path(self) -> Path:
        return weights_path(self.folder, self.recipe)

    @property
    def spec(self) -> str:
        """Loads these weights."""
        recipe = self.recipe
        if self.cameras:  # by its file, so that no worker reads the logs that it was trained on
            return f"{FAMILY}(weights={str(self.path)!r})"
        return f"{recipe.family}(variant={recipe.variant!r}, effort={recipe.effort!r}, folder={str(self.folder)!r})"

    @property
    def cameras(self) -> bool:
        return isinstance(self.recipe, CameraRecipe)

    def cause(self, memo: Memo) -> str | None:
        """Why it must be trained, if it must."""
        if not self.path.is_file():
            return f"planner {self.recipe.spec} is not trained yet"
        is_sound = memo.about(f"weights {self.path}", [self.path], lambda: is_trained(self.folder, self.recipe))
        return None if is_sound else f"planner {self.recipe.spec} has damaged weights"

    def version(self, memo: Memo) -> str:
        """Training is seeded, so weights that were lost and made again leave the planner's results fresh."""
        return digest(self.recipe.key, memo.content(self.path))


def folder_of(home: Home) -> Path:
    return home.root / "models"


def model_of(home: Home, entry: PlannerSpec, memo: Memo | None = None) -> Model | None:
    """None for any other planner."""
    (family, parameters), directory = parse(entry.spec), home.root / entry.directory
    recipe = recipe_of(entry.spec)
    if family == FAMILY and "weights" not in parameters:
        memo = memo or home.memo()
        recipe = camera_recipe(parameters, directory, memo.content, partial(listed_image_folders, memo=memo))
    if recipe is None:
        return None
    folder = parameters.get("folder")
    return Model(recipe, directory / Path(folder).expanduser() if folder else folder_of(home))


def build(models: Iterable[Model], workers: int, progress: Progress) -> None:
    from pseudosim.planners.camera import training as camera
    from pseudosim.planners.learned.training import train

    for folder, group in groupby(sorted(models, key=lambda model: model.folder), lambda model: model.folder):
        recipes = list(dict.fromkeys(model.recipe for model in group))
        train([recipe for recipe in recipes if not isinstance(recipe, CameraRecipe)], folder, workers, progress.show)
        for recipe in recipes:
            if isinstance(recipe, CameraRecipe):
                camera.train(recipe, folder, workers, progress.show)


def train_missing(models: Iterable[Model | None], workers: int, memo: Memo, progress: Progress) -> int:
    """Gives the number that needed it. No `workers` means one per core."""
    if untrained := {model: None for model in models if model and model.cause(memo)}:
        build(untrained, workers or available(), progress)
    return len(untrained)


def rows(home: Home, models: Iterable[Model], memo: Memo) -> list[dict[str, object]]:
    """What the UI shows of those that are trained."""
    return [
        {
            "planner": model.recipe.spec,
            "inputs": ", ".join(model.recipe.inputs),
            "logs": getattr(model.recipe, "source", "") or str(model.recipe.scaled(model.recipe.logs)),
            "steps": model.recipe.scaled(model.recipe.steps),
            "weights": home.portable(model.path),
            "version": model.version(memo),
        }
        for model in models
        if not model.cause(memo)
    ]
