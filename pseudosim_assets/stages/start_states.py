"""The asset `start_states`."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from pseudosim_assets.inputs import library
from pseudosim_assets.stages.base import WHOLE, Inputs, Result, SceneState, Stage, settings_digest

if TYPE_CHECKING:
    from pseudosim_assets.stages.workbench import Workbench


class StartStates(Stage):
    """The scene's bank: every candidate for a Stage-2 start, accepted or rejected with a reason."""

    name = "start_states"
    logic = 1
    needs = ("scenes", library.ASSET)
    schema = pa.schema(
        {
            "start": pa.int32(),
            **dict.fromkeys(("longitudinal_m", "lateral_m", "x", "y", "heading", "speed"), pa.float64()),
            "accepted": pa.bool_(),
            "reason": pa.string(),
        }
    )

    def wanted(self, scene: SceneState) -> dict[str, Inputs]:
        inputs = {"the scene": scene.version("scenes")}
        if not scene.entry.official:
            inputs["the motion library"] = scene.setup.libraries[scene.log.source]
            inputs["the sampling grid"] = settings_digest(scene.settings.starts)
        return {WHOLE: inputs}

    def compute(self, work: "Workbench", parts: Sequence[str]) -> dict[str, Result]:
        from pseudosim.reports.layers import starts_layer
        from pseudosim.starts.bank import build_bank

        if official := work.state.entry.official:
            table, reason = official.bank(work.log), None
        else:
            source = work.state.log.source
            motions = library.load(work.home, source, work.state.setup.libraries[source])
            work.generated_bank = bank = build_bank(work.log, work.token, motions, work.settings.starts)
            table, reason = bank.to_table(), bank.reason
        starts = table.select(self.schema.names).to_pylist()
        rejections = Counter(start["reason"] for start in starts if not start["accepted"])
        facts = {"accepted": len(starts) - rejections.total(), "rejections": dict(rejections), "reason": reason}
        return {WHOLE: Result(table, facts, {"top view": work.top_view.picture(starts_layer(starts))})}

    def published(self, scene: SceneState, table: pa.Table) -> pa.Table:
        if not (rejected := scene.rejected_by_rendering):
            return table
        rows = [
            row | {"accepted": False, "reason": rejected[row["start"]]} if row["start"] in rejected else row
            for row in table.select(self.schema.names).to_pylist()
        ]
        return pa.Table.from_pylist(rows, self.schema)
