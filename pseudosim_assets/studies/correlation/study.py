"""The asset `correlation_reports`: gathers the evidence that is missing, then analyses all of it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pseudosim.errors import InputError
from pseudosim.studies.population import HELD_OUT, SELECTION
from pseudosim_assets.inputs import models
from pseudosim_assets.outcome import Failure, Outcome, Progress
from pseudosim_assets.resources.compute import Workers
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.settings import Settings, read_settings
from pseudosim_assets.resources.store import WHOLE, Inputs, Stored
from pseudosim_assets.results import studies
from pseudosim_assets.results.study_tables import CORRELATION, DRIVE_COLUMNS, DRIVES
from pseudosim_assets.studies.correlation.design import Study, entrants_of, logs_of, models_of, shards_of
from pseudosim_assets.studies.correlation.evidence import EVIDENCE, Task, gather_shard, release
from pseudosim_assets.studies.shared import built_library, train_missing

if TYPE_CHECKING:
    from pseudosim.studies.sample import Sample

_LOGIC = 1  # of the analysis


def correlate(home: Home, study: Study, progress: Progress) -> tuple[studies.Finished, Outcome]:
    """The caller holds the run lock."""
    memo, settings, outcome = home.memo(), read_settings(home), Outcome()
    logs = logs_of(home, study, memo, progress)
    outcome.failed += [Failure("scenes", log.error, log.source, log.handle.name) for log in logs if log.error]
    shards = list(shards_of(study, logs))
    outcome.computed[models.ASSET] = train_missing(models_of(home, study), settings, memo, progress)
    version, entrants = built_library(home, study.library, logs, memo, progress), entrants_of(home, study, memo)
    tasks = [Task(home, study.name, shard, study.library, version, settings.starts, entrants) for shard in shards]
    memo.save()
    outcome.computed[EVIDENCE] = _gather(tasks, settings, memo, progress)
    inputs = studies.inputs_of(settings, ("starts", "scoring"), study.source, logs)
    evidence = digest(_LOGIC, asdict(study), [[part.version for part in task.fresh(memo).values()] for task in tasks])
    finished = studies.find(home, memo, CORRELATION, study.name)
    is_current = finished and (finished.part.inputs, finished.part.facts["evidence"]) == (inputs, evidence)
    if not (finished and is_current and studies.page_path(home, CORRELATION, study.name).is_file()):
        with progress.working("Correlating"):
            finished = _report(study, tasks, settings, inputs, evidence)
        outcome.computed[CORRELATION] = finished.part.facts["scenes"]
    memo.save()
    return finished, outcome


def _gather(tasks: Sequence[Task], settings: Settings, memo: Memo, progress: Progress) -> int:
    missing = [task for task in tasks if not task.is_done(memo)]
    done, total = 0, sum(len(task.shard.picks) for task in missing)
    with Workers(settings.compute, release) as workers:
        progress.show("Driving the planners", done, total)
        for scenes in workers.map(gather_shard, missing):
            progress.show("Driving the planners", done := done + scenes, total)
    for unused in set(tasks[0].path.parent.iterdir()) - {task.path for task in tasks}:
        unused.unlink()
    return done


def _report(study: Study, tasks: Sequence[Task], settings: Settings, inputs: Inputs, evidence: str) -> studies.Finished:
    from pseudosim.reports.correlation import correlation_page
    from pseudosim.studies.correlation import ALL, analyse
    from pseudosim.studies.methods import configured

    filtered = Counter(reason for task in tasks for reason in Stored(task.path).record[WHOLE].facts["filtered"])
    samples = {split: _sample(split, tasks, filtered) for split in (SELECTION, HELD_OUT)}
    scoring, families = settings.scoring, {entrant.name: entrant.family for entrant in tasks[0].entrants}
    findings = analyse(samples, families, [configured(scoring.variance, scoring.aggregation, scoring.weights)])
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
    return studies.save(tasks[0].home, CORRELATION, inputs, facts, named, page)


def _sample(split: str, tasks: Sequence[Task], filtered: Counter[str]) -> "Sample":
    from pseudosim.studies.sample import Sample

    names = [entrant.name for entrant in tasks[0].entrants]
    shards = [Stored(task.path).tables() for task in tasks if task.shard.split == split]
    if not (kept := [tables for tables in shards if len(tables[names[0]])]):
        raise InputError(f"Every {split} scene was filtered: {', '.join(filtered)}. The study needs more scenes.")
    return Sample.of({name: pa.concat_tables(tables[name] for tables in kept) for name in names})


def _drives(samples: Mapping[str, "Sample"]) -> Iterator[dict[str, Any]]:
    for split, sample in samples.items():
        for row, planner in enumerate(sample.planners):
            metrics = zip(*(sample.first[f"closed_{name}"][row].tolist() for name in DRIVE_COLUMNS), strict=True)
            for log, scene, values in zip(sample.log_names.tolist(), sample.scenes.tolist(), metrics, strict=True):
                labels = {"split": split, "log": log, "scene": scene, "planner": planner}
                yield labels | dict(zip(DRIVE_COLUMNS, values, strict=True))
