"""Collects the fidelity study's evidence, a log at a time."""

import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pyarrow as pa

from pseudosim.datasets.town.truth import Truth
from pseudosim.errors import InputError
from pseudosim.evaluation import Case, stage_two
from pseudosim.examinee import Examinee, NoAnswer
from pseudosim.reconstruction.bundles import rejection, shares_seen
from pseudosim.reconstruction.lpips import load_lpips
from pseudosim.reconstruction.model import Reconstruction
from pseudosim.reconstruction.settings import Recipe
from pseudosim.reconstruction.studio import Studio
from pseudosim.scene.images import front_camera
from pseudosim.scene.scene import NOW
from pseudosim.starts.bank import build_bank
from pseudosim.studies.fidelity import evidence, images
from pseudosim.studies.fidelity.conditions import FULL, REAL_TWIN, RECORDED_1, RENDERED_1, RENDERED_2, TRUE_2, Sitting
from pseudosim.studies.fidelity.findings import QUALITIES, Subject
from pseudosim_assets.inputs import library
from pseudosim_assets.inputs.catalog import LogEntry, SceneEntry
from pseudosim_assets.resources.files import digest, slug
from pseudosim_assets.resources.planners import Lease
from pseudosim_assets.resources.store import WHOLE, Stored
from pseudosim_assets.stages.reconstructions import Reconstructions
from pseudosim_assets.stages.state import SceneState, Setup
from pseudosim_assets.stages.workbench import Workbench
from pseudosim_assets.studies.evidence_file import EvidenceFile

EVIDENCE = "fidelity_evidence"
_LOGIC = "1"  # raise it whenever scores, banks, rendering or the town's looks change


@dataclass(frozen=True)
class Task:
    """One log, since its scenes share reconstructions. `setup` has the study's planners and its one library."""

    setup: Setup
    lease: Lease
    log: LogEntry
    recipes: Mapping[str, Recipe]  # by pipeline

    def file(self, scene: SceneEntry) -> EvidenceFile:
        """Its part `WHOLE` holds what was found before any planner was asked."""
        settings, log = self.setup.settings, self.log
        inputs = {
            "logic": digest(_LOGIC, Reconstructions.logic, bool(find_spec("lpips"))),
            "log": digest(log.digest, log.sensors, self.setup.libraries),
            "reconstruction": digest([recipe.settings() for recipe in self.recipes.values()]),
            "settings": digest(settings.starts, settings.quality, settings.scoring.variance),
        }
        path = self.setup.home.result(EVIDENCE, slug(f"{log.source} {log.handle.name} {scene.token}"))
        return EvidenceFile(path, inputs, self.setup.planners)

    def unfinished(self) -> list[SceneEntry]:
        return [scene for scene in self.log.scenes if self.file(scene).missing()]

    def subject(self, scene: SceneEntry) -> Subject:
        stored, names = Stored(self.file(scene).path), [planner.name for planner in self.setup.planners]
        record, tables = stored.record, stored.tables()
        reason = next(filter(None, (record[name].facts.get("reason") for name in (WHOLE, *names))), None)
        rows = {name: tables[name].to_pylist() for name in names}
        return replace(Subject(self.log.handle.name, scene.token, **record[WHOLE].facts), reason=reason, evidence=rows)


def gather_log(task: Task) -> int:
    """Gives the number of scenes that it had to work on."""
    for scene in (scenes := task.unfinished()):
        with tempfile.TemporaryDirectory() as scratch:
            _gather_scene(task, scene, Path(scratch))
    return len(scenes)


def _gather_scene(task: Task, scene: SceneEntry, scratch: Path) -> None:
    file, nothing = task.file(scene), evidence.SCHEMA.empty_table()
    work = Workbench(SceneState(task.setup, task.log, scene))
    planners = {info.name: task.lease.runner()[info.located] for info in file.missing()}
    found, studios, starts = _prepared(task, work)
    sittings = {} if found["reason"] else _sittings(work, studios, starts, planners, scratch)
    parts = {WHOLE: (nothing, found | {"likeness": _likenesses(sittings, studios[FULL]) if sittings else {}})}
    for name, planner in planners.items():
        try:
            rows = evidence.gather(planner, sittings, work.settings.scoring.variance) if sittings else []
            failures = sum(row["error"] is not None for row in rows)
            parts[name] = pa.Table.from_pylist(rows, evidence.SCHEMA), {"failures": failures}
        except evidence.FaultyImage as fault:
            parts[name] = nothing, {"failures": 0, "reason": f"faulty data: {fault}"}
    file.add(parts)


