"""The fidelity study's page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pseudosim.reports.pages import template
from pseudosim.studies.fidelity.conditions import CONDITIONS, FEW_LOGS, FULL, PIPELINES, TRUE_2
from pseudosim.studies.fidelity.findings import Subject

Row = Mapping[str, Any]
_MOST_SHOWN = 3  # observations of each planner


def fidelity_page(study: str, preset: str, rows: Sequence[Row], subjects: Sequence[Subject]) -> str:
    """`rows` are those of `fidelity_reports`."""
    kept = [subject for subject in subjects if not subject.reason]
    planners = list(dict.fromkeys(row["planner"] for row in rows))
    logs = len({subject.log for subject in kept})
    return template("fidelity.html").render(
        study=study,
        preset=preset,
        subjects=subjects,
        kept=kept,
        logs=logs,
        few_logs=logs < FEW_LOGS,
        planners=planners,
        pipelines=PIPELINES,
        conditions=[name for name in CONDITIONS if any(row["condition"] == name for row in rows)],
        has_truth=any(row["condition"] == TRUE_2 for row in rows),
        cells={(row["planner"], row["pipeline"], row["condition"]): row for row in rows},
        changed={planner: _most_changed(planner, kept) for planner in planners},
    )


def _most_changed(planner: str, kept: Sequence[Subject]) -> list[Row]:
    shown = [
        {**row, "scene": subject.scene}
        for subject in kept
        for row in subject.evidence[planner]
        if row["images"] and row["pipeline"] == FULL
    ]
    return [row | _drawing(row) for row in sorted(shown, key=lambda row: -row["shift_m"])[:_MOST_SHOWN]]


def _drawing(row: Row) -> dict[str, Any]:
    """Both plans from above, in SVG's axes with ahead up, inside a square `box`."""
    lines = np.array([[[0, 0, 0], *row[name]] for name in ("real_poses", "poses")])[..., 1::-1] * -1
    low, high = lines.min(axis=(0, 1)), lines.max(axis=(0, 1))
    side = 1.15 * max(*(high - low), 8.0)
    return {"lines": lines.round(2).tolist(), "box": [*((low + high - side) / 2).round(2), side, side], "side": side}
