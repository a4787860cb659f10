"""The asset `planner_outputs`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pseudosim.errors import InputError
from pseudosim_assets.inputs import models
from pseudosim_assets.inputs.roster import PlannerInfo
from pseudosim_assets.stages.base import Inputs, Result, SceneState, Stage
from pseudosim_assets.stages.pages import Page

if TYPE_CHECKING:
    from pseudosim.evaluation import Case
    from pseudosim_assets.stages.workbench import Workbench

_POSES = pa.list_(pa.list_(pa.float64()))


def plans_part(stage: int, planner: str) -> str:
    return f"{stage}/{planner}"


def planners_of(scene: SceneState) -> Iterator[PlannerInfo]:
    """A camera planner sits out the sources that have no images."""
    return (
        planner for planner in scene.setup.planners if not planner.cameras or scene.log.source in scene.setup.filmed
    )


def stages_of(scene: SceneState, planner: PlannerInfo) -> tuple[int, ...]:
    return (1, 2) if scene.two_stage and 2 in planner.stages else (1,)


class PlannerOutputs(Stage):
    """Each planner's plan for the real observation and for every accepted start, cached per planner and stage."""

    name = "planner_outputs"
    logic = 1
    needs = ("scenes", "start_states", "camera_bundles", models.ASSET)
    schema = pa.schema(
        {
            "planner": pa.string(),
            "stage": pa.int32(),
            "start": pa.int32(),
            "poses": _POSES,
            "error": pa.string(),
            "partner_poses": _POSES,
        }
    )

    def wanted(self, scene: SceneState) -> dict[str, Inputs]:
        """Stage 1 is planned in filtered scenes too, so that no change of the bank calls for it again."""
        parts = {}
        for planner in planners_of(scene):
            if planner.cameras and not scene.log.sensor_folders and not scene.entry.official:
                continue
            inputs = {"the scene": scene.version("scenes"), f"planner {planner.name}": planner.key}
            if planner.sensors:
                inputs["the sensor data"] = scene.sensors
            parts[plans_part(1, planner.name)] = inputs
            if 2 in stages_of(scene, planner) and not scene.reason:
                parts[plans_part(2, planner.name)] = second = inputs | {"the bank": scene.bank_version}
                if planner.cameras and scene.rendered:
                    second["the rendering"] = scene.version("camera_bundles")
                elif planner.cameras:
                    second["an image of the split"] = scene.log.start_images
        return parts

    def compute(self, work: "Workbench", parts: Sequence[str]) -> dict[str, Result]:
        planners = {planner.name: planner for planner in work.state.setup.planners}
        results = {}
        for part in parts:
            stage, name = part.split("/", 1)
            cases = work.cases(int(stage), images=planners[name].cameras)
            is_retry = part in work.state.verdict(self.name).fresh_parts
            earlier = work.table(self.name, part).to_pylist() if is_retry else []
            rows = {row["start"]: row for row in earlier if row["error"] is None}
            rows |= _plan(work, planners[name], [case for case in cases if case.start not in rows])
            errors = [row["error"] for row in rows.values() if row["error"] is not None]
            facts = {"plans": len(rows), "failures": len(errors), "error": errors[0][:500] if errors else ""}
            results[part] = Result([rows[case.start] for case in cases], facts)
        return results

    def unmade(self, part: str) -> str:
        return f"planner {part.split('/', 1)[1]} is new"

    def page(self, scene: SceneState) -> Page:
        rows = [
            dict(zip(("stage", "planner"), name.split("/", 1), strict=True)) | part.facts
            for name, part in scene.verdict(self.name).fresh_parts.items()
        ]
        return {"plans": rows}

    def published(self, scene: SceneState, table: pa.Table) -> pa.Table:
        return table if scene.kept else table[:0]


def _plan(work: "Workbench", planner: PlannerInfo, cases: Sequence["Case"]) -> dict[int | None, dict[str, Any]]:
    """An observation fails with its partner, without which it has no extended comfort."""
    partners = [case.partner for case in cases if case.partner is not None]
    plans = work.planners[planner.located].plan([*(case.scene for case in cases), *partners])
    if not work.state.reason and (fault := next((plan.error for plan in plans if plan.is_data_fault), None)):
        raise InputError(f"Planner {planner.name} could not be asked. {fault}")
    partner_plans = iter(plans[len(cases) :])
    rows = {}
    for case, plan in zip(cases, plans, strict=False):
        partner = None if case.partner is None else next(partner_plans)
        error = plan.error or (partner and partner.error and f"{partner.error} (on the observation 0.5 s away)")
        rows[case.start] = row = {"planner": planner.name, "stage": case.stage, "start": case.start, "error": error}
        if not error:
            row |= {"poses": _listed(plan.poses), "partner_poses": partner and _listed(partner.poses)}
    return rows


def _listed(poses: Any) -> Any:
    return poses.tolist()
