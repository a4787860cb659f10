"""From the evidence of many scenes to means and paired differences, with intervals that resample logs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from pseudosim.scene.arrays import Floats
from pseudosim.studies.fidelity.conditions import CONDITIONS, PIPELINES, REAL_TWIN, RECORDED_1, TRUE_2, Sitting
from pseudosim.studies.intervals import LEVEL, log_draws, mean_interval

Row: TypeAlias = Mapping[str, Any]
QUALITIES = ("psnr", "ssim", "lpips")
_REFERENCE = {**REAL_TWIN, TRUE_2: RECORDED_1}


@dataclass(frozen=True)
class Subject:
    """One scene of the study."""

    log: str
    scene: str
    reason: str | None = None  # why it is filtered
    quality: Mapping[str, Row] = field(default_factory=dict)  # of its reconstructions, by pipeline
    unseen_starts: int = 0
    evidence: Mapping[str, Sequence[Row]] = field(default_factory=dict)  # by planner
    likeness: Mapping[str, Mapping[str, Row]] = field(default_factory=dict)  # by pipeline and rendered condition

    def rows(self, planner: str, sitting: Sitting) -> list[Row]:
        return [row for row in self.evidence[planner] if (row["condition"], row["pipeline"]) == sitting]


def summarise(subjects: Sequence[Subject]) -> list[dict[str, Any]]:
    """The rows of `fidelity_reports`. They all cover the same scenes."""
    if not (kept := [subject for subject in subjects if not subject.reason]):
        return []
    conditions = [name for name in CONDITIONS if name != TRUE_2 or all(map(_has_truth, kept))]
    return [
        _summary(kept, planner, pipeline, condition, conditions)
        for planner, pipeline, condition in product(kept[0].evidence, PIPELINES, conditions)
    ]


def _has_truth(subject: Subject) -> bool:
    return all(subject.rows(planner, Sitting(TRUE_2)) for planner in subject.evidence)


def _summary(
    kept: Sequence[Subject], planner: str, pipeline: str, condition: str, conditions: Sequence[str]
) -> dict[str, Any]:
    _, logs = np.unique([subject.log for subject in kept], return_inverse=True)

    def rows_of(name: str) -> list[list[Row]]:
        return [subject.rows(planner, Sitting.of(name, pipeline)) for subject in kept]

    def ranged(prefix: str, name: str, values: Floats, least: float) -> dict[str, float]:
        low, high = mean_interval(np.bincount(logs, values), np.bincount(logs), (least, 1.0))
        return {name: float(values.mean()), f"{prefix}low": low, f"{prefix}high": high}

    own = rows_of(condition)
    scores, mious = _scores(own), _mious(own, logs)
    summary: dict[str, Any] = {"planner": planner, "pipeline": pipeline, "condition": condition, "scenes": len(kept)}
    summary |= {"logs": int(logs.max()) + 1, "failures": sum(bool(row["error"]) for rows in own for row in rows)}
    summary |= ranged("", "score", scores[0], 0.0) | {"even_score": float(scores[1].mean())} | _spread("miou", mious)
    if (reference := _REFERENCE.get(condition)) in conditions:
        other = rows_of(str(reference))
        changes = scores - _scores(other)
        summary |= ranged("change_", "change", changes[0], -1.0) | ranged(
            "even_change_", "even_change", changes[1], -1.0
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            summary |= {"reference": reference} | _spread("miou_kept", mious / _mious(other, logs))
    if condition in REAL_TWIN:
        summary["shift_m"] = _mean([row["shift_m"] for rows in own for row in rows])
        likenesses = [subject.likeness.get(pipeline, {}).get(condition, {}) for subject in kept]
        summary |= {name: _mean([likeness.get(name) for likeness in likenesses]) for name in QUALITIES}
    return summary


def _scores(scenes: Sequence[Sequence[Row]]) -> Floats:
    """(2, scenes): with the protocol's weights, and with all starts alike."""
    weighted = [sum(row["weight"] * row["score"] for row in rows) for rows in scenes]
    return np.array([weighted, [np.mean([row["score"] for row in rows]) for rows in scenes]]).clip(0, 1)


def _mious(scenes: Sequence[Sequence[Row]], logs: np.ndarray) -> Floats:
    """Over all cells of all observations, and then for each resampling of the logs. NaN without maps."""
    counted = [(log, row["overlap"]) for log, rows in zip(logs, scenes, strict=True) for row in rows if row["overlap"]]
    count = int(logs.max()) + 1
    draws = np.vstack([np.ones(count), log_draws(count)]) if count > 1 else np.ones((1, 1))
    if not counted:
        return np.full(len(draws), np.nan)
    owners, overlaps = zip(*counted, strict=True)
    both, either = np.moveaxis(np.tensordot(draws[:, owners], np.array(overlaps), 1), 1, 0)
    with np.errstate(invalid="ignore"):  # a class that is neither there nor predicted does not count
        return (both / either.clip(1)).sum(axis=1) / (either > 0).sum(axis=1)


def _spread(name: str, values: Floats) -> dict[str, float]:
    """`values` are the estimate and then its resamplings."""
    if not np.isfinite(values[0]):
        return {}
    draws = values[1:][np.isfinite(values[1:])]
    ends = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist() if len(draws) else []
    return dict(zip((name, f"{name}_low", f"{name}_high"), (float(values[0]), *ends), strict=False))


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
