"""Where weights lie, and safetensors files that can tell when they are damaged. Nothing here imports torch."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import platformdirs
import safetensors.numpy
import xxhash

from pseudosim.files import write_whole
from pseudosim.planners.learned.recipes import Recipe

_CHECKSUM = "checksum"


def default_folder() -> Path:
    return Path(os.environ.get("PSEUDOSIM_MODELS") or platformdirs.user_cache_path("pseudosim") / "models")


def weights_path(folder: Path | str, recipe: Recipe) -> Path:
    return Path(folder) / f"{recipe.family}-{recipe.variant}-{recipe.key}.safetensors"


def is_trained(folder: Path | str, recipe: Recipe) -> bool:
    return read_arrays(weights_path(folder, recipe)) is not None


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """The checksum covers the file's name, which holds the key and so the version of the format."""
    dense = {name: np.asarray(values, order="C") for name, values in arrays.items()}
    write_whole(path, safetensors.numpy.save({**dense, _CHECKSUM: _checksum(path, dense)}))


def read_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """None if the file is missing or damaged."""
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
        checksum = arrays.pop(_CHECKSUM)
    except (FileNotFoundError, KeyError, safetensors.SafetensorError):
        return None
    return arrays if np.array_equal(checksum, _checksum(path, arrays)) else None


def _checksum(path: Path, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    hasher = xxhash.xxh3_64(path.name.encode())
    for name, values in sorted(arrays.items()):
        hasher.update(f"{name} {values.dtype} {values.shape}".encode())
        hasher.update(values.tobytes())
    return np.frombuffer(hasher.digest(), np.uint8)
