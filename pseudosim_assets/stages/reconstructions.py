"""The asset `reconstructions`."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from pseudosim.errors import InputError
from pseudosim.files import write_whole
from pseudosim.reconstruction.faults import Unusable
from pseudosim.scene.images import jpeg
from pseudosim_assets.resources.files import digest
from pseudosim_assets.stages.base import WHOLE, Inputs, Result, SceneState, Stage, settings_digest
from pseudosim_assets.stages.pages import picture

if TYPE_CHECKING:
    from pseudosim.reconstruction.settings import Settings
    from pseudosim.reconstruction.stretches import Stretch
    from pseudosim.reconstruction.studio import Studio
    from pseudosim.scene.log import Log
    from pseudosim_assets.stages.workbench import Workbench

MODEL, SHEET = "model.safetensors", "sheet.jpg"


class Reconstructions(Stage):
    """The street as Gaussians, and how well they reproduce held-out images. Neighbouring scenes share one."""

    name = "reconstructions"
    logic = 3
    needs = ("start_states",)
    cameras = gpu = True
    schema = pa.schema(
        {
            "kept": pa.bool_(),
            "reason": pa.string(),
            **dict.fromkeys(("psnr", "ssim", "lpips", "seconds"), pa.float64()),
            **dict.fromkeys(("path", "picture"), pa.string()),
        }
    )

    def wanted(self, scene: SceneState) -> dict[str, Inputs]:
        if scene.last_bank_was_filtered:
            return {}
        inputs = {
            "the log": scene.log_digest,
            "the sensor files": scene.sensors,
            "the reconstruction settings": settings_digest(scene.settings.reconstruction),
            "the quality gate": digest(asdict(scene.settings.quality) | {"min_seen": None}),
        }
        return {WHOLE: inputs}

    def compute(self, work: "Workbench", parts: Sequence[str]) -> dict[str, Result]:
        from pseudosim.reconstruction.stretches import recording_of, stretch_of

        stretch, settings = stretch_of(work.log, work.token), work.settings.reconstruction.settings()
        key = digest(work.state.log_digest, work.state.sensors, stretch, settings, self.logic)
        folder = work.home.store / "splats" / key
        try:
            recording_of(work.log)
            studio = _made(folder, work.home.root / "cache" / f"{key}.checkpoint", work, stretch, settings)
        except Unusable as fault:
            return {WHOLE: _unusable(work, fault)}

        from pseudosim.reconstruction.sheets import contact_sheet, thumbnail

        quality = studio.reconstruction.quality
        reason = quality.reason(work.settings.quality)
        facts = {"reason": reason, **asdict(quality), "path": work.home.portable(folder / MODEL)}
        row = facts | {"kept": not reason, "seconds": studio.reconstruction.seconds}
        row["picture"] = work.home.portable(folder / SHEET)
        sheet = thumbnail(contact_sheet(studio, int(work.scene.times_us[-1] + work.scene.times_us[0]) // 2))
        return {WHOLE: Result([row], facts, {"contact sheet": picture(sheet, "image/jpeg")}, [folder])}


def studio_of(work: "Workbench") -> "Studio":
    return _opened(work.home.root / work.state.facts(Reconstructions.name)["path"], work.log)


@lru_cache(maxsize=1)
def _opened(model: Path, log: "Log") -> "Studio":
    from pseudosim.reconstruction.model import Reconstruction
    from pseudosim.reconstruction.studio import Studio

    return Studio(Reconstruction.load(model), log)


def _made(folder: Path, checkpoint: Path, work: "Workbench", stretch: "Stretch", settings: "Settings") -> "Studio":
    """The sheet is written last, so it marks a whole folder."""
    from pseudosim.reconstruction.pipeline import reconstruct
    from pseudosim.reconstruction.sheets import contact_sheet

    def show(phase: str, done: int, total: int) -> None:
        if phase == "training":
            work.progress.show("Training the Gaussians", done, total)

    if (folder / SHEET).is_file():
        try:
            return _opened(folder / MODEL, work.log)
        except InputError:
            pass  # damaged, so it is made again
    _opened.cache_clear()
    reconstruct(work.log, stretch, settings, checkpoint, show).save(folder / MODEL)
    studio = _opened(folder / MODEL, work.log)
    write_whole(folder / SHEET, jpeg(contact_sheet(studio, (stretch.first_us + stretch.last_us) // 2)))
    checkpoint.unlink(missing_ok=True)
    return studio


def _unusable(work: "Workbench", fault: Unusable) -> Result:
    row, page = {"kept": False, "reason": fault.reason}, {}
    if fault.picture and fault.picture.is_file():
        from pseudosim.reconstruction.sheets import thumbnail_of

        row["picture"] = work.home.portable(fault.picture)
        page["offending image"] = picture(thumbnail_of(fault.picture), "image/jpeg")
    return Result([row], {"reason": fault.reason}, page)
