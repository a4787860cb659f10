"""Driving logs in the formats that people have them in."""

import os
from collections import Counter
from importlib import import_module
from pathlib import Path

from pseudosim.datasets.dataset import Dataset
from pseudosim.errors import InputError

# Each has `find_logs(path, maps)` and `LAYOUT`, and leaves slow imports until it reads a log.
FORMATS = (
    "pseudosim.datasets.open_format",
    "pseudosim.datasets.argoverse",
    "pseudosim.datasets.nuplan.database",
    "pseudosim.datasets.nuplan.openscene",
)


def open_dataset(path: str | os.PathLike[str], maps: str | os.PathLike[str] | None = None) -> Dataset:
    """The logs at `path`, whose layout tells their format. `maps` is nuPlan's maps folder, if it lies elsewhere."""
    root, maps_root = _existing(path), None if maps is None else _existing(maps)
    formats = [import_module(name) for name in FORMATS]
    handles = [handle for reader in formats for handle in reader.find_logs(root, maps_root)]
    if not handles:
        layouts = "\n\n".join(reader.LAYOUT for reader in formats)
        raise InputError(f"{root} holds no logs. These layouts are read:\n\n{layouts}")
    name, count = Counter(handle.name for handle in handles).most_common(1)[0]
    if count > 1:
        places = " and ".join(str(handle.path) for handle in handles if handle.name == name)
        raise InputError(f"Two logs are named {name}: {places}. Open their folders one at a time.")
    return Dataset(root, handles)


def _existing(path: str | os.PathLike[str]) -> Path:
    found = Path(os.path.normpath(Path(path).expanduser().absolute()))  # links stay: their names are the layout
    if not found.exists():
        raise InputError(f"{path} does not exist.")
    return found
