"""Where weights lie. Nothing here imports torch."""

import os
from pathlib import Path

import platformdirs

from pseudosim.array_files import read_arrays
from pseudosim.planners.learned.recipes import Recipe


def default_folder() -> Path:
    return Path(os.environ.get("PSEUDOSIM_MODELS") or platformdirs.user_cache_path("pseudosim") / "models")


def weights_path(folder: Path | str, recipe: Recipe) -> Path:
    return Path(folder) / f"{recipe.family}-{recipe.variant}-{recipe.key}.safetensors"


def is_trained(folder: Path | str, recipe: Recipe) -> bool:
    return read_arrays(weights_path(folder, recipe)) is not None
