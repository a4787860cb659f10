"""Named arrays and a few facts in one safetensors file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from pseudosim.errors import InputError
from pseudosim.files import write_whole

FORMAT = 1


def write_arrays(path: Path, arrays: dict[str, np.ndarray], facts: dict[str, Any]) -> None:
    whole = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    write_whole(path, save(whole, {"pseudosim": json.dumps({"format": FORMAT, **facts})}))


def read_arrays(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    try:
        with safe_open(path, "numpy") as file:
            facts = json.loads((file.metadata() or {})["pseudosim"])
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except (OSError, SafetensorError, KeyError) as error:
        raise InputError(f"{path} is damaged or is not a reconstruction: {error}") from error
    if facts["format"] > FORMAT:
        raise InputError(f"{path} was written by a later release of pseudosim.")
    return arrays, facts
