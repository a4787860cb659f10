"""One scene with all that its stages share, each made at most once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pseudosim.datasets.dataset import LogHandle
from pseudosim.scene.log import Log
from pseudosim.scene.scene import Scene
from pseudosim.scene.sensors import Views
from pseudosim_assets.outcome import Progress
from pseudosim_assets.resources.planners import PlannerRunner
from pseudosim_assets.resources.store import WHOLE, Stored
from pseudosim_assets.stages.state import SceneState

if TYPE_CHECKING:  # weighing the starts needs neither these nor numba, which they load
    from pseudosim.evaluation import Case
    from pseudosim.reports.top_view import TopView
    from pseudosim.starts.bank import Bank


@lru_cache(maxsize=2)
def _read_log(handle: LogHandle, _digest: str, _sensors: str) -> Log:
    return handle.read()


class Workbench:
    def __init__(
        self, state: SceneState, planners: PlannerRunner | None = None, progress: Progress | None = None
    ) -> None:
        self.state, self.home, self.settings = state, state.setup.home, state.settings
        self.id, self.token = state.id, state.entry.token
        self.planners = planners or PlannerRunner(self.settings.planners.timeout_s)
        self.progress = progress or Progress()
        self.tables: dict[str, dict[str, pa.Table]] = {}  # by asset and part

    def parts(self, asset: str) -> dict[str, pa.Table]:
        if asset not in self.tables:
            self.tables[asset] = Stored(self.home.result(asset, self.id)).tables()
        return self.tables[asset]

    def table(self, asset: str, part: str = WHOLE) -> pa.Table:
        return self.parts(asset)[part]

    @cached_property
    def log(self) -> Log:
        return _read_log(self.state.log.handle, self.state.log_digest, self.state.sensors)

    @cached_property
    def first(self) -> "Case":
        from pseudosim.evaluation import stage_one

        official = self.state.entry.official
        return official.stage_one(self.log) if official else stage_one(self.log, self.token)

    @property
    def scene(self) -> Scene:
        return self.first.scene

    @cached_property
    def top_view(self) -> "TopView":
        from pseudosim.reports.top_view import TopView

        return TopView.of(self.scene)

    @cached_property
    def generated_bank(self) -> "Bank":
        from pseudosim.starts.bank import Bank

        return Bank.from_table(self.table("start_states"))

    @property
    def bank(self) -> "Bank":
        """Less the starts that could not be rendered."""
        return self.generated_bank.rejecting(self.state.rejected_by_rendering)

    @property
    def starts(self) -> list["Case"]:
        rejected = self.state.rejected_by_rendering
        return [case for case in self._generated_starts if case.start not in rejected]

    @cached_property
    def _generated_starts(self) -> list["Case"]:
        from pseudosim.evaluation import stage_two

        official = self.state.entry.official
        return official.stage_two(self.log) if official else stage_two(self.log, self.token, self.generated_bank)

    def cases(self, stage: int, images: bool = False) -> list["Case"]:
        """With `images`, the starts carry their camera bundles."""
        if stage == 1:
            return [self.first]
        if not (images and self.state.rendered):
            return self.starts
        rows = self.table("camera_bundles").to_pylist()
        return [self._with_images(case, [row for row in rows if row["start"] == case.start]) for case in self.starts]

    def _with_images(self, case: "Case", rows: Sequence[dict[str, Any]]) -> "Case":
        def shown(scene: Scene, column: str) -> Scene:
            assert self.scene.views
            images = {row["camera"]: tuple(path and self.home.root / path for path in row[column]) for row in rows}
            return replace(scene, views=Views(self.scene.views.rig, images))

        partner = case.partner and shown(case.partner, "partner_history")
        return replace(case, scene=shown(case.scene, "history"), partner=partner)
