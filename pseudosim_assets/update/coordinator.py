"""Brings a home up to date: models and libraries, the scenes, the warehouse. The caller holds the run lock."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Protocol

from pseudosim_assets.inputs import library, models
from pseudosim_assets.inputs.catalog import LogEntry
from pseudosim_assets.inputs.roster import roster
from pseudosim_assets.outcome import Failure, Outcome
from pseudosim_assets.resources.compute import Workers
from pseudosim_assets.resources.planners import Lease
from pseudosim_assets.resources.store import PENDING
from pseudosim_assets.results.tables import is_published, publish
from pseudosim_assets.stages.state import SceneState
from pseudosim_assets.survey import LEADERBOARD, Survey
from pseudosim_assets.update import worker
from pseudosim_assets.update.preflight import check_sensors
from pseudosim_assets.update.worker import Task, is_wanted, next_step

_MOST_SCENES_PER_TASK = 16
_LIGHT_SCENES = 2000  # fewer are weighed sooner than workers start
_WEIGHING = "final_scores"
_ABANDONED_S = 600


class Listener(Protocol):
    """Is told of results as they appear. Dagster's logs them as events."""

    def library(self, source: str) -> None: ...

    def models(self) -> None: ...

    def scene(self, state: SceneState) -> None: ...


def has_work(survey: Survey) -> bool:
    request = survey.request
    if request.rebuild or any(next_step(state, request) for state in survey.states(request.scenes or None)):
        return True
    return any(model.cause(survey.memo) for model in survey.models) or not is_published(survey)


def update(survey: Survey, listener: Listener) -> Outcome:
    outcome, lease = Outcome(failed=list(survey.failures)), Lease(survey.setup.settings.planners.timeout_s)
    survey.remember_request()
    compute = survey.setup.settings.compute
    compute = replace(compute, scheduler=survey.request.scheduler or compute.scheduler)
    with Workers(compute, lease.release) as workers:
        if is_wanted(models.ASSET, survey.request):
            _train_models(survey, outcome)
        listener.models()
        if is_wanted("planner_outputs", survey.request):
            check_sensors(survey)
        if is_wanted(library.ASSET, survey.request):
            _build_libraries(survey, workers, outcome)
        for source in survey.setup.libraries:
            listener.library(source)
        _discard_damage(survey)
        asked = survey.states(survey.request.scenes or None)
        waiting = {state.id for state in asked if next_step(state, survey.request)}
        if len(waiting) < _LIGHT_SCENES and all(map(_only_weighs, survey.states(waiting))):
            workers.stay_here()
        for gpu in cycle((False, True)):
            if not waiting:
                break
            waiting = _pass(survey, workers, waiting, gpu, lease, listener, outcome)
    for state in survey.states():
        listener.scene(state)  # also those that an interrupted run finished but did not announce
        outcome.failed += _planner_failures(state)
    if published := publish(survey):
        outcome.computed[LEADERBOARD] = published
    survey.memo.save(drop_unused=True)
    return outcome


def _only_weighs(state: SceneState) -> bool:
    return all(state.verdict(name).fresh and not state.failed_parts(name) for name in state.stages if name != _WEIGHING)


def _discard_damage(survey: Survey) -> None:
    """Clears what a worker, which hashes no folder, could mistake for sound."""
    root = survey.home.root
    for draft in (*root.glob(".*.part*"), *root.glob("store/*/.*.part")):
        if time.time() - draft.lstat().st_mtime > _ABANDONED_S:
            draft.unlink()
    results = []
    damaged: set[str] = set()
    sound: set[str] = set()
    for state in survey.states():
        for asset in state.stages:
            verdict = state.verdict(asset)
            sound.update(folder for part in verdict.fresh_parts.values() for folder in part.folders)
            if verdict.damaged and verdict.stored:
                results.append(survey.home.result(asset, state.id))
                damaged.update(folder for part in verdict.stored.values() for folder in state.damaged_folders(part))
    for folder in damaged - sound:  # a shared one may have been made again for another scene
        if (root / folder).resolve().is_relative_to(root.resolve()):
            shutil.rmtree(root / folder, ignore_errors=True)
    for result in results:
        result.unlink()
        survey.forget()


def _train_models(survey: Survey, outcome: Outcome) -> None:
    if models.train_missing(survey.models, survey.setup.settings.compute.workers, survey.memo, survey.progress):
        survey.setup = replace(survey.setup, planners=roster(survey.home, survey.memo)[0])
        survey.forget()
        outcome.computed[models.ASSET] = survey.scene_count


def _build_libraries(survey: Survey, workers: Workers, outcome: Outcome) -> None:
    versions, asked = survey.setup.libraries, set(survey.request.scenes)
    needed = {log.source for log in survey.logs if not asked or any(scene.id in asked for scene in log.scenes)}
    unbuilt = {source for source in needed if versions.get(source, "").startswith(PENDING)}
    sources = [source for source in versions if source in unbuilt or source in survey.request.rebuild]
    harvests = [library.harvest_of(survey.home, source, survey.logs) for source in sources]
    if harvests:
        with survey.progress.working("Harvesting motions"):
            for source in workers.map(library.build, harvests):
                versions[source] = library.version(survey.home, source, survey.memo)
                survey.forget()
                outcome.computed[library.ASSET] += survey.scenes_in(source)


def _pass(
    survey: Survey, workers: Workers, scenes: set[str], gpu: bool, lease: Lease, listener: Listener, outcome: Outcome
) -> set[str]:
    """Takes the scenes as far as one kind of worker can, and gives those that then wait for the other kind."""
    size = len(scenes) if gpu else max(1, min(_MOST_SCENES_PER_TASK, len(scenes) // (4 * workers.count)))
    entries = {entry.id: (log, entry) for log in survey.logs for entry in log.scenes if entry.id in scenes}
    request = replace(survey.request, scenes=())
    tasks = [Task(lease, survey.setup, request, log, gpu) for log in _chunks(survey.logs, scenes, size)]
    label, done, waiting = "Reconstructing and rendering" if gpu else "Scenes", 0, set()
    survey.progress.show(label, 0, len(scenes))
    for reports in workers.map(partial(worker.perform, progress=survey.progress), tasks, gpu):
        for report in reports:
            outcome.computed.update(report.computed)
            if report.failure:
                outcome.failed.append(report.failure)
            if report.waits:
                waiting.add(report.scene)
            survey.forget([report.scene])
            listener.scene(survey.state_of(*entries[report.scene]))
        done += len(reports)
        survey.progress.show(label, done, len(scenes))
    return waiting


def _chunks(logs: list[LogEntry], scenes: set[str], size: int) -> Iterator[LogEntry]:
    for log in logs:
        entries = tuple(entry for entry in log.scenes if entry.id in scenes)
        for first in range(0, len(entries), size):
            yield replace(log, scenes=entries[first : first + size])


def _planner_failures(state: SceneState) -> Iterator[Failure]:
    for asset in state.stages:
        errors = {name.split("/", 1)[1]: part.facts["error"] for name, part in state.failed_parts(asset).items()}
        for planner, error in errors.items():
            yield Failure(asset, error, state.log.source, state.log.handle.name, state.id, planner)
