"""Scenes on disk for training: small, memory-mapped, and independent of the logs and maps that they came from."""

import json
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from pseudosim.datasets.checks import reading
from pseudosim.datasets.packing import pack_road, unpack_road
from pseudosim.errors import InputError
from pseudosim.files import write_whole
from pseudosim.scene.log import LISTED_FUTURE
from pseudosim.scene.road import RoadMap
from pseudosim.scene.scene import NOW, Scene
from pseudosim.training.packing import pack_log, unpack_scene
from pseudosim.training.sources import Selection, select

VERSION = 1
INDEX = "scenes.json"
_DTYPES = {"F64": "<f8", "I64": "<i8", "I32": "<i4", "I8": "i1", "U8": "u1"}


class SceneCache:
    """Pickles as its path and holds no open file, so it can be handed to DataLoader workers."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        if not (self.folder / INDEX).is_file():
            raise InputError(f"{folder} is no finished scene cache. Make one with SceneCache.build.")
        with reading(self.folder / INDEX):
            index = json.loads((self.folder / INDEX).read_bytes())
            if index["version"] > VERSION:
                raise ValueError("a later release of pseudosim wrote it")
            self._logs = {entry["key"]: entry for entry in index["logs"]}
            self._log_of = {token: entry for entry in index["logs"] for token in entry["scenes"]}

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.folder,)

    def __len__(self) -> int:
        return len(self._log_of)

    @property
    def tokens(self) -> list[str]:
        return list(self._log_of)

    def scene(self, token: str) -> Scene:
        if token not in self._log_of:
            raise InputError(f"The cache {self.folder} has no scene {token}.")
        entry = self._log_of[token]
        path = _file(self.folder, "logs", entry["key"])
        road = _road(_file(self.folder, "maps", entry["map"]), entry["map_name"])
        with reading(path):
            return unpack_scene(_mapped(path), road, entry["name"], token, *entry["scenes"][token])

    @classmethod
    def build(
        cls,
        folder: Path | str,
        data: Path | str | None,
        split: Path | str | None = None,
        maps: Path | str | None = None,
    ) -> Self:
        """Cache a split's Stage-1 scenes, or all in `data`. Built again, it rewrites only logs that changed."""
        root = Path(folder).absolute()
        selections = select(data, split, maps)
        known = cls(root)._logs if (root / INDEX).is_file() else {}
        entries = []
        for selection in selections:
            entry = known.get(selection.key)
            whole = (
                entry and _file(root, "logs", entry["key"]).is_file() and _file(root, "maps", entry["map"]).is_file()
            )
            entries.append(entry if whole else _store(root, selection))
        write_whole(root / INDEX, json.dumps({"version": VERSION, "logs": entries}).encode())
        for key in known.keys() - {selection.key for selection in selections}:
            _file(root, "logs", key).unlink(missing_ok=True)
        return cls(root)


def _file(root: Path, kind: str, key: str) -> Path:
    return root / kind / f"{int(key, 16):032x}.safetensors"


def _store(root: Path, selection: Selection) -> dict[str, object]:
    log = selection.handle.read()
    present = np.array([log.keyframe_of[token] for token in selection.tokens])
    future = np.minimum(len(log.keyframes.frames) - 1 - present, LISTED_FUTURE)
    kept = np.unique(
        np.concatenate([np.arange(at - NOW, at + ahead + 1) for at, ahead in zip(present, future, strict=True)])
    )
    write_whole(_file(root, "logs", selection.key), save(pack_log(log, kept)))
    map_key, content = _packed_road(log.road)
    if not _file(root, "maps", map_key).is_file():
        write_whole(_file(root, "maps", map_key), content)
    scenes = dict(zip(selection.tokens, np.c_[np.searchsorted(kept, present), future].tolist(), strict=True))
    return {"name": log.name, "key": selection.key, "map": map_key, "map_name": log.road.name, "scenes": scenes}


@lru_cache(maxsize=4)
def _packed_road(road: RoadMap) -> tuple[str, bytes]:
    key, arrays = pack_road(road)
    return key, save(arrays)


@lru_cache(maxsize=16)
def _road(path: Path, name: str) -> RoadMap:
    with reading(path, SafetensorError):
        return unpack_road(name, load_file(path))


def _mapped(path: Path) -> Callable[[str], np.ndarray]:
    """Views into the file, where safetensors' own NumPy loader would copy. Writes stay in memory."""
    content = np.asarray(np.memmap(path, np.uint8, "c"))
    start = 8 + int(content[:8].view("<u8")[0])
    header = json.loads(content[8:start].tobytes())

    def array(name: str) -> np.ndarray:
        entry = header[name]
        first, stop = entry["data_offsets"]
        return content[start + first : start + stop].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])

    return array
