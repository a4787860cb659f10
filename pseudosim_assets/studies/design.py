"""What a correlation study is made of: its scenes, in shards, and its planners."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pseudosim.datasets import open_dataset
from pseudosim.datasets.dataset import LogHandle
from pseudosim.errors import InputError
from pseudosim.planners.learned.recipes import recipe_of
from pseudosim.studies.population import USERS, population
from pseudosim_assets import models
from pseudosim_assets.catalog import Catalog, LogEntry
from pseudosim_assets.outcome import Progress
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home, PlannerSpec, Source
from pseudosim_assets.resources.isolation import Located, PlannerRunner
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.roster import inspect

SELECTION, HELD_OUT = "selection", "held-out"
SELECTION_SHARE = 0.36
TOWN_SEED = 7000  # learned planners train on seeds from a million up
TOWN_LOG_S = 11.0
_SHARD = 16  # scenes: enough for batches, and few enough that an interruption loses a minute
_TOWN_STRIDE = 4  # so that a town log gives one scene
_TOO_LATE = 6  # listed scenes at the end of a log that lack 8 s of future


@dataclass(frozen=True)
class Study:
    source: str | None = None  # None: town logs of its own, with one scene each
    scenes: int = 440  # at most, before the five-start filter
    small: bool = False
    planners: dict[str, PlannerSpec] = field(default_factory=dict)  # the user's

    @property
    def name(self) -> str:
        return (self.source or "built-in town") + (", small" if self.small else "")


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
    """The readable ones."""
    if study.source is None:
        source = Source(home.portable(_town(home, study.scenes, progress)))
    elif (known := home.registry().sources.get(study.source)) is None:
        raise InputError(f"There is no source {study.source}. The home has: {', '.join(home.registry().sources)}.")
    else:
        source = Source(known.path, known.maps, known.split)
    return [log for log in Catalog(home, memo, progress).logs(study.source or study.name, source) if log.scenes]


def _town(home: Home, logs: int, progress: Progress) -> Path:
    folder = home.root / "logs" / f"study-{logs}"
    if not folder.is_dir() or len(open_dataset(folder).handles) < logs:
        from pseudosim.datasets.town.generate import write_town

        write_town(folder, logs, TOWN_SEED, seconds=TOWN_LOG_S, progress=lambda *at: progress.show("Town", *at))
    return folder


def shards_of(study: Study, logs: list[LogEntry]) -> Iterator[Shard]:
    """Logs are split whole, by a hash of their names."""
    ordered = sorted(logs, key=lambda log: digest(log.handle.name))
    picks = [
        Pick(log.handle, log.digest, scene.token)
        for log in ordered
        for scene in (
            log.scenes if log.scenes[0].official else log.scenes[:-_TOO_LATE][:: -1 if study.source else -_TOWN_STRIDE]
        )
    ]
    picks = [
        picks[index]
        for index in np.unique(np.linspace(0, len(picks) - 1, study.scenes * bool(picks)).round().astype(int))
    ]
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


def models_of(home: Home, study: Study) -> list[models.Model]:
    entries = [*(PlannerSpec(member.spec, ".") for member in population(study.small)), *study.planners.values()]
    return [model for entry in entries if (model := models.model_of(home, entry))]


def entrants_of(home: Home, study: Study, memo: Memo) -> list[Entrant]:
    """Learned ones must have been trained."""
    entrants = {}
    for family, spec in population(study.small):
        recipe = recipe_of(spec)
        model = recipe and models.Model(recipe, models.folder_of(home))
        located = Located(model.spec if model else spec, home.root)
        entrants[spec] = Entrant(spec, family, located, model.version(memo) if model else spec)
    with closing(PlannerRunner()) as runner:
        for name, entry in study.planners.items():
            info = inspect(home, name, entry, memo, runner)
            if info.cameras or 2 not in info.stages:
                raise InputError(f"Planner {name} cannot join: it must plan anywhere, and without cameras.")
            entrants.setdefault(name, Entrant(name, USERS, info.located, info.key))
    return list(entrants.values())
