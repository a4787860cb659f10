"""The asset `final_scores`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from pseudosim.metrics.protocols import TERMS, Protocol, protocol_named
from pseudosim.metrics.two_stage import combine, makes_progress, nearest_start_m, start_weights, within_reach
from pseudosim.reports.svg import with_layer
from pseudosim_assets.resources.settings import Scoring
from pseudosim_assets.resources.store import Stored
from pseudosim_assets.stages.base import Inputs, Result, SceneState, Stage
from pseudosim_assets.stages.pages import Page, drawing
from pseudosim_assets.stages.stage_scores import Row, scores_part, scorings_of, terms_of

if TYPE_CHECKING:
    from pseudosim_assets.stages.workbench import Workbench

_STATE = ("x", "y", "heading", "speed")
_FACTS = ("score", "stage1", "stage2", "nearest_start_m", "endpoint_x", "endpoint_y")


class FinalScores(Stage):
    """Stage 1 combined with Stage 2, whose starts are weighted by their distance from where Stage 1 ended."""

    name = "final_scores"
    logic = 1
    needs = ("start_states", "stage_scores")
    schema = pa.schema(
        {
            "planner": pa.string(),
            "protocol": pa.string(),
            **dict.fromkeys(("endpoint_x", "endpoint_y", "nearest_start_m", "stage1", "stage2", "score"), pa.float64()),
            "failures": pa.int32(),
            "effective_starts": pa.float64(),
            "uniform_weights": pa.bool_(),
            "starts": pa.list_(pa.int32()),
            "weights": pa.list_(pa.float64()),
            **{f"stage{stage}_{term}": pa.float64() for stage in (1, 2) for term in TERMS},
        }
    )

    def wanted(self, scene: SceneState) -> dict[str, Inputs]:
        scoring = scene.settings.scoring
        return {
            f"{protocol}/{planner}": {
                **{
                    f"Stage {stage}": scene.version("stage_scores", scores_part(stage, protocol, planner))
                    for stage in stages
                },
                "scoring.variance": repr(scoring.variance),
                "scoring.aggregation": scoring.aggregation,
            }
            for protocol, planner, stages in scorings_of(scene)
        }

    def compute(self, work: "Workbench", parts: Sequence[str]) -> dict[str, Result]:
        starts = work.table("start_states").select(["start", *_STATE]).to_pylist()
        places = {start["start"]: [start[name] for name in _STATE] for start in starts}
        results = {}
        for name, planner, stages in scorings_of(work.state):
            if (part := f"{name}/{planner}") not in parts:
                continue
            protocol = protocol_named(name)
            (first,), *second = (
                work.table("stage_scores", scores_part(stage, name, planner)).to_pylist() for stage in stages
            )
            row = _first_stage(first, protocol)
            if second:
                row |= _both_stages(first, second[0], places, protocol, work.settings.scoring)
            elif protocol.version == 1 or not work.state.two_stage:
                row["score"] = first["score"]
            results[part] = Result([row], {fact: row.get(fact) for fact in _FACTS})
        return results

    def unmade(self, part: str) -> str:
        return "planner {1} has no {0} score".format(*part.split("/", 1))

    def page(self, scene: SceneState) -> Page:
        """The scene at a glance: its bank, where each planner ended, and the scores."""
        from pseudosim.reports.layers import endpoints_layer

        rows: list[dict[str, Any]] = [
            dict(zip(("protocol", "planner"), name.split("/", 1), strict=True)) | part.facts
            for name, part in scene.verdict(self.name).fresh_parts.items()
        ]
        ends = {row["planner"]: (row.pop("endpoint_x"), row.pop("endpoint_y")) for row in reversed(rows)}
        bank = Stored(scene.setup.home.result("start_states", scene.id)).page["top view"]
        layer = endpoints_layer({planner: end for planner, end in ends.items() if end[0] is not None})
        counts = {name: scene.facts("start_states")[name] for name in ("accepted", "rejections")}
        return {"top view": drawing(with_layer(bank, layer)), "scores": rows, **counts}

    def published(self, scene: SceneState, table: pa.Table) -> pa.Table:
        return table if scene.kept else table[:0]


def _first_stage(first: Row, protocol: Protocol) -> Row:
    return {
        "planner": first["planner"],
        "protocol": protocol.name,
        "endpoint_x": first[f"{protocol.endpoint}_x"],
        "endpoint_y": first[f"{protocol.endpoint}_y"],
        "stage1": first["score"],
        "failures": int(first["failed"]),
        **{f"stage1_{term}": first[term] for term in TERMS},
    }


def _both_stages(
    first: Row, second: Sequence[Row], places: dict[int, list[float]], protocol: Protocol, scoring: Scoring
) -> Row:
    """A failed Stage 1 has no endpoint, so its starts weigh the same."""
    endpoint = np.array([first.get(f"{protocol.endpoint}_{name}") for name in _STATE], float)
    starts = np.array([places[row["start"]] for row in second])
    weights, uniform = start_weights(starts, endpoint, scoring.variance, protocol)
    terms, raw = terms_of([first, *second])
    multipliers = protocol.multiplier(terms if protocol.forgiveness_counts else terms | raw)

    def weighted(values: Any) -> float | None:
        mean = float(weights @ np.asarray(values))
        return None if np.isnan(mean) else min(mean, 1.0)  # the weights' rounding can pass 1

    counted = makes_progress(terms["ep"][0], terms["ep"][1:], protocol) * np.array([row["score"] for row in second])
    nearest_m = nearest_start_m(starts, endpoint)
    stage2 = float(within_reach(np.array(weighted(counted)), first["score"], nearest_m, protocol))
    penalties = float(multipliers[0]), weighted(multipliers[1:]) or 0.0
    return {
        "nearest_start_m": None if first["failed"] else float(nearest_m),
        "stage2": stage2,
        "score": combine(first["score"], stage2, scoring.aggregation, penalties),
        "failures": sum(row["failed"] for row in (first, *second)),
        "effective_starts": 1 / (weights @ weights),
        "uniform_weights": bool(uniform),
        "starts": [row["start"] for row in second],
        "weights": weights.tolist(),
        **{f"stage2_{term}": weighted(values[1:]) for term, values in terms.items()},
    }
