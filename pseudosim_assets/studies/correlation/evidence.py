"""Collects the correlation study's evidence, for several scenes at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa

from pseudosim_assets.inputs import library
from pseudosim_assets.inputs.catalog import LogEntry
from pseudosim_assets.inputs.roster import PlannerInfo
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.planners import Lease
from pseudosim_assets.resources.store import WHOLE
from pseudosim_assets.stages.state import Setup
from pseudosim_assets.studies.evidence_file import EvidenceFile

EVIDENCE = "study_evidence"
_LOGIC = "2"  # raise it whenever scores, banks or the closed loop change
_SCENES_PER_TASK = 16  # enough for batches, and few enough that an interruption loses a minute


@dataclass(frozen=True)
class Task:
    """`setup` has the study's planners and its one library."""

    setup: Setup
    lease: Lease
    picks: Sequence[LogEntry]  # with one scene each
    missing: tuple[PlannerInfo, ...]


def file_of(setup: Setup, pick: LogEntry) -> EvidenceFile:
    """Its part `WHOLE` has the reason, if the scene is filtered."""
    path = setup.home.result(EVIDENCE, f"{pick.source} {pick.handle.name} {pick.scenes[0].token}")
    inputs = {"logic": _LOGIC, "log": digest(pick.digest, setup.libraries), "grid": digest(setup.settings.starts)}
    return EvidenceFile(path, inputs, setup.planners)


def tasks_for(setup: Setup, lease: Lease, picks: Sequence[LogEntry]) -> Iterator[Task]:
    lacking = defaultdict(list)
    for pick in picks:
        lacking[file_of(setup, pick).missing()].append(pick)
    for missing, own in lacking.items():
        for first in range(0, len(own) if missing else 0, _SCENES_PER_TASK):
            yield Task(setup, lease, own[first : first + _SCENES_PER_TASK], missing)


def gather_scenes(task: Task) -> int:
    """Gives their number."""
    from pseudosim.starts.bank import build_bank
    from pseudosim.studies.evidence import Subject, gather

    ((source, version),) = task.setup.libraries.items()
    motions, read = library.load(task.setup.home, source, version), lru_cache(lambda handle: handle.read())
    names, nothing = [planner.name for planner in task.missing], pa.table({"log": pa.array([], pa.string())})
    subjects, files = [], []
    for pick in task.picks:
        log, token, file = read(pick.handle), pick.scenes[0].token, file_of(task.setup, pick)
        bank = build_bank(log, token, motions, task.setup.settings.starts)
        if bank.reason:
            file.add({WHOLE: (nothing, {"reason": bank.reason})} | {name: (nothing, {}) for name in names})
        else:
            subjects.append(Subject(log, log.scene(token), bank))
            files.append(file)
    planners = [task.lease.runner()[planner.located] for planner in task.missing]
    for file, evidence in zip(files, gather(subjects, planners), strict=True):
        parts = {
            name: (table, {"failures": len(errors), "error": errors[0][:500]} if errors else {})
            for name, (table, errors) in zip(names, evidence, strict=True)
        }
        file.add({WHOLE: (nothing, {})} | parts)
    return len(task.picks)
