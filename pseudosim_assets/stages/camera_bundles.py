"""The asset `camera_bundles`."""

import shutil
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pseudosim_assets.resources.files import digest, slug
from pseudosim_assets.stages.base import WHOLE, Inputs, Result, SceneState, Stage
from pseudosim_assets.stages.pages import picture
from pseudosim_assets.stages.reconstructions import studio_of

if TYPE_CHECKING:
    from pseudosim.reconstruction.bundles import Bundle
    from pseudosim_assets.stages.workbench import Workbench


class CameraBundles(Stage):
    """Every camera's images at every start. A start whose view the drive did not see is rejected."""

    name = "camera_bundles"
    logic = 1
    needs = ("reconstructions", "start_states")
    cameras = gpu = True
    schema = pa.schema(
        {
            "start": pa.int32(),
            **dict.fromkeys(("camera", "path"), pa.string()),
            "seen": pa.float64(),
            **dict.fromkeys(("history", "partner_history", "unshown_lights"), pa.list_(pa.string())),
        }
    )

    def wanted(self, scene: SceneState) -> dict[str, Inputs]:
        if scene.reason_before(self.name) or scene.facts("reconstructions").get("reason"):
            return {}
        inputs = {
            "the reconstruction": scene.version("reconstructions"),
            "the starts": scene.version("start_states"),
            "the quality gate": digest(scene.settings.quality.min_seen),
        }
        return {WHOLE: inputs}

    def compute(self, work: "Workbench", parts: Sequence[str]) -> dict[str, Result]:
        from pseudosim.reconstruction.bundles import rejection, render_bundle, shares_seen
        from pseudosim.reconstruction.sheets import starts_sheet, thumbnail

        studio, folder = studio_of(work), work.home.store / "images" / slug(work.id)
        seen = {case.start: shares_seen(studio, case.scene) for case in work.starts}
        reasons = {start: rejection(shares, work.settings.quality) for start, shares in seen.items()}
        rejected = {start: reason for start, reason in reasons.items() if start is not None and reason}
        reason = work.generated_bank.rejecting(rejected).reason
        facts = {"reason": reason, "rejected": {str(start): why for start, why in rejected.items()}}
        shutil.rmtree(folder, ignore_errors=True)
        if reason:
            return {WHOLE: Result([], facts)}
        bundles = {
            case.start: render_bundle(studio, case.scene, case.partner, folder / str(case.start))
            for case in work.progress.track("Rendering starts", work.starts)
            if case.start not in rejected
        }
        rows = [row for start, bundle in bundles.items() for row in _rows(work, start, bundle, seen[start])]
        sheet = starts_sheet({f"start {start}": bundle.views for start, bundle in bundles.items()})
        page = {"the view ahead": picture(thumbnail(sheet), "image/jpeg")}
        return {WHOLE: Result(rows, facts | {"starts": len(bundles)}, page, [folder])}


def _rows(work: "Workbench", start: int | None, bundle: "Bundle", seen: dict[str, float]) -> list[dict[str, Any]]:
    rows = []
    for camera, share in seen.items():
        history, earlier = (
            views and [path and work.home.portable(path) for path in views.images[camera]]
            for views in (bundle.views, bundle.partner_views)
        )
        row = {"start": start, "camera": camera, "path": history and history[-1], "seen": share}
        rows.append(row | {"history": history, "partner_history": earlier, "unshown_lights": bundle.unshown_lights})
    return rows
