"""The asset `closed_loop_scores`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pseudosim.errors import InputError
from pseudosim_assets.inputs import models
from pseudosim_assets.inputs.catalog import SceneEntry
from pseudosim_assets.stages.base import Inputs, Result, SceneState, Stage
from pseudosim_assets.stages.pages import Page

if TYPE_CHECKING:
    from pseudosim.closed_loop.rollout import Course
    from pseudosim.examinee import Examinee
    from pseudosim_assets.stages.workbench import Workbench

METRICS = ("collisions", "drivable_area", "direction", "making_progress", "progress", "ttc", "speed_limit", "comfort")


class ClosedLoopScores(Stage):
    """Each planner's 8 s drive among reactive traffic, scored by nuPlan's rules. It needs no bank."""

    name = "closed_loop_scores"
    logic = 1
    needs = ("scenes", models.ASSET)
    filtered = False
    schema = pa.schema(
        {
            "planner": pa.string(),
            **dict.fromkeys(("score", *METRICS), pa.float64()),
            **dict.fromkeys(("error", "reason"), pa.string()),
        }
    )

    def applies_to(self, entry: SceneEntry) -> bool:
        return entry.closed_loop

    def wanted(self, scene: SceneState) -> dict[str, Inputs]:
        return {
            f"drive/{planner.name}": {"the scene": scene.version("scenes"), f"planner {planner.name}": planner.key}
            for planner in scene.setup.planners
        }

    def compute(self, work: "Workbench", parts: Sequence[str]) -> dict[str, Result]:
        """A drive that cannot take place has a reason and no score. One that fails has an error and scores 0."""
        from pseudosim.closed_loop.rollout import Course
        from pseudosim.closed_loop.scenario import Scenario

        try:
            scenario = Scenario.of(work.log, work.token)
        except InputError:
            scenario = None
        course, results = scenario and Course(scenario), {}
        for planner in work.state.setup.planners:
            if (part := f"drive/{planner.name}") in parts:
                row = _drive(work.planners[planner.located], course) if course else {"reason": "no 8 s of future"}
                error = (row.get("error") or "")[:500]
                facts = {"score": row.get("score"), "not driven": row.get("reason"), "failures": int(bool(error))}
                results[part] = Result([{"planner": planner.name, **row}], facts | {"error": error})
        return results

    def unmade(self, part: str) -> str:
        return f"planner {part.split('/', 1)[1]} is new"

    def page(self, scene: SceneState) -> Page:
        parts = scene.verdict(self.name).fresh_parts
        return {"drives": [{"planner": name.split("/", 1)[1], **part.facts} for name, part in parts.items()]}


def _drive(planner: "Examinee", course: "Course") -> dict[str, Any]:
    from pseudosim.closed_loop.driving import why_not

    if reason := planner.ask(why_not):
        return {"reason": reason}
    (drive,) = planner.drive([course])
    return {"score": drive.score, **({"error": drive.error} if drive.error else drive._asdict())}
