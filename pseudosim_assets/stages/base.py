"""What a stage is: the logic of one asset that is partitioned by scene."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa

from pseudosim_assets.inputs.catalog import SceneEntry
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.store import WHOLE, Inputs
from pseudosim_assets.stages.pages import Page, stored_page
from pseudosim_assets.stages.state import SceneState

if TYPE_CHECKING:
    from pseudosim_assets.stages.workbench import Workbench

__all__ = ["WHOLE", "Inputs", "Result", "SceneState", "Stage", "settings_digest"]

settings_digest = lru_cache(maxsize=64)(digest)


@dataclass(frozen=True)
class Result:
    """One part. The fact `reason` filters the scene, and `failures` makes the next run compute the part again."""

    table: pa.Table | Sequence[Mapping[str, Any]]
    facts: dict[str, Any] = field(default_factory=dict)
    page: Mapping[str, str] = field(default_factory=dict)  # Markdown or SVG for the UI, by title
    folders: Sequence[Path] = ()  # in the home, with other files of this result; they must not change afterwards


class Stage(ABC):
    """`status` imports every stage, so a stage imports the engine only inside `compute`."""

    name: ClassVar[str]
    logic: ClassVar[int]  # raise it whenever the same inputs would give another result
    needs: ClassVar[tuple[str, ...]]
    schema: ClassVar[pa.Schema]  # of its table in the warehouse, less `scene`; its files may have more columns
    cameras: ClassVar[bool] = False  # whether it runs only for scenes that are rendered
    gpu: ClassVar[bool] = False
    filtered: ClassVar[bool] = True  # whether the filters of earlier stages hold for it

    def applies_to(self, entry: SceneEntry) -> bool:
        return entry.cameras or not self.cameras

    @abstractmethod
    def wanted(self, scene: SceneState) -> dict[str, Inputs]:
        """The parts that the scene should have, each with all that decides it."""

    @abstractmethod
    def compute(self, work: "Workbench", parts: Sequence[str]) -> dict[str, Result]: ...

    def unmade(self, part: str) -> str:
        """The cause of staleness when the scene has other parts, but not this one."""
        return "not computed yet"

    def page(self, scene: SceneState) -> Page:
        """What the UI shows for a fresh result."""
        return {**scene.facts(self.name), **stored_page(scene.setup.home.result(self.name, scene.id))}

    def published(self, scene: SceneState, table: pa.Table) -> pa.Table:
        """The fresh rows as the warehouse gets them."""
        return table
