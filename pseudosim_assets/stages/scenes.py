"""The asset `scenes`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from pseudosim.metrics.protocols import FORGIVABLE
from pseudosim.scene.scene import NOW
from pseudosim_assets.resources.files import digest
from pseudosim_assets.stages.base import WHOLE, Inputs, Result, SceneState, Stage

if TYPE_CHECKING:
    from pseudosim_assets.stages.workbench import Workbench


class Scenes(Stage):
    """One moment of a log, with how well the human driver and the map fit the rules there."""

    name = "scenes"
    logic = 1
    needs = ()
    schema = pa.schema(
        {
            "log": pa.string(),
            "source": pa.string(),
            "kept": pa.bool_(),
            "reason": pa.string(),
            "token": pa.string(),
            "time_us": pa.int64(),
            "speed": pa.float64(),
            "lane_offset_m": pa.float64(),
            **{f"human_{term}": pa.float64() for term in FORGIVABLE},
        }
    )

    def wanted(self, scene: SceneState) -> dict[str, Inputs]:
        place = digest(scene.log.source, scene.log.handle.name, scene.entry.token)
        inputs = {"the log": scene.log_digest, "the log's name": place}
        return {WHOLE: inputs | {"the split": scene.entry.official_digest} if scene.entry.official else inputs}

    def compute(self, work: "Workbench", parts: Sequence[str]) -> dict[str, Result]:
        from pseudosim.datasets.alignment import lane_offset
        from pseudosim.scorer import Scorer
        from pseudosim.starts.bank import why_unusable

        scene, log = work.scene, work.state.log
        human = Scorer(scene).human or {}
        facts = {"source": log.source, "log": log.handle.name, "speed": round(float(scene.ego[NOW, 3]), 2)}
        row = {
            **facts,
            "token": work.token,
            "time_us": int(scene.times_us[NOW]),
            "speed": scene.ego[NOW, 3],
            "lane_offset_m": lane_offset(scene),
            **{f"human_{term}": value for term, value in human.items()},
        }
        if broken := [term.upper() for term, value in human.items() if value < 1]:
            facts["the human breaks"] = ", ".join(broken)
        if not work.state.entry.official and (reason := why_unusable(scene)):
            facts["reason"] = reason  # no setting can lift it, so the scene stays filtered while its bank is stale
        return {WHOLE: Result([row], facts, {"top view": work.top_view.picture()})}

    def published(self, scene: SceneState, table: pa.Table) -> pa.Table:
        verdict = {"kept": scene.kept, "reason": scene.reason}
        return pa.Table.from_pylist([row | verdict for row in table.to_pylist()], self.schema)
