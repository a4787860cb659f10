"""Keeps what was derived from a log that is slow to read, so that the next process only loads arrays."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import xxhash

from pseudosim.array_files import read_arrays, write_arrays
from pseudosim.datasets.dataset import LogHandle
from pseudosim.datasets.packing import pack, pack_road, text_of, unpack, unpack_road
from pseudosim.scene.log import Log
from pseudosim.scene.road import RoadMap
from pseudosim.scene.vehicle import Vehicle

SLOW_S = 2.0
MOST_BYTES = 4 << 30  # beyond these, the files that were used longest ago go
_PARTS = {field.name: field.type for field in fields(Log) if field.name not in ("name", "road", "vehicle", "recording")}


@dataclass(frozen=True)
class RememberedLog(LogHandle):
    """A log with sensors, or on one of nuPlan's maps, is always read from its source."""

    source: LogHandle
    folder: Path
    key: str  # of everything that the source reads

    def files(self) -> list[Path]:
        return self.source.files()

    def read(self) -> Log:
        path = self.folder / f"log-{self.key}-{_readers_key()}.safetensors"
        with suppress(OSError):
            if log := self._load(path):
                return log
        began = time.thread_time()
        log = self.source.read()
        if time.thread_time() - began >= SLOW_S and log.recording is None and type(log.road) is RoadMap:
            with suppress(OSError):  # a full or read-only home only costs time
                self._store(path, log)
        return log

    def _load(self, path: Path) -> Log | None:
        if (arrays := read_arrays(path)) is None:
            return None
        road_name, road_file = text_of(arrays["road"]).tolist()
        for used in (path, self.folder / road_file):
            with suppress(OSError):
                os.utime(used)
        parts = {name: unpack(name, kind, arrays) for name, kind in _PARTS.items()}
        return Log(self.name, _road(self.folder / road_file, road_name), Vehicle(*arrays["vehicle"].tolist()), **parts)

    def _store(self, path: Path, log: Log) -> None:
        key, arrays = pack_road(log.road)
        write_arrays(road_file := self.folder / f"map-{key}.safetensors", arrays)
        labels = {"road": np.array([log.road.name, road_file.name]), "vehicle": np.array(log.vehicle, float)}
        write_arrays(path, pack(**labels, **{name: getattr(log, name) for name in _PARTS}))
        held = 0
        for file in sorted(self.folder.glob("*.safetensors"), key=lambda file: -file.stat().st_mtime_ns):
            if (held := held + file.stat().st_size) > MOST_BYTES:
                file.unlink()


@lru_cache(maxsize=1)
def _road(path: Path, name: str) -> RoadMap:
    if (arrays := read_arrays(path)) is None:
        raise FileNotFoundError(path)
    return unpack_road(name, arrays)


@cache
def _readers_key() -> str:
    """Another release may read the same files differently."""
    datasets = Path(__file__).parent
    sources = sorted([*datasets.rglob("*.py"), *datasets.with_name("scene").glob("*.py")])
    return xxhash.xxh3_64_hexdigest(b"".join(map(Path.read_bytes, sources)))
