"""What a fidelity study is made of: its logs, their scenes, and the planners."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pseudosim.datasets.town.settings import SensorSettings
from pseudosim.errors import InputError
from pseudosim.planners.camera.recipes import VARIANTS
from pseudosim.reconstruction.settings import PRESETS, Recipe
from pseudosim.studies.fidelity.conditions import FULL, PIPELINES
from pseudosim_assets.inputs.catalog import LogEntry
from pseudosim_assets.inputs.roster import PlannerInfo
from pseudosim_assets.outcome import Progress
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home, PlannerSpec
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.settings import Settings
from pseudosim_assets.results.study_tables import TOWN
from pseudosim_assets.studies.shared import TOO_LATE, inspected, source_logs, town_logs

LOGS, SCENES_PER_LOG = 12, 3
TOWN_PRESET, TOWN_SEED, TOWN_LOG_S = "quick", 8000, 16.0
TOWN_SENSORS = {
    "tiny": SensorSettings(96, 2, 2),
    "quick": SensorSettings(320, 4, 4),
    "standard": SensorSettings(),
    "full": SensorSettings(960, 10, 10),
}
MOTIONS, _MOTION_LOGS, _MOTION_SEED = "fidelity-motions", 40, 8001  # logs without sensors, for the town's library
_NEIGHBOURS = 12  # scenes after a log's first that share its reconstruction


@dataclass(frozen=True)
class Study:
    source: str | None = None  # None: town logs of its own
    logs: int = LOGS  # at most; each is reconstructed once by each pipeline
    preset: str | None = None  # in place of the home's settings; the town's default is `TOWN_PRESET`
    planners: dict[str, PlannerSpec] = field(default_factory=dict)  # none means latent-transfuser's variants

    def __post_init__(self) -> None:
        if self.preset not in (None, *PRESETS):
            raise InputError(f"There is no preset {self.preset}, only {', '.join(PRESETS)}.")

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return replace(cls(**stored), planners={name: PlannerSpec(**spec) for name, spec in stored["planners"].items()})

    @property
    def name(self) -> str:
        return self.source or TOWN

    def recipes(self, settings: Settings) -> dict[str, Recipe]:
        """By pipeline."""
        preset: Any = self.preset or (None if self.source else TOWN_PRESET)
        recipe = Recipe(preset) if preset else settings.reconstruction
        return {
            pipeline: replace(recipe, **dict.fromkeys(("register", "adjust", "refine"), pipeline == FULL))  # type: ignore[arg-type]
            for pipeline in PIPELINES
        }


def logs_of(home: Home, study: Study, memo: Memo, progress: Progress) -> tuple[list[LogEntry], list[LogEntry]]:
    """The logs to draw from, and those that lend their motions."""
    if study.source:
        logs = source_logs(home, study.source, memo, progress)
        return logs, logs
    preset = study.preset or TOWN_PRESET
    filmed = town_logs(
        home, f"fidelity-{preset}", study.logs, TOWN_SEED, TOWN_LOG_S, TOWN_SENSORS[preset], memo, progress
    )
    return filmed, town_logs(home, MOTIONS, _MOTION_LOGS, _MOTION_SEED, TOWN_LOG_S, None, memo, progress)


def chosen(study: Study, logs: list[LogEntry], memo: Memo) -> list[LogEntry]:
    """Drawn by a hash of their names, each with a few scenes from its beginning. The very first has no EC."""
    if any(scene.official for log in logs for scene in log.scenes):
        raise InputError(
            f"{study.name} is an official split, whose starts come rendered. Add its logs without --split."
        )
    usable = [log for log in logs if log.sensor_folders and log.scenes[1:-TOO_LATE]]
    if not usable:
        raise InputError(f"No log of {study.name} has camera images and lasts 10 s.")
    picked = []
    for log in sorted(usable, key=lambda log: digest(log.handle.name))[: study.logs]:
        scenes = log.scenes[1:-TOO_LATE][:_NEIGHBOURS]
        spread = np.unique(np.linspace(0, len(scenes) - 1, SCENES_PER_LOG).round().astype(int))
        sensors = digest([memo.content(folder) for folder in log.sensor_folders])
        picked.append(replace(log, scenes=tuple(scenes[index] for index in spread), sensors=sensors))
    return sorted(picked, key=lambda log: log.handle.name)


def planners_of(home: Home, study: Study, memo: Memo) -> tuple[PlannerInfo, ...]:
    entries = study.planners or {recipe.spec: PlannerSpec(recipe.spec, ".") for recipe in VARIANTS.values()}
    planners = inspected(home, entries, memo)
    for planner in planners:
        if not planner.cameras or 2 not in planner.stages:
            raise InputError(f"Planner {planner.name} cannot join: it must use cameras, and plan in both stages.")
    return planners
