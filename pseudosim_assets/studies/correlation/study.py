"""The asset `correlation_reports`: gathers the evidence that is missing, then analyses all of it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pseudosim.errors import InputError
from pseudosim_assets.inputs import models
from pseudosim_assets.inputs.catalog import LogEntry, unreadable
from pseudosim_assets.outcome import Failure, Outcome, Progress
from pseudosim_assets.resources.compute import Workers
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.planners import Lease
from pseudosim_assets.resources.settings import read_settings
from pseudosim_assets.resources.store import WHOLE, Inputs, Stored
from pseudosim_assets.results import studies
from pseudosim_assets.results.study_tables import CORRELATION, DRIVE_COLUMNS, DRIVES
from pseudosim_assets.stages.state import Setup
from pseudosim_assets.studies.correlation.design import Study, chosen, logs_of, planners_of
from pseudosim_assets.studies.correlation.evidence import EVIDENCE, file_of, gather_scenes, tasks_for
from pseudosim_assets.studies.shared import built_library

if TYPE_CHECKING:
    from pseudosim.studies.sample import Sample

_LOGIC = 1  # of the analysis


def correlate(home: Home, study: Study, progress: Progress) -> tuple[studies.Finished, Outcome]:
    """The caller holds the run lock."""
    memo, settings, outcome = home.memo(), read_settings(home), Outcome()
    planners, logs = planners_of(home, study, memo), logs_of(home, study, memo, progress)
    outcome.failed += unreadable(logs)
    picks = chosen(study, logs)
    if trained := models.train_missing((one.model for one in planners), settings.compute.workers, memo, progress):
        outcome.computed[models.ASSET], planners = trained, planners_of(home, study, memo)
    setup = Setup(home, settings, planners, built_library(home, logs, memo, progress), frozenset())
    memo.save()
    outcome.computed[EVIDENCE] = _gather(setup, picks, progress)
    evidence, filtered = digest(_LOGIC, asdict(study)), Counter[str]()
    for split, pick in ((split, pick) for split, own in picks.items() for pick in own):
        record = Stored(file_of(setup, pick).path).record
        evidence = digest(evidence, split, [record[name].version for name in (WHOLE, *study.families)])
        filtered.update(record[WHOLE].facts.values())
        outcome.failed += [
            Failure(EVIDENCE, error, pick.source, pick.handle.name, pick.scenes[0].id, name)
            for name in study.planners
            if (error := record[name].facts.get("error"))
        ]
    inputs = studies.inputs_of(settings, ("starts", "scoring"), study.source, logs)
    finished = studies.find(home, memo, CORRELATION, study.name)
    is_current = finished and (finished.part.inputs, finished.part.facts["evidence"]) == (inputs, evidence)
    if not (finished and is_current and studies.page_path(home, CORRELATION, study.name).is_file()):
        with progress.working("Correlating"):
            samples = {split: _sample(setup, split, own) for split, own in picks.items()}
            finished = _report(study, setup, samples, filtered, inputs, evidence)
        outcome.computed[CORRELATION] = finished.part.facts["scenes"]
    return finished, outcome


def _gather(setup: Setup, picks: Mapping[str, Sequence[LogEntry]], progress: Progress) -> int:
    lease = Lease(setup.settings.planners.timeout_s)
    tasks = [task for own in picks.values() for task in tasks_for(setup, lease, own)]
    done, total = 0, sum(len(task.picks) for task in tasks)
    with Workers(setup.settings.compute, lease.release) as workers:
        progress.show("Driving the planners", done, total)
        for scenes in workers.map(gather_scenes, tasks):
            progress.show("Driving the planners", done := done + scenes, total)
    return done


def _report(
    study: Study, setup: Setup, samples: Mapping[str, "Sample"], filtered: Counter[str], inputs: Inputs, evidence: str
) -> studies.Finished:
    from pseudosim.reports.correlation import correlation_page
    from pseudosim.studies.correlation import ALL, analyse
    from pseudosim.studies.methods import configured

    scoring = setup.settings.scoring
    findings = analyse(samples, study.families, [configured(scoring.variance, scoring.aggregation, scoring.weights)])
    overall = [row for row in findings.details if row["subset"] == ALL]
    rows = {
        CORRELATION: overall,
        "correlation_subsets": [row for row in findings.details if row["subset"] != ALL],
        "correlation_planners": findings.planners,
        DRIVES: list(_drives(samples)),
    }
    facts = {
        "study": study.name,
        "source": study.source,
        "request": asdict(study),
        "evidence": evidence,
        "scenes": sum(len(sample.scenes) for sample in samples.values()),
        "summary": {
            "held-out logs": findings.headline,
            "selected": findings.winner,
            "caution": findings.caution,
            "filtered": dict(filtered),
            "planner failures": findings.failures,
        },
    }
    named = {table: [{"study": study.name, **row} for row in own] for table, own in rows.items()}
    page = correlation_page(study.name, findings, filtered)
    return studies.save(setup.home, CORRELATION, inputs, facts, named, page)


def _sample(setup: Setup, split: str, picks: Sequence[LogEntry]) -> "Sample":
    from pseudosim.studies.sample import Sample

    names, paths = [planner.name for planner in setup.planners], [file_of(setup, pick).path for pick in picks]
    reasons = [Stored(path).record[WHOLE].facts.get("reason") for path in paths]
    if all(reasons):
        raise InputError(f"Every {split} scene was filtered: {reasons[0]}. The study needs more scenes.")
    kept = (Stored(path).tables() for path, reason in zip(paths, reasons, strict=True) if not reason)
    return Sample.of(names, ([tables[name] for name in names] for tables in kept))


def _drives(samples: Mapping[str, "Sample"]) -> Iterator[dict[str, Any]]:
    for split, sample in samples.items():
        for row, planner in enumerate(sample.planners):
            metrics = zip(*(sample.first[f"closed_{name}"][row].tolist() for name in DRIVE_COLUMNS), strict=True)
            for log, scene, values in zip(sample.log_names.tolist(), sample.scenes.tolist(), metrics, strict=True):
                labels = {"split": split, "log": log, "scene": scene, "planner": planner}
                yield labels | dict(zip(DRIVE_COLUMNS, values, strict=True))
