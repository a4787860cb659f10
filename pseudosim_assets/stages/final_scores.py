"""The asset `final_scores`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from pseudosim.metrics.final_score import final_score
from pseudosim.metrics.protocols import FORGIVABLE, TERMS, Protocol, protocol_named
from pseudosim.reports.svg import with_layer
from pseudosim.scene.arrays import Floats
from pseudosim_assets.resources.settings import Scoring
from pseudosim_assets.resources.store import Stored
from pseudosim_assets.stages.base import Inputs, Result, SceneState, Stage
from pseudosim_assets.stages.pages import Page, drawing
from pseudosim_assets.stages.stage_scores import Row, scores_part, scorings_of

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
        bank = work.table("start_states")
        places = dict(
            zip(bank["start"].to_pylist(), np.column_stack([_numbers(bank, name) for name in _STATE]), strict=True)
        )
        results = {}
        for name, planner, stages in scorings_of(work.state):
            if (part := f"{name}/{planner}") not in parts:
                continue
            protocol = protocol_named(name)
            tables = [work.table("stage_scores", scores_part(stage, name, planner)) for stage in stages]
            (first,) = tables[0].to_pylist()
            row = _first_stage(first, protocol)
            if tables[1:]:
                row |= _both_stages(first, pa.concat_tables(tables), places, protocol, work.settings.scoring)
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


def _numbers(table: pa.Table, column: str) -> Floats:
    """NULL is NaN."""
    return table[column].to_numpy().astype(float)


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


def _both_stages(first: Row, both: pa.Table, places: dict[int, Floats], protocol: Protocol, scoring: Scoring) -> Row:
    numbers = both["start"].to_pylist()[1:]
    final = final_score(
        np.array([places[start] for start in numbers]),
        np.array([first.get(f"{protocol.endpoint}_{name}") for name in _STATE], float),
        _numbers(both, "score"),
        {term: _numbers(both, term) for term in TERMS},
        {term: _numbers(both, f"raw_{term}") for term in FORGIVABLE},
        protocol,
        scoring.variance,
        scoring.aggregation,
    )
    return {
        "nearest_start_m": None if first["failed"] else final.nearest_start_m,
        "stage2": final.stage2,
        "score": final.score,
        "failures": sum(both["failed"].to_pylist()),
        "effective_starts": 1 / (final.weights @ final.weights),
        "uniform_weights": final.uniform,
        "starts": numbers,
        "weights": final.weights.tolist(),
        **{f"stage2_{term}": None if np.isnan(mean) else mean for term, mean in final.terms.items()},
    }
