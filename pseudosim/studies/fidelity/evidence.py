"""How camera planners do in one scene, as its images are exchanged."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from pseudosim.errors import InputError
from pseudosim.evaluation import Case, score_case
from pseudosim.examinee import Examinee, NoAnswer
from pseudosim.metrics.protocols import protocol_named
from pseudosim.metrics.two_stage import start_weights
from pseudosim.planners.base import Planner
from pseudosim.planners.birds_eye import CLASSES, WINDOW, overlap
from pseudosim.planners.observing import observe
from pseudosim.reports.thumbnails import present_images, thumbnail
from pseudosim.scene.poses import to_local
from pseudosim.scene.scene import Scene
from pseudosim.studies.fidelity.conditions import PROTOCOL, REAL_TWIN, RECORDED_1, Sitting

Row: TypeAlias = dict[str, Any]
SCHEMA = pa.schema(
    {
        **dict.fromkeys(("condition", "pipeline", "error"), pa.string()),
        "start": pa.int32(),
        **dict.fromkeys(("score", "weight", "shift_m"), pa.float64()),
        **dict.fromkeys(("poses", "real_poses"), pa.list_(pa.list_(pa.float64()))),
        "overlap": pa.list_(pa.list_(pa.int64())),
        **dict.fromkeys(("images", "real_images"), pa.list_(pa.string())),
        "real_score": pa.float64(),
    }
)
_SHOWN_CAMERAS, _SHOWN_WIDTH = 3, 320


class FaultyImage(InputError):
    """No fault of the planner's."""


def gather(planner: Examinee, sittings: Mapping[Sitting, Sequence[Case]], variance: float) -> list[Row]:
    """A row for each case of each sitting. Starts are weighted by where the plan on recorded images ends."""
    rows = {sitting: _answers(planner, cases) for sitting, cases in sittings.items()}
    for stage in (1, 2):
        alike = [sitting for sitting, cases in sittings.items() if cases[0].stage == stage]
        for case, *answers in zip(sittings[alike[0]], *(rows[sitting] for sitting in alike), strict=True):
            _judge(case, [answer for answer in answers if not answer["error"]])
    origin, endpoint = sittings[Sitting(RECORDED_1)][0].scene.pose, rows[Sitting(RECORDED_1)][0]["endpoint"]
    for sitting, cases in sittings.items():
        places = to_local(np.array([case.scene.pose for case in cases]), origin)[:, :2]
        weights, _ = start_weights(places, endpoint, variance, protocol_named(PROTOCOL))
        for row, weight in zip(rows[sitting], weights.tolist(), strict=True):
            row |= sitting._asdict() | {"weight": weight}
        if (twin := Sitting(REAL_TWIN.get(sitting.condition, ""))) in sittings:
            _compare(rows[sitting], cases, rows[twin], sittings[twin])
    return [row for answers in rows.values() for row in answers]


def _answers(planner: Examinee, cases: Sequence[Case]) -> list[Row]:
    plans = planner.plan([*(case.scene for case in cases), *(case.partner for case in cases if case.partner)])
    if fault := next((plan.error for plan in plans if plan.is_data_fault), None):
        raise FaultyImage(fault)
    partners, rows = iter(plans[len(cases) :]), []
    for case, plan in zip(cases, plans, strict=False):
        partner = next(partners) if case.partner else plan
        row: Row = {"start": case.start, "score": 0.0, "endpoint": np.full(2, np.nan)}
        row["error"] = plan.error or partner.error
        if plan.poses is not None and not row["error"]:
            try:
                mapped = planner.ask(_overlap, case.scene)
                row |= {"poses": plan.poses.tolist(), "partner": partner.poses, "overlap": mapped}
            except (InputError, NoAnswer) as error:
                row["error"] = str(error)
        rows.append(row)
    return rows


def _overlap(planner: Planner, scene: Scene) -> list[list[int]] | None:
    if not hasattr(planner, "birds_eye"):
        return None
    try:
        maps = np.asarray(planner.birds_eye([observe(scene, planner)]), float)
    except (Exception, SystemExit) as error:
        raise InputError(f"{type(planner).__name__}.birds_eye raised {type(error).__name__}: {error}") from error
    if maps.shape != (shape := (1, len(CLASSES), WINDOW.rows, WINDOW.columns)):
        raise InputError(f"{type(planner).__name__}.birds_eye must give {shape} for one observation, not {maps.shape}.")
    return overlap(maps[0], scene).tolist()


def _judge(case: Case, rows: Sequence[Row]) -> None:
    if rows:
        scores = score_case(case, [np.array(row["poses"]) for row in rows], [row["partner"] for row in rows], PROTOCOL)
        for row, score, endpoint in zip(rows, scores.score.tolist(), scores.endpoint, strict=True):
            row |= {"score": score, "endpoint": endpoint}


def _compare(rows: Sequence[Row], cases: Sequence[Case], real_rows: Sequence[Row], real_cases: Sequence[Case]) -> None:
    """Notes how far rendering moved each plan, and keeps the images where it moved one most."""
    for row, real in zip(rows, real_rows, strict=True):
        if not row["error"] and not real["error"]:
            apart = np.subtract(row["poses"], real["poses"])[:, :2]
            row |= {
                "shift_m": float(np.hypot(*apart.T).mean()),
                "real_poses": real["poses"],
                "real_score": real["score"],
            }
    most = max(range(len(rows)), key=lambda index: rows[index].get("shift_m", -1))
    if "shift_m" in rows[most]:
        shown, real = (
            present_images(cases[most].scene.views, _SHOWN_CAMERAS),
            present_images(real_cases[most].scene.views),
        )
        rows[most]["images"] = [thumbnail(path, _SHOWN_WIDTH) for path in shown.values()]
        rows[most]["real_images"] = [thumbnail(real[camera], _SHOWN_WIDTH) for camera in shown if camera in real]
