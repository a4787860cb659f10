"""NAVSIM's result tables: their summary rows, and their CSV layouts."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pseudosim.metrics.protocols import TERMS
from pseudosim.scene.arrays import Floats

VALUES = (*TERMS, "score")  # of a row; NaN where there is none
NAMES = {
    "nc": "no_at_fault_collisions",
    "dac": "drivable_area_compliance",
    "ddc": "driving_direction_compliance",
    "tlc": "traffic_light_compliance",
    "ep": "ego_progress",
    "ttc": "time_to_collision_within_bound",
    "lk": "lane_keeping",
    "hc": "history_comfort",
    "ec": "two_frame_extended_comfort",
}
V1_NAMES = {**{term: NAMES[term] for term in ("nc", "dac", "ep", "ttc")}, "hc": "comfort", "ddc": NAMES["ddc"]}
Rows = Mapping[str, Floats]  # token to `VALUES`


@dataclass(frozen=True)
class ResultTable:
    """The cells of an official CSV from its sub-scores to `score`, by token, with the summary rows last."""

    protocol: str
    columns: tuple[str, ...]
    rows: dict[str, Floats]
    summary: dict[str, Floats]

    @property
    def score(self) -> float:
        """The headline number."""
        return float(list(self.summary.values())[-1][-1])

    def to_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["", "token", "valid", *self.columns])
        for number, (token, values) in enumerate([*self.rows.items(), *self.summary.items()]):
            writer.writerow([number, token, True, *("" if np.isnan(value) else value for value in values.tolist())])
        return text.getvalue()


def one_stage_table(protocol: str, rows: Rows, version: int = 2) -> ResultTable:
    names, label = (V1_NAMES, "average") if version == 1 else (NAMES, "average_all_frames")
    cells = np.array(list(rows.values()))[:, [VALUES.index(name) for name in (*names, "score")]]
    means = np.ma.masked_invalid(cells).mean(axis=0).filled(np.nan)
    return ResultTable(protocol, (*names.values(), "score"), dict(zip(rows, cells, strict=True)), {label: means})


def two_stage_table(protocol: str, rows: Rows, branches: Mapping[str, tuple[Sequence[str], Floats]]) -> ResultTable:
    """`branches` has, for each Stage-1 token, the tokens of its starts and their weights."""
    first = np.array([rows[token] for token in branches])
    second = np.array([weights @ np.array([rows[start] for start in starts]) for starts, weights in branches.values()])
    one, two, blank = first.mean(axis=0), second.mean(axis=0), np.full(len(TERMS), np.nan)

    def cells(values: Floats, stage: int) -> Floats:
        return np.concatenate([values[:-1], blank, values[-1:]] if stage == 1 else [blank, values])

    return ResultTable(
        protocol,
        (*(f"{name}_stage_{stage}" for stage in ("one", "two") for name in NAMES.values()), "score"),
        {token: cells(values, 1 if token in branches else 2) for token, values in rows.items()},
        {
            "extended_pdm_score_stage_one": cells(one, 1),
            "extended_pdm_score_stage_two": cells(two, 2),
            "extended_pdm_score_combined": np.r_[one[:-1], two[:-1], np.mean(first[:, -1] * second[:, -1])],
        },
    )
