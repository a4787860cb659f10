"""The asset `fidelity_reports`: gathers the evidence that is missing, then sums all of it up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

import pyarrow as pa

from pseudosim.reports.fidelity import fidelity_page
from pseudosim.studies.fidelity.conditions import FULL
from pseudosim.studies.fidelity.findings import Subject, summarise
from pseudosim_assets.inputs import models
from pseudosim_assets.inputs.catalog import unreadable
from pseudosim_assets.outcome import Failure, Outcome, Progress
from pseudosim_assets.resources.compute import Workers
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.planners import Lease
from pseudosim_assets.resources.settings import read_settings
from pseudosim_assets.resources.store import Inputs
from pseudosim_assets.results import studies
from pseudosim_assets.results.study_tables import FIDELITY, FIDELITY_SCENES, TABLES
from pseudosim_assets.stages.state import Setup
from pseudosim_assets.studies.fidelity.design import Study, chosen, logs_of, planners_of
from pseudosim_assets.studies.fidelity.evidence import EVIDENCE, Task, gather_log
from pseudosim_assets.studies.shared import built_library

_STEP = "Reconstructing and comparing"


def compare(home: Home, study: Study, progress: Progress) -> tuple[studies.Finished, Outcome]:
    """The caller holds the run lock."""
    memo, settings, outcome = home.memo(), read_settings(home), Outcome()
    planners = planners_of(home, study, memo)
    logs, lenders = logs_of(home, study, memo, progress)
    outcome.failed += unreadable(logs)
    picked = chosen(study, logs, memo)
    if trained := models.train_missing((one.model for one in planners), settings.compute.workers, memo, progress):
        outcome.computed[models.ASSET], planners = trained, planners_of(home, study, memo)
    libraries = built_library(home, lenders, memo, progress)
    setup = Setup(home, settings, planners, libraries, frozenset({picked[0].source}))
    lease = Lease(settings.planners.timeout_s)
    tasks = [Task(setup, lease, log, study.recipes(settings)) for log in picked]
    waiting = [task for task in tasks if task.unfinished()]
    memo.save()
    with Workers(settings.compute, lease.release) as workers:
        progress.show(_STEP, 0, len(waiting))
        for done, scenes in enumerate(workers.map(gather_log, waiting, gpu=True), 1):
            outcome.computed[EVIDENCE] += scenes
            progress.show(_STEP, done, len(waiting))
    subjects = [task.subject(scene) for task in tasks for scene in task.log.scenes]
    outcome.failed += _planner_failures(study, subjects)
    sections = ("starts", "scoring", "quality", *(["reconstruction"] if study.source and not study.preset else []))
    inputs = studies.inputs_of(settings, sections, study.source, logs)
    return _saved(home, study, tasks[0].recipes[FULL].preset, subjects, inputs), outcome


def _planner_failures(study: Study, subjects: Sequence[Subject]) -> list[Failure]:
    return [
        Failure(EVIDENCE, error, study.name, subject.log, subject.scene, planner)
        for subject in subjects
        for planner, rows in subject.evidence.items()
        if (error := next(filter(None, (row["error"] for row in rows)), None))
    ]


def _saved(home: Home, study: Study, preset: str, subjects: Sequence[Subject], inputs: Inputs) -> studies.Finished:
    found = [{"study": study.name, **row} for row in summarise(subjects)]
    rows = pa.Table.from_pylist(found, TABLES[FIDELITY][FIDELITY]).to_pylist()
    scenes = [
        {"study": study.name, "log": subject.log, "scene": subject.scene, "reason": subject.reason}
        | {"unseen_starts": subject.unseen_starts, **subject.quality.get(FULL, {})}
        for subject in subjects
    ]
    shown = ("planner", "pipeline", "condition", "scenes", "score", "miou")
    facts = {
        "study": study.name,
        "source": study.source,
        "request": asdict(study),
        "scenes": sum(not subject.reason for subject in subjects),
        "summary": {
            "conditions": [{name: row[name] for name in shown} for row in rows],
            "filtered": dict(Counter(subject.reason for subject in subjects if subject.reason)),
        },
    }
    page = fidelity_page(study.name, preset, rows, subjects)
    return studies.save(home, FIDELITY, inputs, facts, {FIDELITY: rows, FIDELITY_SCENES: scenes}, page)
