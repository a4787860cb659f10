"""Everything that the correlation study measures of planners in scenes. All later analysis is arithmetic on it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pseudosim.closed_loop.rollout import Course
from pseudosim.closed_loop.scenario import Scenario
from pseudosim.closed_loop.scoring import ClosedLoopScore
from pseudosim.evaluation import score_plans, stage_two
from pseudosim.examinee import Examinee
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


class Evidence(NamedTuple):
    """Of one planner in one scene."""

    table: pa.Table  # a row for Stage 1 (start −1) and for each start; a failure is a row of zeros
    errors: list[str]  # of its plans and its drive


def gather(subjects: Sequence[Subject], planners: Sequence[Examinee]) -> Iterator[list[Evidence]]:
    """For each scene, that of each planner. All scenes are driven together, so that planners get batches."""
    courses = [Course(Scenario.of(subject.log, subject.scene.token)) for subject in subjects]
    for subject, *driven in zip(subjects, *(planner.drive(courses) for planner in planners), strict=True):
        scenes = [subject.scene, *(case.scene for case in stage_two(subject.log, subject.scene.token, subject.bank))]
        answers = [planner.plan(scenes) for planner in planners]
        plans = [[plan.poses for plan in own] for own in answers]
        shared, measured = _starts(subject), _measure(subject.log, scenes, planners, plans, driven)
        yield [
            Evidence(
                pa.table({**shared, **{name: values[row].astype(np.float32) for name, values in measured.items()}}),
                [error for error in (*(plan.error for plan in answers[row]), driven[row].error) if error],
            )
            for row in range(len(planners))
        ]


def _measure(
    log: Log,
    scenes: Sequence[Scene],
    planners: Sequence[Examinee],
    plans: Sequence[Sequence[Floats | None]],
    driven: Sequence[ClosedLoopScore],
) -> Columns:
    """(planners, cases) each. The first case is Stage 1."""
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
            record(0, rows, eight_seconds(log, observed, [planners[row] for row in rows], scores))
            record(0, rows, {"displacement_m": np.array([displacement_error(observed, plan) for plan in poses])})
    names = ("score", *ClosedLoopScore._fields[:-1])
    record(
        0, range(len(planners)), {f"closed_{name}": np.array([getattr(run, name) for run in driven]) for name in names}
    )
    record(0, range(len(planners)), {"closed_failed": np.array([run.error is not None for run in driven], float)})
    return measured


def _starts(subject: Subject) -> dict[str, object]:
    log, scene, bank = subject
    cases = 1 + int(bank.accepted.sum())
    return {
        "log": [log.name] * cases,
        "scene": [scene.token] * cases,
        "start": np.append(-1, bank.start[bank.accepted]),
        **{
            f"start_{name}": np.append(0.0, getattr(bank, name)[bank.accepted])
            for name in ("x", "y", "heading", "speed")
        },
    }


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
