"""Adds sources and planners to a home, and removes them."""

import itertools
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pseudosim.errors import InputError
from pseudosim.planners.loading import parse, planner_name
from pseudosim_assets.inputs import library
from pseudosim_assets.inputs.catalog import Catalog, LogEntry
from pseudosim_assets.inputs.roster import inspect
from pseudosim_assets.outcome import Progress
from pseudosim_assets.resources.home import Home, PlannerSpec, Registry, Source, absolute
from pseudosim_assets.resources.planners import PlannerRunner
from pseudosim_assets.resources.settings import read_settings


def add_source(
    home: Home,
    path: Path | str | None,
    maps: Path | str | None = None,
    split: Path | str | None = None,
    name: str | None = None,
    progress: Progress | None = None,
    defaults: dict[str, dict[str, object]] | None = None,
) -> list[LogEntry]:
    """Its logs. The official environment variables are read now, so that later commands do not depend on them."""
    source = _source(home, path, maps or os.environ.get("NUPLAN_MAPS_ROOT"), split)
    source = replace(source, defaults=defaults or {})
    name = _source_name(home, home.registry(), source, name)
    memo = home.memo()
    memo.forget(f"split {name}")
    logs = Catalog(home, memo, progress or Progress(), read_settings(home, source).scenes.every).logs(name, source)
    if all(log.error for log in logs):
        raise InputError(f"None of the {len(logs)} logs in {source.path} can be read. {logs[0].error}")
    if not any(log.scenes for log in logs):
        raise InputError(f"The logs in {source.path} hold no scene: one needs a route, 1.5 s before it and 5 s after.")
    with home.changing_registry() as registry:
        if _source_name(home, registry, source, name) == name:
            registry.sources[name] = source
    memo.save()
    return logs


def add_planner(home: Home, *specs: str) -> list[str]:
    """Their names. Remembers all of them, or none if one does not load."""
    memo, known = home.memo(), home.registry().planners
    added: dict[str, PlannerSpec] = {}
    with closing(PlannerRunner()) as runner:
        for spec in specs:
            name, entry = named_planner(home, known | added, spec)
            inspect(home, name, entry, memo, runner)
            added[name] = entry
    with home.changing_registry() as registry:
        registry.planners |= added
    memo.save()
    return list(added)


def remove(home: Home, names: Sequence[str]) -> None:
    """Forgets sources and planners. Their results stay in the store, and count again if they come back."""
    with home.changing_registry() as registry:
        known = [*registry.sources, *registry.planners]
        if unknown := [name for name in names if name not in known]:
            raise InputError(
                f"There is no source or planner {unknown[0]}. This home has: {', '.join(known) or 'none'}."
            )
        for name in names:
            if name in registry.planners:
                del registry.planners[name]
            elif name in registry.sources:
                del registry.sources[name]
                home.result(library.ASSET, name).unlink(missing_ok=True)  # the name may come back for other logs


def _source(home: Home, path: Path | str | None, maps: Path | str | None, split: Path | str | None) -> Source:
    if not (path := path or os.environ.get("OPENSCENE_DATA_ROOT")):
        raise InputError("Name the folder that holds the logs, or set OPENSCENE_DATA_ROOT.")
    if split is not None:
        from pseudosim.navsim.split import read_split

        split = home.portable(read_split(split).path)
    return Source(home.portable(path), home.portable(maps) if maps else None, split)


def _source_name(home: Home, registry: Registry, source: Source, name: str | None) -> str:
    """A source that is added again keeps its name. One whose folder is gone passes its name, and results, on."""

    def place(entry: Source) -> tuple[Path, Path | None]:
        return (home.root / entry.path).resolve(), (home.root / entry.split).resolve() if entry.split else None

    def is_free(candidate: str) -> bool:
        return candidate not in registry.sources or not (home.root / registry.sources[candidate].path).exists()

    if same := next((known for known, entry in registry.sources.items() if place(entry) == place(source)), None):
        if name not in (None, same):
            raise InputError(f"{source.path} is already the source {same}.")
        return same
    if name is not None:
        if not is_free(name):
            raise InputError(f"The source {name} is already {registry.sources[name].path}.")
        return name
    stem = Path(source.split).stem if source.split else (home.root / source.path).name
    return next(filter(is_free, itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))))


def named_planner(home: Home, known: dict[str, PlannerSpec], spec: str) -> tuple[str, PlannerSpec]:
    """A planner is named as it was typed, unless that name already means another file, or its file has a name."""
    name, entry = planner_name(spec), PlannerSpec(spec.strip(), home.portable("."))
    if (file := _file_of(home, entry)) is None:
        return name, entry
    rest = entry.spec.removeprefix(_location(entry))
    if file.is_relative_to(home.root) and Path(_location(entry)).is_absolute():
        entry = PlannerSpec(home.portable(file) + rest, ".")
    for other_name, other in known.items():
        if _file_of(home, other) == file and other.spec.removeprefix(_location(other)) == rest:
            return other_name, other
    taken = name in known and (other_file := _file_of(home, known[name])) and other_file.is_file()
    return f"{file}{rest}" if taken else name, entry


def _location(entry: PlannerSpec) -> str:
    target = parse(entry.spec)[0]
    return target.rpartition(":")[0] if ".py:" in target else target


def _file_of(home: Home, entry: PlannerSpec) -> Path | None:
    location = Path(_location(entry)).expanduser()
    is_file = location.suffix in (".py", ".yaml", ".yml", ".pkl")
    return absolute(home.root / entry.directory / location) if is_file else None
