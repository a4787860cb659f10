"""Remembers what was learned from files, so that unchanged ones are not read again. Safe to delete."""

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pseudosim.datasets.contents import content_of, files_of
from pseudosim.files import write_whole
from pseudosim_assets.resources.files import digest, digest_bytes

_FORMAT = b"1"
_CLOCK_TICK_NS = 2_000_000_000  # the coarsest file time in use: a file this young can change and keep its time


class Memo:
    """JSON values by name, each valid while its signature stays the same. Without a path it lasts for one process."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._entries: dict[str, str] = {}  # the signature, a space, then JSON: far smaller than parsed values
        self._used: set[str] = set()
        self._changed = False
        if path and path.is_file():
            seal, _, content = path.read_bytes().partition(b"\n")
            if seal == _seal(content):
                self._entries = json.loads(content)

    def get(self, name: str, signature: str) -> Any:
        """The remembered value, or None."""
        self._used.add(name)
        remembered, _, value = self._entries.get(name, "").partition(" ")
        return json.loads(value) if value and remembered == signature else None

    def put(self, name: str, signature: str, value: object) -> None:
        self._entries[name] = f"{signature} {json.dumps(value, separators=(',', ':'))}"
        self._used.add(name)
        self._changed = True

    def forget(self, name: str) -> None:
        self._entries.pop(name, None)

    def about(self, name: str, paths: Iterable[Path], learn: Callable[[], Any]) -> Any:
        """What `learn` finds in these files. Their times and sizes only say when to look again."""
        stats = [(os.fspath(path), path.stat()) for path in paths]
        signature = digest([(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats])
        if (value := self.get(name, signature)) is None:
            settled = all(time.time_ns() - stat.st_ctime_ns > _CLOCK_TICK_NS for _, stat in stats)
            value = learn()
            if settled:
                self.put(name, signature, value)
        return value

    def content(self, path: Path) -> str:
        """A digest of a file, or of a folder's files and their names."""
        try:
            return self.about(f"content {path}", files_of(path), lambda: content_of(path))
        except (FileNotFoundError, PermissionError):
            return "unreadable"

    def save(self, drop_unused: bool = False) -> None:
        if drop_unused:
            self._entries = {name: entry for name, entry in self._entries.items() if name in self._used}
        if self._path and self._changed:
            content = json.dumps(self._entries).encode()
            with suppress(OSError):  # a full or read-only home can still be looked at
                write_whole(self._path, _seal(content) + b"\n" + content)
            self._changed = False


def _seal(content: bytes) -> bytes:
    return _FORMAT + b":" + digest_bytes(content).encode()
