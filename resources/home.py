"""The home: one folder with the settings, the registered sources and planners, and every result."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from filelock import FileLock

from pseudosim.errors import InputError
from pseudosim.files import write_whole
from pseudosim_assets.resources.files import slug
from pseudosim_assets.resources.memo import Memo

FORMAT = 1


@dataclass(frozen=True)
class Source:
    """Paths are as `Home.portable` gives them."""

    path: str
    maps: str | None = None
    split: str | None = None
    defaults: dict[str, dict[str, object]] = field(default_factory=dict)  # of settings, by section


@dataclass(frozen=True)
class PlannerSpec:
    spec: str
    directory: str  # where the user gave it: relative paths and module names start here


@dataclass
class Registry:
    sources: dict[str, Source] = field(default_factory=dict)
    planners: dict[str, PlannerSpec] = field(default_factory=dict)
    cameras: list[str] = field(default_factory=list)  # scenes that are rendered even without a camera planner
    closed_loop: list[str] = field(default_factory=list)  # scenes that are driven


@dataclass(frozen=True)
class Home:
    root: Path

    def __post_init__(self) -> None:
        if "?" in str(self.root):
            raise InputError(f"{self.root} cannot be a home: DuckDB cannot write to a path with a question mark.")

    @classmethod
    def open(cls, path: Path | str) -> Self:
        home = cls(absolute(path))
        if not home._registry_path.is_file():
            raise InputError(f"{home.root} is not a home yet. Start with `pseudosim add PATH` or `pseudosim demo`.")
        home.registry()
        return home

    @classmethod
    def create(cls, path: Path | str) -> Self:
        """Opens the home, making it first if need be."""
        home = cls(absolute(path))
        if not home._registry_path.exists():
            with home.editing():
                if not home._registry_path.exists():
                    home._write(Registry())
        return cls.open(path)

    @property
    def settings_path(self) -> Path:
        return self.root / "pseudosim.toml"

    @property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def warehouse(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def _registry_path(self) -> Path:
        return self.root / "home.json"

    def result(self, asset: str, partition: str) -> Path:
        return self.root.joinpath("store", asset, f"{slug(partition)}.parquet")

    def memo(self) -> Memo:
        return Memo(self.root / "cache" / "memo")

    def portable(self, path: Path | str) -> str:
        """Relative if it lies in the home, so that it moves with it. `root / text` is the way back."""
        found = absolute(path)
        return str(found.relative_to(self.root) if found.is_relative_to(self.root) else found)

    def running(self) -> FileLock:
        """Held by the one run that may write results. The system frees it when its process dies."""
        return FileLock(self.root / ".run.lock")

    def editing(self) -> FileLock:
        self.root.mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / ".edit.lock")

    def registry(self) -> Registry:
        try:
            stored = json.loads(self._registry_path.read_bytes())
            if (version := stored.pop("format")) <= FORMAT:
                sources = {name: Source(**entry) for name, entry in stored.pop("sources").items()}
                planners = {name: PlannerSpec(**entry) for name, entry in stored.pop("planners").items()}
                return Registry(sources, planners, **stored)
        except FileNotFoundError:
            return Registry()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self._registry_path} is damaged ({error!r}). Delete it and add your sources and planners again: "
                "their results will be found."
            ) from error
        raise InputError(f"{self.root} has format {version}, which needs a newer pseudosim.")

    @contextmanager
    def changing_registry(self) -> Iterator[Registry]:
        with self.editing():
            registry = self.registry()
            yield registry
            if registry != self.registry():
                self._write(registry)

    def _write(self, registry: Registry) -> None:
        write_whole(self._registry_path, json.dumps({"format": FORMAT, **asdict(registry)}, indent=2).encode())


def absolute(path: Path | str) -> Path:
    return Path(os.path.normpath(Path(path).expanduser().absolute()))
