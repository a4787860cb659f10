"""Collects the fidelity study's evidence: a file per scene, with a part per planner."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import chdir, redirect_stdout, suppress
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pyarrow as pa

from pseudosim.datasets.town.truth import Truth
from pseudosim.errors import InputError
from pseudosim.evaluation import Case, stage_two
from pseudosim.planners.base import Planner
from pseudosim.planners.loading import load_planner
from pseudosim.reconstruction.bundles import rejection, shares_seen
from pseudosim.reconstruction.lpips import load_lpips
from pseudosim.reconstruction.model import Reconstruction
from pseudosim.reconstruction.settings import Recipe
from pseudosim.reconstruction.studio import Studio
from pseudosim.scene.scene import NOW
from pseudosim.starts.bank import build_bank
from pseudosim.studies.fidelity import evidence, images
from pseudosim.studies.fidelity.conditions import FULL, REAL_TWIN, RECORDED_1, RENDERED_1, RENDERED_2, TRUE_2, Sitting
from pseudosim.studies.fidelity.findings import QUALITIES, Subject
from pseudosim_assets.inputs import library
from pseudosim_assets.inputs.catalog import LogEntry, SceneEntry
from pseudosim_assets.resources import store
from pseudosim_assets.resources.files import digest, slug
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.store import WHOLE, DamagedError, Inputs, Record, Stored
from pseudosim_assets.stages.reconstructions import Reconstructions
from pseudosim_assets.stages.state import SceneState, Setup
from pseudosim_assets.stages.workbench import Workbench

EVIDENCE = "fidelity_evidence"
_LOGIC = "1"  # raise it whenever scores, banks, rendering or the town's looks change


@dataclass(frozen=True)
class Task:
    """One log, since its scenes share reconstructions. `setup` has the study's planners and its one library."""

    setup: Setup
    log: LogEntry
    recipes: Mapping[str, Recipe]  # by pipeline

    def path(self, scene: SceneEntry) -> Path:
        name = slug(f"{self.log.source} {self.log.handle.name} {scene.token}")
        return self.setup.home.result(EVIDENCE, name)

    @property
    def wanted(self) -> dict[str, Inputs]:
        """The part `WHOLE` holds what was found before any planner was asked."""
        settings, log = self.setup.settings, self.log
        scene = {
            "logic": digest(_LOGIC, Reconstructions.logic, bool(find_spec("lpips"))),
            "log": digest(log.digest, log.sensors, self.setup.libraries),
            "reconstruction": digest([recipe.settings() for recipe in self.recipes.values()]),
            "settings": digest(settings.starts, settings.quality, settings.scoring.variance),
        }
        return {WHOLE: scene, **{planner.name: scene | {"planner": planner.key} for planner in self.setup.planners}}

    def sound(self, scene: SceneEntry, memo: Memo) -> Record:
        """The stored parts that are not stale, also of planners that sit this study out. Failures are tried again."""
        with suppress(DamagedError):
            stored, wanted = store.read_record(self.path(scene), memo) or {}, self.wanted
            return {
                name: part
                for name, part in stored.items()
                if wanted.get(name, wanted[WHOLE]).items() <= part.inputs.items() and not part.facts.get("failures")
            }
        return {}

    def unfinished(self, memo: Memo) -> list[SceneEntry]:
        return [scene for scene in self.log.scenes if self.wanted.keys() - self.sound(scene, memo).keys()]

    def subject(self, scene: SceneEntry) -> Subject:
        stored, names = Stored(self.path(scene)), [planner.name for planner in self.setup.planners]
        record, tables = stored.record, stored.tables()
        reason = next(filter(None, (record[name].facts.get("reason") for name in (WHOLE, *names))), None)
        rows = {name: tables[name].to_pylist() for name in names}
        return replace(Subject(self.log.handle.name, scene.token, **record[WHOLE].facts), reason=reason, evidence=rows)


def gather_log(task: Task) -> int:
    """Gives the number of scenes that it had to work on."""
    scenes, planners = task.unfinished(Memo()), {}
    with redirect_stdout(sys.stderr):  # planners print
        for info in task.setup.planners:
            with chdir(info.located.directory):
                planners[info.name] = load_planner(info.located.spec)
        for scene in scenes:
            with tempfile.TemporaryDirectory() as scratch:
                _gather_scene(task, scene, planners, Path(scratch))
    return len(scenes)


def _gather_scene(task: Task, scene: SceneEntry, planners: Mapping[str, Planner], scratch: Path) -> None:
    record, wanted, nothing = task.sound(scene, Memo()), task.wanted, evidence.SCHEMA.empty_table()
    tables = (
        {name: table for name, table in Stored(task.path(scene)).tables().items() if name in record} if record else {}
    )
    missing = [info for info in task.setup.planners if info.name not in record]
    work = Workbench(SceneState(task.setup, task.log, scene))
    found, studios, starts = _prepared(task, work)
    sittings = (
        {} if found["reason"] else _sittings(work, studios, starts, [planners[info.name] for info in missing], scratch)
    )
    found["likeness"] = _likenesses(sittings, studios[FULL]) if sittings else {}
    tables[WHOLE], record[WHOLE] = nothing, store.make_part(wanted[WHOLE], nothing, found, {})
    for info in missing:
        table, facts = nothing, {}
        try:
            if sittings:
                with chdir(info.located.directory):
                    rows = evidence.gather(planners[info.name], sittings, work.settings.scoring.variance)
                table = pa.Table.from_pylist(rows, evidence.SCHEMA)
        except evidence.FaultyImage as fault:
            facts = {"reason": f"faulty data: {fault}"}
        tables[info.name] = table
        failures = len(table) - table["error"].null_count
        record[info.name] = store.make_part(wanted[info.name], table, {"failures": failures, **facts}, {})
    store.write(task.path(scene), record, tables, {})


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
    work: Workbench, studios: Mapping[str, Studio], starts: list[Case], planners: Sequence[Planner], scratch: Path
) -> dict[Sitting, list[Case]]:
    rig = studios[FULL].recording.rig
    needed = images.needed_by(planners, rig) | {(images.front_camera(rig), NOW)}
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
    lens = studio.lenses[studio.reconstruction.cameras.index(images.front_camera(studio.recording.rig))]
    lpips, found = load_lpips(studio.rasteriser.device), defaultdict[str, dict[str, Any]](dict)
    for (condition, pipeline), cases in sittings.items():
        real = pipeline and sittings.get(Sitting(REAL_TWIN[condition]))
        if pipeline and real and (quality := images.likeness(cases, real, lens, lpips)):
            found[pipeline][condition] = asdict(quality)
    return found
