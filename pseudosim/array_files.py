"""Named arrays in safetensors files that can tell when they are damaged."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy
import xxhash

from pseudosim.files import write_whole

_CHECKSUM = "checksum"


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """The checksum covers the file's name, which holds the key and so the version of the format."""
    dense = {name: np.asarray(values, order="C") for name, values in arrays.items()}
    write_whole(path, safetensors.numpy.save({**dense, _CHECKSUM: _checksum(path, dense)}))


def read_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """None if the file is missing or damaged."""
    try:
        arrays = safetensors.numpy.load_file(path)
        checksum = arrays.pop(_CHECKSUM)
    except (FileNotFoundError, KeyError, safetensors.SafetensorError):
        return None
    return arrays if np.array_equal(checksum, _checksum(path, arrays)) else None


def _checksum(path: Path, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    hasher = xxhash.xxh3_64(path.name.encode())
    for name, values in sorted(arrays.items()):
        hasher.update(f"{name} {values.dtype} {values.shape}".encode())
        hasher.update(values.data)
    return np.frombuffer(hasher.digest(), np.uint8)
