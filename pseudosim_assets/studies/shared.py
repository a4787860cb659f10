"""How both studies find their logs and their planners."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial

from pseudosim.datasets.town.settings import SensorSettings
from pseudosim.errors import InputError
from pseudosim_assets.inputs import library
from pseudosim_assets.inputs.catalog import Catalog, LogEntry
from pseudosim_assets.inputs.registry import named_planner
from pseudosim_assets.inputs.roster import PlannerInfo, inspect
from pseudosim_assets.outcome import Progress
from pseudosim_assets.resources.home import Home, PlannerSpec, Source
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.planners import PlannerRunner
from pseudosim_assets.resources.store import PENDING

TOO_LATE = 6  # listed scenes at the end of a log that lack 8 s of future


def source_logs(home: Home, name: str, memo: Memo, progress: Progress) -> list[LogEntry]:
    if name not in (sources := home.registry().sources):
        raise InputError(f"There is no source {name}. The home has: {', '.join(sources) or 'none'}.")
    return Catalog(home, memo, progress).logs(name, sources[name])


def town_logs(
    home: Home,
    name: str,
    logs: int,
    seed: int,
    seconds: float,
    sensors: SensorSettings | None,
    memo: Memo,
    progress: Progress,
) -> list[LogEntry]:
    """Written to the home if need be, where they are no source."""
    from pseudosim.datasets.town.generate import write_town

    folder, show = home.root / "logs" / name, partial(progress.show, "Driving through the town")
    wanted = {path.name for path in write_town(folder, logs, seed, seconds=seconds, sensors=sensors, progress=show)}
    listed = Catalog(home, memo, progress).logs(name, Source(home.portable(folder)))
    return [log for log in listed if log.handle.name in wanted]


def built_library(home: Home, logs: Sequence[LogEntry], memo: Memo, progress: Progress) -> dict[str, str]:
    """Its version, by the source of these logs."""
    source = logs[0].source
    if library.version(home, source, memo).startswith(PENDING):
        with progress.working("Harvesting motions"):
            library.build(library.harvest_of(home, source, logs))
    return {source: library.version(home, source, memo)}


def named_planners(home: Home, specs: Sequence[str]) -> dict[str, PlannerSpec]:
    """They are not added to the home's own."""
    entries: dict[str, PlannerSpec] = {}
    for spec in specs:
        entries.update([named_planner(home, entries, spec)])
    return entries


def inspected(home: Home, entries: Mapping[str, PlannerSpec], memo: Memo) -> tuple[PlannerInfo, ...]:
    with closing(PlannerRunner()) as runner:
        return tuple(inspect(home, name, entry, memo, runner) for name, entry in entries.items())
