"""The asset `stage_scores`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from pseudosim.metrics.protocols import FORGIVABLE, TERMS, Protocol, Weights, protocol_named
from pseudosim.scene.poses import to_local, to_world
from pseudosim_assets.stages.base import Inputs, Result, SceneState, Stage, settings_digest
from pseudosim_assets.stages.pages import Page
from pseudosim_assets.stages.planner_outputs import planners_of, plans_part, stages_of

if TYPE_CHECKING:
    from pseudosim.evaluation import Case
    from pseudosim_assets.stages.workbench import Workbench

Row = dict[str, Any]
_WEIGHTS = "a weight in scoring.weights"
_NOT_IN_VERSION_1 = dict.fromkeys(("tlc", "lk", "ec", "raw_tlc", "raw_lk"))
_FAILED = {"failed": True, **dict.fromkeys((*TERMS, *(f"raw_{term}" for term in FORGIVABLE)), 0.0)}


def scores_part(stage: int, protocol: str, planner: str) -> str:
    return f"{stage}/{protocol}/{planner}"


def scorings_of(scene: SceneState) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """Each protocol and planner, with the stages that it is scored in."""
    if scene.reason:
        return
    for protocol in scene.settings.scoring.protocols:
        for planner in planners_of(scene):
            yield protocol, planner.name, stages_of(scene, planner)[: protocol_named(protocol).version]


class StageScores(Stage):
    """The sub-scores and the score of every plan, under each protocol."""

    name = "stage_scores"
    logic = 2
    needs = ("planner_outputs",)
    schema = pa.schema(
        {
            "planner": pa.string(),
            "stage": pa.int32(),
            "start": pa.int32(),
            "protocol": pa.string(),
            **dict.fromkeys((*TERMS, "score"), pa.float64()),
            "failed": pa.bool_(),
            **{f"raw_{term}": pa.float64() for term in FORGIVABLE},
            **dict.fromkeys(("simulated_x", "simulated_y", "submitted_x", "submitted_y"), pa.float64()),
            **dict.fromkeys(("simulated_heading", "simulated_speed", "progress_m", "tracking_error_m"), pa.float64()),
            "reverses": pa.bool_(),
        }
    )

    def wanted(self, scene: SceneState) -> dict[str, Inputs]:
        weights = settings_digest(scene.settings.scoring.weights)
        return {
            scores_part(stage, protocol, planner): {
                "a plan": scene.version("planner_outputs", plans_part(stage, planner)),
                _WEIGHTS: weights,
            }
            for protocol, planner, stages in scorings_of(scene)
            for stage in stages
        }

    def compute(self, work: "Workbench", parts: Sequence[str]) -> dict[str, Result]:
        """New weights reuse the stored sub-scores. The rest is simulated, all planners at once."""
        verdict, weights = work.state.verdict(self.name), work.settings.scoring.weights
        rows: dict[str, list[Row]] = {}
        to_simulate = defaultdict(list)
        for part in parts:
            stored = (verdict.stored or {}).get(part)
            if stored and stored.inputs | {_WEIGHTS: ""} == verdict.wanted[part] | {_WEIGHTS: ""}:
                rows[part] = work.table(self.name, part).to_pylist()
            else:
                stage, protocol, planner = part.split("/", 2)
                to_simulate[int(stage), protocol].append(planner)
        for (number, protocol), planners in to_simulate.items():
            for planner, simulated in _simulate(work, number, protocol, planners).items():
                rows[scores_part(number, protocol, planner)] = simulated
        results = {}
        for part in parts:
            scored = _scored(rows[part], protocol_named(part.split("/")[1]), weights)
            scores = [row["score"] for row in scored]
            results[part] = Result(scored, {"mean": round(float(np.mean(scores)), 4), "zeros": scores.count(0)})
        return results

    def unmade(self, part: str) -> str:
        return "planner {2} has no {1} score".format(*part.split("/", 2))

    def page(self, scene: SceneState) -> Page:
        rows = [
            dict(zip(("stage", "protocol", "planner"), name.split("/", 2), strict=True)) | part.facts
            for name, part in scene.verdict(self.name).fresh_parts.items()
        ]
        return {"scores": rows}

    def published(self, scene: SceneState, table: pa.Table) -> pa.Table:
        return table if scene.kept else table[:0]


def _simulate(work: "Workbench", stage: int, protocol: str, planners: Sequence[str]) -> dict[str, list[Row]]:
    outputs = [work.table("planner_outputs", plans_part(stage, planner)).to_pylist() for planner in planners]
    rows: dict[str, list[Row]] = {planner: [] for planner in planners}
    for case, *plans in zip(work.cases(stage), *outputs, strict=True):
        judged = iter(_judge(case, [plan for plan in plans if plan["error"] is None], protocol, work.scene.pose))
        for plan in plans:
            key = {"planner": plan["planner"], "stage": stage, "start": case.start, "protocol": protocol}
            rows[plan["planner"]].append(key | (next(judged) if plan["error"] is None else _FAILED))
    return rows


def _judge(case: "Case", plans: Sequence[Row], protocol: str, origin: np.ndarray) -> list[Row]:
    from pseudosim.evaluation import score_case

    if not plans:
        return []
    poses = [np.array(plan["poses"]) for plan in plans]
    partners = None if case.partner is None else [np.array(plan["partner_poses"]) for plan in plans]
    scores = score_case(case, poses, partners, protocol)
    ends = np.array([np.column_stack([scores.endpoint, scores.end_heading]), [plan[-1] for plan in poses]])
    if case.stage == 2:
        ends = to_world(ends, to_local(case.scene.pose, origin))
    columns = {
        **scores.terms,
        **{f"raw_{term}": scores.raw[term] for term in FORGIVABLE},
        "simulated_x": ends[0, :, 0],
        "simulated_y": ends[0, :, 1],
        "simulated_heading": ends[0, :, 2],
        "simulated_speed": scores.end_speed,
        "submitted_x": ends[1, :, 0],
        "submitted_y": ends[1, :, 1],
        "progress_m": scores.progress_m,
        "tracking_error_m": scores.tracking_error_m,
        "reverses": scores.reverses,
    }
    listed = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [{"failed": False, **dict(zip(columns, values, strict=True))} for values in listed]


def _terms_of(rows: Sequence[Row]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The sub-scores after and before the human filter, with NaN where there is none."""
    terms = {term: np.array([row[term] for row in rows], float) for term in TERMS}
    return terms, {term: np.array([row[f"raw_{term}"] for row in rows], float) for term in FORGIVABLE}


def _scored(rows: Sequence[Row], protocol: Protocol, weights: Weights) -> list[Row]:
    scores = protocol.score(*_terms_of(rows), weights).tolist()
    absent = _NOT_IN_VERSION_1 if protocol.version == 1 else {}
    return [
        {name: None if value != value else value for name, value in row.items()}  # NaN is NULL
        | absent
        | {"score": score}
        for row, score in zip(rows, scores, strict=True)
    ]
