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


@dataclass(frozen=True)
class SearchableLog(LogHandle):
    """A log that can rule a token out much faster than it can be read."""

    @abstractmethod
    def may_hold(self, token: str) -> bool: ...


class Dataset:
    """Logs found on disk, read when first needed. It pickles without the logs that it has read."""

    def __init__(self, path: Path, handles: Sequence[LogHandle]) -> None:
        self.path = path
        self.handles = {handle.name: handle for handle in handles}
        self.log = lru_cache(maxsize=16)(self._read)
        self._log_of: dict[str, str] = {}
        self._indexed: set[str] = set()

    def __reduce__(self) -> tuple[type, tuple[Path, list[LogHandle]]]:
        return type(self), (self.path, list(self.handles.values()))

    def _read(self, name: str) -> Log:
        if name not in self.handles:
            raise InputError(f"{self.path} has no log {name}.")
        log = self.handles[name].read()
        self._log_of.update(dict.fromkeys(log.keyframe_of, name))
        self._indexed.add(name)
        return log

    @property
    def tokens(self) -> list[str]:
        """Every scene with a full history, a route and 5 s of future. An unreadable log is an error."""
        return [token for name in self.handles for token in self.log(name).tokens()]

    def log_of(self, token: str) -> Log:
        """The log that has this frame. Unreadable logs matter only if no other has it."""
        faults = []
        for name, handle in self.handles.items() if token not in self._log_of else ():
            try:
                if name not in self._indexed and (not isinstance(handle, SearchableLog) or handle.may_hold(token)):
                    self.log(name)
            except InputError as fault:
                faults.append(f"\n  {fault}")
            if token in self._log_of:
                break
        if token not in self._log_of:
            unread = f" It may be in a log that cannot be read:{''.join(faults[:5])}" if faults else ""
            raise InputError(f"No log in {self.path} has the scene {token}.{unread}")
        return self.log(self._log_of[token])

    def scene(self, token: str) -> Scene:
        return self.log_of(token).scene(token)
