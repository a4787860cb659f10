"""Everything that the correlation study measures of planners in scenes. All later analysis is arithmetic on it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pseudosim.closed_loop.driving import closed_loop
from pseudosim.closed_loop.rollout import Course
from pseudosim.closed_loop.scenario import Scenario
from pseudosim.closed_loop.scoring import ClosedLoopScore
from pseudosim.evaluation import score_plans, stage_two
from pseudosim.planners.base import Planner
from pseudosim.planners.calling import call_planner
from pseudosim.scene.arrays import Floats
from pseudosim.scene.log import Log
from pseudosim.scene.scene import Scene
from pseudosim.scorer import Scorer, Scores
from pseudosim.starts.bank import Bank
from pseudosim.studies.one_stage import displacement_error, eight_seconds

Columns = dict[str, Floats]


class Subject(NamedTuple):
    """A scene that kept its bank."""

    log: Log
    scene: Scene
    bank: Bank


def gather(subjects: Sequence[Subject], planners: Mapping[str, Planner]) -> dict[str, pa.Table]:
    """Per planner, a row for Stage 1 (start −1) and for each start of each scene. A failure is a row of zeros."""
    courses = [Course(Scenario.of(subject.log, subject.scene.token)) for subject in subjects]
    driven = [closed_loop(planner, courses) for planner in planners.values()]
    tables: dict[str, list[pa.Table]] = {name: [] for name in planners}
    for index, subject in enumerate(subjects):
        shared, measured = _measure(subject, list(planners.values()), [scores[index] for scores in driven])
        for row, name in enumerate(planners):
            own = {column: values[row].astype(np.float32) for column, values in measured.items()}
            tables[name].append(pa.table({**shared, **own}))
    return {name: pa.concat_tables(parts) for name, parts in tables.items()}


def _measure(
    subject: Subject, planners: list[Planner], driven: list[ClosedLoopScore]
) -> tuple[Mapping[str, object], Columns]:
    """What all planners share, per case, and what each did, per (planner, case)."""
    log, scene, bank = subject
    scenes = [scene, *(case.scene for case in stage_two(log, scene.token, bank))]
    plans = [[plan.poses for plan in call_planner(planner, scenes)] for planner in planners]
    measured: Columns = {}

    def record(case: int, rows: Sequence[int], values: Mapping[str, Floats]) -> None:
        for name, column in values.items():
            if name not in measured:
                measured[name] = np.zeros((len(planners), len(scenes)))
            measured[name][rows, case] = column

    for case, observed in enumerate(scenes):
        rows = [row for row in range(len(planners)) if plans[row][case] is not None]
        poses = [plan for row in rows if (plan := plans[row][case]) is not None]
        for prefix, traffic in (("replay_", "replay"), ("", "reactive")):
            scorer = Scorer(observed, "paper", traffic, threads=1)
            scores = score_plans(scorer, poses)
            record(case, rows, _columns(scorer, scores, prefix))
        record(case, rows, _motion(scores))
        if case == 0:
            record(0, rows, eight_seconds(log, scene, [planners[row] for row in rows], scores))
            record(0, rows, {"displacement_m": np.array([displacement_error(scene, plan) for plan in poses])})
    names = ("score", *ClosedLoopScore._fields[:-1])
    record(
        0, range(len(planners)), {f"closed_{name}": np.array([getattr(run, name) for run in driven]) for name in names}
    )
    record(0, range(len(planners)), {"closed_failed": np.array([run.error is not None for run in driven], float)})
    shared = {
        "log": [log.name] * len(scenes),
        "scene": [scene.token] * len(scenes),
        "start": np.append(-1, bank.start[bank.accepted]),
        **{
            f"start_{name}": np.append(0.0, getattr(bank, name)[bank.accepted])
            for name in ("x", "y", "heading", "speed")
        },
    }
    return shared, measured


def _columns(scorer: Scorer, scores: Scores, prefix: str) -> Columns:
    columns = {name: scores.terms[name] for name in ("nc", "dac", "ddc", "ep", "ttc", "hc")}
    columns |= {f"{rule}_step": steps.astype(float) for rule, steps in scores.broken_at.items()}
    columns |= {f"reference_{rule}": np.full(len(scores.score), scorer.reference[rule]) for rule in scores.broken_at}
    return {prefix + name: values for name, values in columns.items()}


def _motion(scores: Scores) -> Columns:
    return {
        "planned": np.ones(len(scores.score)),
        "end_x": scores.endpoint[:, 0],
        "end_y": scores.endpoint[:, 1],
        "end_heading": scores.end_heading,
        "end_speed": scores.end_speed,
    }


def failures(table: pa.Table) -> int:
    """Observations and closed-loop drives on which a planner failed."""
    return int((1 - table["planned"].to_numpy()).sum() + table["closed_failed"].to_numpy().sum())
