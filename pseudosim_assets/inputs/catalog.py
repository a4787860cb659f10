"""Which logs and scenes the sources hold now. A log is read only if its content is new."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pseudosim.datasets import open_dataset
from pseudosim.datasets.contents import image_folders, sensor_folders
from pseudosim.datasets.dataset import LogHandle
from pseudosim.datasets.remembered import RememberedLog
from pseudosim.errors import InputError
from pseudosim_assets.outcome import Failure, Progress
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home, Source
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.settings import read_settings

if TYPE_CHECKING:
    from pseudosim.navsim.official import OfficialScene

_LISTING = 1  # the version of the logic that lists a log's scenes


@dataclass(frozen=True)
class SceneEntry:
    id: str  # the token, unless an earlier log has it too
    token: str
    official: "OfficialScene | None" = None  # then its bank is read, not generated
    official_digest: str = ""
    cameras: bool = False  # whether it is reconstructed and rendered
    closed_loop: bool = False


@dataclass(frozen=True)
class LogEntry:
    source: str
    handle: LogHandle
    digest: str
    scenes: tuple[SceneEntry, ...] = ()
    error: str | None = None
    sensor_folders: tuple[Path, ...] = ()
    sensors: str = ""  # a digest of those folders, made only if something reads them
    start_images: str = ""  # likewise, of the images of its official starts


class Catalog:
    def __init__(self, home: Home, memo: Memo, progress: Progress, every: int = 1) -> None:
        self._home, self._memo, self._progress, self._every = home, memo, progress, every

    def logs(self, name: str, source: Source) -> list[LogEntry]:
        path, maps = self._home.root / source.path, self._home.root / source.maps if source.maps else None
        if source.split:
            return self._official_logs(name, path, maps, self._home.root / source.split)
        handles = list(open_dataset(path, maps).handles.values())
        return [self._log(name, handle) for handle in self._progress.track(f"Listing {name}", handles)]

    def _log(self, source: str, handle: LogHandle) -> LogEntry:
        try:
            content = _content(handle, self._memo)
            key = _key(handle, content)
            remembered = RememberedLog(handle.name, handle.path, handle, self._home.root / "cache" / "logs", key)
            listing = _listing(remembered, key, self._memo)
        except InputError as error:
            return LogEntry(source, handle, "", error=str(error))
        scenes = tuple(SceneEntry(token, token) for token in listing["tokens"][:: self._every])
        return LogEntry(source, remembered, content, scenes, sensor_folders=_existing(handle, listing["sensors"]))

    def _official_logs(self, source: str, path: Path, maps: Path | None, split_file: Path) -> list[LogEntry]:
        from pseudosim.navsim.benchmark import open_benchmark
        from pseudosim.navsim.official import OfficialScene
        from pseudosim.navsim.split import read_split

        split = read_split(split_file)
        folder = path / "navsim_logs" / (split.data_split or "")
        handles = open_dataset(folder if folder.is_dir() else path, maps).handles
        wanted = [handle for name, handle in handles.items() if split.log_names is None or name in split.log_names]
        signature = digest(_LISTING, repr(split), str(path), [(log.name, _content(log, self._memo)) for log in wanted])
        listed = self._memo.get(f"split {source}", signature)
        scenes = [OfficialScene.from_json(text) for text in listed or ()]
        if not scenes or not all(file.is_file() for scene in scenes for file in scene.files()):
            with self._progress.working(f"Checking {source}"):
                scenes = open_benchmark(path, split_file, maps).scenes
            self._memo.put(f"split {source}", signature, [scene.to_json() for scene in scenes])

        by_log: dict[str, list[SceneEntry]] = {}
        for scene in scenes:
            content = digest(scene.identity, [self._memo.content(file) for file in scene.files()])
            by_log.setdefault(scene.log, []).append(SceneEntry(scene.token, scene.token, scene, content))
        return [replace(self._log(source, handles[name]), scenes=tuple(found)) for name, found in by_log.items()]


def listed_image_folders(handle: LogHandle, memo: Memo) -> tuple[Path, ...]:
    return _existing(handle, _listing(handle, _key(handle, _content(handle, memo)), memo)["images"])


def _content(handle: LogHandle, memo: Memo) -> str:
    return digest([memo.content(file) for file in handle.files()])


def _key(handle: LogHandle, content: str) -> str:
    """A handle also says where the sensor files lie, which may arrive after the log."""
    return digest(_LISTING, repr(handle), content, _folders_in(handle))


def _listing(handle: LogHandle, key: str, memo: Memo) -> dict[str, Any]:
    if (listing := memo.get(name := f"log {key}", key)) is None:
        log = handle.read()
        listing = {"tokens": log.tokens()}
        for kind, folders in ("sensors", sensor_folders(log.recording)), ("images", image_folders(log.recording)):
            listing[kind] = sorted(os.path.relpath(folder, handle.path) for folder in folders)
        memo.put(name, key, listing)
    return listing


def _folders_in(handle: LogHandle) -> list[str]:
    def is_filled(folder: Path) -> bool:
        with suppress(OSError), os.scandir(folder) as entries:
            return any(entries)
        return False

    return sorted(str(folder) for depth in ("*/", "*/*/") for folder in handle.path.glob(depth) if is_filled(folder))


def _existing(handle: LogHandle, folders: list[str]) -> tuple[Path, ...]:
    return tuple(filter(Path.is_dir, (Path(os.path.normpath(handle.path / folder)) for folder in folders)))


def registered_logs(home: Home, memo: Memo, progress: Progress) -> tuple[list[LogEntry], list[Failure]]:
    logs: list[LogEntry] = []
    failures = []
    for name, source in home.registry().sources.items():
        catalog = Catalog(home, memo, progress, read_settings(home, source).scenes.every)
        try:
            logs += catalog.logs(name, source)
        except InputError as error:
            failures.append(Failure("scenes", str(error), source=name))
    return list(_with_unique_ids(logs)), failures + unreadable(logs)


def unreadable(logs: Iterable[LogEntry]) -> list[Failure]:
    return [Failure("scenes", log.error, log.source, log.handle.name) for log in logs if log.error]


def _with_unique_ids(logs: Iterable[LogEntry]) -> Iterator[LogEntry]:
    """One drive can come in two formats or two splits, under the same tokens."""
    taken: set[str] = set()
    for log in logs:
        scenes = []
        for scene in log.scenes:
            ids = (scene.token, f"{scene.token}@{log.source}", f"{scene.token}@{log.source}/{log.handle.name}")
            if free := next((name for name in ids if name not in taken), None):
                taken.add(free)
                scenes.append(scene if free == scene.id else replace(scene, id=free))
        yield replace(log, scenes=tuple(scenes))


def start_image_folders(log: LogEntry, memo: Memo) -> list[Path]:
    """Where the images of its official starts lie."""
    from pseudosim.navsim.synthetic import load_synthetic

    def folders_of(files: list[Path]) -> list[str]:
        views = filter(None, (load_synthetic(file).views() for file in files))
        return sorted({str(path.parent) for view in views for paths in view.images.values() for path in paths if path})

    files = [file for scene in log.scenes if scene.official for file in scene.official.files()]
    found = memo.about(f"start images {log.source}/{log.handle.name}", files, lambda: folders_of(files))
    return list(map(Path, found))
