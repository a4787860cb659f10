"""The warehouse tables that each study's asset fills."""

import pyarrow as pa

from pseudosim_assets.stages.closed_loop_scores import METRICS

TOWN = "built-in town"  # the study of logs that it makes itself
CORRELATION = "correlation_reports"
FIDELITY, FIDELITY_SCENES = "fidelity_reports", "fidelity_scenes"
DRIVES = "study_drives"
DRIVE_COLUMNS = ("score", *METRICS)


def _schema(text: str, counts: str, numbers: str) -> pa.Schema:
    kinds = (text, pa.string()), (counts, pa.int32()), (numbers, pa.float64())
    return pa.schema([(name, kind) for names, kind in kinds for name in names.split()])


_AGREEMENT = (
    "planners scenes logs",
    "pearson low high spearman spearman_low spearman_high r2 r2_low r2_high "
    "unexplained unexplained_low unexplained_high calls",
)
TABLES = {
    CORRELATION: {
        CORRELATION: _schema("study split method", *_AGREEMENT),
        "correlation_subsets": _schema("study split method subset", *_AGREEMENT),
        "correlation_planners": _schema("study split method planner family", "failures", "score closed_loop"),
        DRIVES: _schema("study split log scene planner", "", " ".join(DRIVE_COLUMNS)),
    },
    FIDELITY: {
        FIDELITY: _schema(
            "study planner pipeline condition reference",
            "scenes logs failures",
            "score low high change change_low change_high even_score even_change even_change_low even_change_high "
            "miou miou_low miou_high miou_kept miou_kept_low miou_kept_high shift_m psnr ssim lpips",
        ),
        FIDELITY_SCENES: _schema("study log scene reason", "unseen_starts", "psnr ssim lpips"),
    },
}