def _prepared(task: Task, work: Workbench) -> tuple[dict[str, Any], dict[str, Studio], list[Case]]:
    """The facts of a `Subject`, the studios and the starts. Each filter comes before the cost that it saves."""
    ((source, version),) = task.setup.libraries.items()
    bank = build_bank(work.log, work.token, library.load(work.home, source, version), work.settings.starts)
    found: dict[str, Any] = {"reason": bank.reason, "quality": {}}
    studios, starts = {}, []
    for pipeline, recipe in task.recipes.items():
        if found["reason"]:
            break
        setup = replace(task.setup, settings=replace(work.settings, reconstruction=recipe))
        bench = Workbench(SceneState(setup, task.log, work.state.entry))
        facts = Reconstructions().compute(bench, [WHOLE])[WHOLE].facts  # as `run` makes it, and in the same place
        if "path" not in facts:
            return found | {"reason": facts["reason"]}, {}, []
        found["quality"][pipeline] = {name: facts[name] for name in QUALITIES}
        studios[pipeline] = studio = Studio(Reconstruction.load(work.home.root / facts["path"]), work.log)
        if pipeline == FULL:
            starts = stage_two(work.log, work.token, bank)
            reasons = (
                (case.start, rejection(shares_seen(studio, case.scene), work.settings.quality)) for case in starts
            )
            unseen = {start: reason for start, reason in reasons if start is not None and reason}
            starts = [case for case in starts if case.start not in unseen]
            found |= {"reason": facts["reason"] or bank.rejecting(unseen).reason, "unseen_starts": len(unseen)}
    return found, studios, starts


def _sittings(
    work: Workbench, studios: Mapping[str, Studio], starts: list[Case], planners: Mapping[str, Examinee], scratch: Path
) -> dict[Sitting, list[Case]]:
    rig = studios[FULL].recording.rig
    needed = {(front_camera(rig), NOW)}
    for name, planner in planners.items():
        try:
            needed |= planner.ask(images.needed_by, rig)
        except NoAnswer as lost:
            raise InputError(f"Planner {name} did not say which images it needs. {lost}") from None
    if absent := {camera for camera, _ in needed} - {camera.name for camera in rig.cameras}:
        raise InputError(f"Log {work.log.name} has no camera {min(absent)}, which a planner of the study needs.")
    sittings = {Sitting(RECORDED_1): [work.first]}

    def add(sitting: Sitting, cases: list[Case], photographer: images.Photographer) -> None:
        sittings[sitting] = images.photographed(cases, photographer, rig, needed, scratch / str(len(sittings)))

    for pipeline, studio in studios.items():
        add(Sitting(RENDERED_1, pipeline), [work.first], images.rendering(studio))
        add(Sitting(RENDERED_2, pipeline), starts, images.rendering(studio))
    if Truth.exists(folder := work.state.log.handle.path):
        add(Sitting(TRUE_2), starts, images.ray_casting(Truth.open(folder), work.log))
    return sittings


def _likenesses(sittings: Mapping[Sitting, Sequence[Case]], studio: Studio) -> dict[str, dict[str, Any]]:
    """By pipeline and condition: how well the view ahead was rendered."""
    lens = studio.lenses[studio.reconstruction.cameras.index(front_camera(studio.recording.rig))]
    lpips, found = load_lpips(studio.rasteriser.device), defaultdict[str, dict[str, Any]](dict)
    for (condition, pipeline), cases in sittings.items():
        real = pipeline and sittings.get(Sitting(REAL_TWIN[condition]))
        if pipeline and real and (quality := images.likeness(cases, real, lens, lpips)):
            found[pipeline][condition] = asdict(quality)
    return found
