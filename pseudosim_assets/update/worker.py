"""What a worker does: takes some scenes of one log through their stages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pyarrow as pa

from pseudosim.errors import InputError
from pseudosim_assets.inputs.catalog import LogEntry
from pseudosim_assets.outcome import Failure, Progress, Request
from pseudosim_assets.resources import store
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.planners import Lease
from pseudosim_assets.resources.store import WHOLE, Stored
from pseudosim_assets.stages import with_needs
from pseudosim_assets.stages.base import Stage
from pseudosim_assets.stages.state import SceneState, Setup, logic_of

if TYPE_CHECKING:
    from pseudosim_assets.stages.workbench import Workbench


@dataclass(frozen=True)
class Task:
    planners: Lease
    setup: Setup
    request: Request
    log: LogEntry  # with only the scenes to do
    gpu: bool


@dataclass
class Report:
    scene: str
    computed: list[str] = field(default_factory=list)
    waits: bool = False  # its next stage needs the other kind of worker
    failure: Failure | None = None


def is_wanted(asset: str, request: Request) -> bool:
    return not request.until or asset in with_needs(request.until)


def next_step(state: SceneState, request: Request, done: Sequence[str] = ()) -> tuple[Stage, list[str]] | None:
    """The first stage with work to do, and its parts."""
    for name, stage in state.stages.items():
        if not is_wanted(name, request):
            continue
        verdict = state.verdict(name)
        parts = [*verdict.stale, *(() if request.unattended else state.failed_parts(name))]
        if name not in done and (parts or verdict.stored is None):
            held_back = stage.gpu and parts and request.unattended and not state.settings.cameras.automatic
            return None if held_back else (stage, parts)
    return None


def perform(task: Task, progress: Progress | None = None) -> list[Report]:
    from pseudosim_assets.stages.workbench import Workbench

    states = (SceneState(task.setup, task.log, entry) for entry in task.log.scenes)
    return [_advance(Workbench(state, task.planners.runner(), progress), task) for state in states]


def _advance(work: "Workbench", task: Task) -> Report:
    report = Report(work.id)
    while step := next_step(work.state, task.request, report.computed):
        stage, parts = step
        if parts and stage.gpu != task.gpu:
            report.waits = True
            break
        try:
            _compute(work, stage, parts)
        except OSError:  # a full disk is no fault of this scene, and ends the run
            raise
        except Exception as error:
            message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            report.failure = Failure(stage.name, message, task.log.source, task.log.handle.name, work.id)
            break
        report.computed.append(stage.name)
    return report


def _compute(work: "Workbench", stage: Stage, parts: Sequence[str]) -> None:
    """Computes these parts, and writes them with the others that the file had."""
    verdict, path, logic = work.state.verdict(stage.name), work.home.result(stage.name, work.id), logic_of(stage)
    results = stage.compute(work, parts) if parts else {}
    earlier = (verdict.stored or {}).items()
    record = {name: part for name, part in earlier if name not in results and part.inputs[logic] == str(stage.logic)}
    tables = {name: work.table(stage.name, name) for name in record}
    page = Stored(path).page if WHOLE in record else {}
    for name, result in results.items():
        rows = result.table
        tables[name] = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows, stage.schema)
        folders = {work.home.portable(folder): Memo().content(folder) for folder in result.folders}
        record[name] = store.make_part(verdict.wanted[name], tables[name], result.facts, folders)
        page |= result.page
    store.write(path, record, tables or {WHOLE: stage.schema.empty_table()}, page)
    work.tables[stage.name] = tables
    work.state.replace_record(stage.name, record)
