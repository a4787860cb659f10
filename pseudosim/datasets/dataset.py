"""What a reader provides, and the data set built from it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pseudosim.errors import InputError
from pseudosim.scene.log import Log
from pseudosim.scene.scene import Scene


@dataclass(frozen=True)
class LogHandle(ABC):
    """Where one log lies. Cheap to make, hashable and picklable, so it travels to workers."""

    name: str
    path: Path

    @abstractmethod
    def files(self) -> list[Path]:
        """The files whose content decides the log's scenes: its map too, but no images or sweeps."""

    @abstractmethod
    def read(self) -> Log:
        """Raises `InputError`, naming the file and the cause, for anything wrong with the files."""


class Dataset:
    """Logs found on disk, read when first needed."""

    def __init__(self, path: Path, handles: Sequence[LogHandle]) -> None:
        self.path = path
        self.handles = {handle.name: handle for handle in handles}
        self.log = lru_cache(maxsize=16)(self._read)
        self._log_of: dict[str, str] = {}

    def _read(self, name: str) -> Log:
        log = self.handles[name].read()
        self._log_of.update(dict.fromkeys(log.keyframe_of, name))
        return log

    @property
    def tokens(self) -> list[str]:
        return [token for name in self.handles for token in self.log(name).tokens()]

    def scene(self, token: str) -> Scene:
        for name in self.handles:
            if token in self._log_of:
                break
            self.log(name)
        if token not in self._log_of:
            raise InputError(f"No log in {self.path} has the scene {token}.")
        return self.log(self._log_of[token]).scene(token)
