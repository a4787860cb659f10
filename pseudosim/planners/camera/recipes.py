"""The settings that train a camera planner. Nothing here imports torch."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import xxhash

from pseudosim.datasets import open_dataset
from pseudosim.datasets.contents import content_of, image_folders
from pseudosim.datasets.dataset import LogHandle
from pseudosim.errors import InputError
from pseudosim.planners.learned.recipes import Recipe

FAMILY = "latent-transfuser"
LOGIC = 1  # raise it whenever the same recipe would give other weights, as after a change to the town's looks
BACKBONE_FILE = "model.safetensors"
_PATHS = ("source", "maps", "backbone", "folder")


@dataclass(frozen=True)
class CameraRecipe(Recipe):
    family: str = FAMILY
    variant: str = "base"
    inputs: tuple[str, ...] = ("cameras", "speed", "acceleration", "command")
    width: int = 48
    logs: int = 64  # of the town; a source is used whole
    steps: int = 6000
    speed_noise: float = 0.0
    history_dropout: float = 0.3  # of the acceleration, which would otherwise say all about the next second
    restyled: bool = True  # whether colours and sharpness are varied in training
    source: str = ""  # the path of logs with cameras, in place of the town
    maps: str = ""
    backbone: str = ""  # a ResNet-18 or -34: a folder, or else its name on the Hugging Face hub
    source_key: str = ""  # these two stand for the paths in `key`
    backbone_key: str = ""
    log_keys: tuple[tuple[str, str], ...] = ()  # what `source_key` is made of: each log's name, and its files' digest

    @property
    def spec(self) -> str:
        changed = {"variant": self.variant != "base", "effort": self.effort != 1}
        named = [name for name in (*changed, "source", "maps", "backbone") if changed.get(name, getattr(self, name))]
        return f"{FAMILY}({', '.join(f'{name}={getattr(self, name)!r}' for name in named)})" if named else FAMILY

    @property
    def key(self) -> str:
        settings = {name: value for name, value in asdict(self).items() if name not in (*_PATHS, "log_keys")}
        return hashlib.sha256(json.dumps([LOGIC, settings], sort_keys=True).encode()).hexdigest()[:12]


VARIANTS = {
    recipe.variant: recipe
    for recipe in (
        CameraRecipe(),
        CameraRecipe(variant="plain", steps=1200, shift_m=0.0, restyled=False, seed=1),
        CameraRecipe(variant="narrow", steps=1500, width=24, seed=2),
    )
}


def _digest(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value).encode())


def _image_folders(handle: LogHandle) -> Iterable[Path]:
    return filter(Path.is_dir, image_folders(handle.read().recording))


def camera_recipe(
    parameters: Mapping[str, Any],
    directory: Path = Path(),
    content: Callable[[Path], str] = content_of,
    folders: Callable[[LogHandle], Iterable[Path]] = _image_folders,
) -> CameraRecipe:
    """From a planner's parameters, whose paths start at `directory`. A caller that remembers the digests of files
    and the image folders of logs passes `content` and `folders`, and then nothing is read."""
    if unknown := set(parameters) - {"variant", "effort", *_PATHS}:
        raise InputError(
            f"Planner {FAMILY} takes variant, effort, {', '.join(_PATHS)} or weights, not {', '.join(sorted(unknown))}."
        )
    for name in _PATHS:
        if not isinstance(parameters.get(name, ""), str | Path):
            raise InputError(f"The {name} of planner {FAMILY} must be in quotes, not {parameters[name]!r}.")
    if not isinstance(variant := parameters.get("variant", "base"), str) or variant not in VARIANTS:
        raise InputError(f"Planner {FAMILY} has no variant {variant!r}, only {', '.join(VARIANTS)}.")
    recipe = VARIANTS[variant].at(parameters.get("effort", 1.0))
    paths = {
        name: (directory / Path(parameters[name]).expanduser()).resolve() for name in _PATHS if parameters.get(name)
    }
    if "source" in paths:
        logs = tuple(
            (name, _digest([content(path) for path in (*handle.files(), *sorted(folders(handle)))]))
            for name, handle in sorted(open_dataset(paths["source"], paths.get("maps")).handles.items())
        )
        source, maps = str(paths["source"]), str(paths.get("maps", ""))
        recipe = replace(recipe, source=source, maps=maps, source_key=_digest(logs), log_keys=logs)
    if "backbone" not in paths:
        return recipe
    if not paths["backbone"].is_dir():
        if str(parameters["backbone"]).startswith(("/", ".", "~")):
            raise InputError(f"The backbone folder {paths['backbone']} does not exist.")
        return replace(recipe, backbone=str(parameters["backbone"]), backbone_key=str(parameters["backbone"]))
    if not (file := paths["backbone"] / BACKBONE_FILE).is_file():
        raise InputError(f"The backbone folder {paths['backbone']} has no {BACKBONE_FILE}.")
    return replace(recipe, backbone=str(paths["backbone"]), backbone_key=content(file))
