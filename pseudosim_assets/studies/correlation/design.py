"""What a correlation study is made of: its scenes and its planners."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pseudosim.errors import InputError
from pseudosim.studies.population import HELD_OUT, SELECTION, USERS, population
from pseudosim_assets.inputs.catalog import LogEntry, SceneEntry
from pseudosim_assets.inputs.roster import PlannerInfo
from pseudosim_assets.outcome import Progress
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home, PlannerSpec
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.results.study_tables import TOWN
from pseudosim_assets.studies.shared import TOO_LATE, inspected, source_logs, town_logs

SCENES, SMALL_SCENES = 440, 12  # at most, before the five-start filter
SELECTION_SHARE = 0.36
TOWN_SEED = 7000  # learned planners train on seeds from a million up
TOWN_LOG_S = 11.0
_TOWN_STRIDE = 4  # so that a town log gives one scene


@dataclass(frozen=True)
class Study:
    source: str | None = None  # None: town logs of its own, with one scene each
    scenes: int = SCENES
    small: bool = False
    planners: dict[str, PlannerSpec] = field(default_factory=dict)  # the user's

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return replace(cls(**stored), planners={name: PlannerSpec(**spec) for name, spec in stored["planners"].items()})

    @property
    def name(self) -> str:
        size = "" if self.scenes == (SMALL_SCENES if self.small else SCENES) else f" ({self.scenes} scenes)"
        return (self.source or TOWN) + " (small)" * self.small + size

    @property
    def families(self) -> dict[str, str]:
        """By planner."""
        families = {spec: family for family, spec in population(self.small)}
        return families | {name: USERS for name in self.planners if name not in families}


def logs_of(home: Home, study: Study, memo: Memo, progress: Progress) -> list[LogEntry]:
    if study.source:
        return source_logs(home, study.source, memo, progress)
    return town_logs(home, f"study-{study.scenes}", study.scenes, TOWN_SEED, TOWN_LOG_S, None, memo, progress)


def chosen(study: Study, logs: list[LogEntry]) -> dict[str, list[LogEntry]]:
    """By split, an entry for each scene. Logs are split whole, by a hash of their names."""
    ordered = sorted(logs, key=lambda log: digest(log.handle.name))
    picks = [replace(log, scenes=(scene,)) for log in ordered for scene in _usable(study, log)]
    # Logs take turns to give a scene, so that a new log displaces no more scenes than it gives.
    turns = [turn for log in ordered for turn in _ranks([digest(scene.token) for scene in _usable(study, log)])]
    picks = [picks[index] for index in np.sort(np.argsort(turns, kind="stable")[: study.scenes])]
    names = list(dict.fromkeys(pick.handle.name for pick in picks))
    if len(names) < 2:
        raise InputError(
            f"A study needs two logs of at least 10 s, to choose settings on one and report on the other; {study.name} "
            f"has {len(names)}."
        )
    choosing = set(names[: max(round(SELECTION_SHARE * len(names)), 1)])
    return {
        split: [pick for pick in picks if (pick.handle.name in choosing) == (split == SELECTION)]
        for split in (SELECTION, HELD_OUT)
    }


def _ranks(values: list[str]) -> list[int]:
    return np.argsort(np.argsort(values)).tolist()


def _usable(study: Study, log: LogEntry) -> tuple[SceneEntry, ...]:
    if any(scene.official for scene in log.scenes):
        return log.scenes
    return log.scenes[:-TOO_LATE] if study.source else log.scenes[:-TOO_LATE][::-_TOWN_STRIDE]


def planners_of(home: Home, study: Study, memo: Memo) -> tuple[PlannerInfo, ...]:
    planners = inspected(
        home, {name: study.planners.get(name, PlannerSpec(name, ".")) for name in study.families}, memo
    )
    for planner in planners:
        if planner.sensors or 2 not in planner.stages:
            raise InputError(f"Planner {planner.name} cannot join: it must plan from any state, and without sensors.")
    return planners
