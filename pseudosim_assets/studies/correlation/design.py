"""What a correlation study is made of: its scenes, in shards, and its planners."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from pseudosim.datasets.dataset import LogHandle
from pseudosim.datasets.town.settings import SensorSettings
from pseudosim.errors import InputError
from pseudosim.studies.population import HELD_OUT, SELECTION, USERS, population
from pseudosim_assets.inputs import models
from pseudosim_assets.inputs.catalog import Catalog, LogEntry
from pseudosim_assets.inputs.registry import named_planner
from pseudosim_assets.inputs.roster import inspect
from pseudosim_assets.outcome import Progress
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home, PlannerSpec, Source
from pseudosim_assets.resources.isolation import Located, PlannerRunner
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.results.study_tables import TOWN

SCENES, SMALL_SCENES = 440, 12  # at most, before the five-start filter
SELECTION_SHARE = 0.36
TOWN_SEED = 7000  # learned planners train on seeds from a million up
TOWN_LOG_S = 11.0
_SHARD = 16  # scenes: enough for batches, and few enough that an interruption loses a minute
_TOWN_STRIDE = 4  # so that a town log gives one scene
TOO_LATE = 6  # listed scenes at the end of a log that lack 8 s of future


@dataclass(frozen=True)
class Study:
    source: str | None = None  # None: town logs of its own, with one scene each
    scenes: int = SCENES
    small: bool = False
    planners: dict[str, PlannerSpec] = field(default_factory=dict)  # the user's

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        planners = {name: PlannerSpec(**spec) for name, spec in stored["planners"].items()}
        return cls(stored["source"], stored["scenes"], stored["small"], planners)

    @property
    def name(self) -> str:
        size = "" if self.scenes == (SMALL_SCENES if self.small else SCENES) else f" ({self.scenes} scenes)"
        return (self.source or TOWN) + " (small)" * self.small + size

    @property
    def library(self) -> str:
        """The source that its motion library belongs to."""
        return self.source or f"study-{self.scenes}"


class Pick(NamedTuple):
    handle: LogHandle
    digest: str
    token: str


class Shard(NamedTuple):
    split: str
    picks: tuple[Pick, ...]

    @property
    def key(self) -> str:
        return digest([(pick.handle.name, pick.digest, pick.token) for pick in self.picks])


class Entrant(NamedTuple):
    name: str
    family: str
    located: Located
    key: str


def logs_of(home: Home, study: Study, memo: Memo, progress: Progress) -> list[LogEntry]:
    if study.source is None:
        town_logs(folder := home.root / "logs" / study.library, study.scenes, TOWN_SEED, TOWN_LOG_S, progress)
        source = Source(home.portable(folder))
    else:
        source = source_named(home, study.source)
    return Catalog(home, memo, progress).logs(study.library, source)


def source_named(home: Home, name: str) -> Source:
    if name not in (sources := home.registry().sources):
        raise InputError(f"There is no source {name}. The home has: {', '.join(sources) or 'none'}.")
    return sources[name]


def town_logs(
    folder: Path, logs: int, seed: int, seconds: float, progress: Progress, sensors: SensorSettings | None = None
) -> list[Path]:
    from pseudosim.datasets.town.generate import write_town

    done = 0

    def advance(count: int, total: int) -> None:
        nonlocal done
        progress.show("Driving through the town", done := done + count, total)

    return write_town(folder, logs, seed, seconds=seconds, sensors=sensors, progress=advance)


def shards_of(study: Study, logs: list[LogEntry]) -> Iterator[Shard]:
    """Logs are split whole, by a hash of their names."""
    ordered = sorted(logs, key=lambda log: digest(log.handle.name))
    picks = [Pick(log.handle, log.digest, token) for log in ordered for token in _tokens(study, log)]
    if len(picks) > study.scenes:
        picks = [picks[index] for index in np.linspace(0, len(picks) - 1, study.scenes).round().astype(int)]
    names = list(dict.fromkeys(pick.handle.name for pick in picks))
    if len(names) < 2:
        raise InputError(
            f"A study needs two logs of at least 10 s, to choose settings on one and report on the other; {study.name} "
            f"has {len(names)}."
        )
    chosen = set(names[: max(round(SELECTION_SHARE * len(names)), 1)])
    for split in (SELECTION, HELD_OUT):
        own = [pick for pick in picks if (pick.handle.name in chosen) == (split == SELECTION)]
        yield from (Shard(split, tuple(own[first : first + _SHARD])) for first in range(0, len(own), _SHARD))


def _tokens(study: Study, log: LogEntry) -> list[str]:
    tokens = [scene.token for scene in log.scenes]
    if any(scene.official for scene in log.scenes):
        return tokens
    return tokens[:-TOO_LATE] if study.source else tokens[:-TOO_LATE][::-_TOWN_STRIDE]


def models_of(home: Home, study: Study) -> list[models.Model]:
    entries = [*(PlannerSpec(member.spec, ".") for member in population(study.small)), *study.planners.values()]
    return [model for entry in entries if (model := models.model_of(home, entry))]


def entrants_of(home: Home, study: Study, memo: Memo) -> list[Entrant]:
    """Learned ones must have been trained."""
    entries = {spec: (family, PlannerSpec(spec, ".")) for family, spec in population(study.small)}
    entries |= {name: (USERS, entry) for name, entry in study.planners.items() if name not in entries}
    entrants = []
    with closing(PlannerRunner()) as runner:
        for name, (family, entry) in entries.items():
            if family == USERS or models.model_of(home, entry):
                info = inspect(home, name, entry, memo, runner)
                entrants.append(Entrant(name, family, info.located, info.key))
            else:
                entrants.append(Entrant(name, family, Located(name, home.root), name))
    return entrants


def joining(home: Home, specs: Sequence[str]) -> dict[str, PlannerSpec]:
    """The user's planners by name. They are not added to the home's own."""
    entries: dict[str, PlannerSpec] = {}
    with closing(PlannerRunner()) as runner:
        for spec in specs:
            name, entry = named_planner(home, entries, spec)
            info = inspect(home, name, entry, Memo(), runner)
            if info.sensors or 2 not in info.stages:
                raise InputError(f"Planner {name} cannot join: it must plan from any state, and without sensors.")
            entries[name] = entry
    return entries
