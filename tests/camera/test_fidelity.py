"""The study's parts."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pseudosim.datasets.town.truth import Truth
from pseudosim.reconstruction.quality import psnr
from pseudosim.scene.poses import to_world
from pseudosim.scene.scene import NOW
from pseudosim.studies.fidelity.conditions import CONDITIONS, PIPELINES, Sitting
from pseudosim.studies.fidelity.findings import Subject, summarise
from pseudosim.studies.fidelity.images import ray_casting

LIKENESS = {"full": {"rendered-2": {"psnr": 30}}, "no-poses": {"rendered-2": {"psnr": 20}}}


def test_a_true_image_at_the_logged_pose_is_the_recorded_one(folder, log, scenes):
    photograph, scene = ray_casting(Truth.open(folder), log), scenes[3]
    recorded = np.asarray(Image.open(scene.views.images["cam_f0"][NOW]))

    def likeness(other):
        return psnr(photograph(other, NOW, "cam_f0"), recorded, np.ones(recorded.shape[:2], bool))

    ego, poses = scene.ego.copy(), scene.tracks.pose.copy()
    ego[NOW, :3] = to_world(np.array([0, 0.5, 0]), scene.pose)
    poses[..., 0] += 3
    assert likeness(scene) > 30
    assert likeness(replace(scene, ego=ego)) < 25
    assert likeness(replace(scene, tracks=replace(scene.tracks, pose=poses))) < likeness(scene) - 1


def subject(log, level, conditions=CONDITIONS):
    """Rendering costs 0.01 in Stage 1 and 0.04 in Stage 2, thrice that without poses. The second start scores 0."""
    costs = {"recorded-1": 0, "rendered-1": 0.01, "true-2": 0, "rendered-2": 0.04}
    rows = []
    for sitting in {Sitting.of(condition, pipeline) for condition in conditions for pipeline in PIPELINES}:
        score = level - costs[sitting.condition] * (3 if sitting.pipeline == "no-poses" else 1)
        both = [6, 2, 0] if sitting.pipeline else [8, 4, 0]
        row = sitting._asdict() | {"error": None, "shift_m": None, "overlap": [both, [10, 10, 0]]}
        if sitting.condition.endswith("1"):
            rows.append(row | {"score": score, "weight": 1})
        else:
            rows += [row | {"score": score, "weight": 0.75}, row | {"score": 0, "weight": 0.25}]
    return Subject(log, "scene", evidence={"mine": rows}, likeness=LIKENESS)


def test_differences_are_paired_and_filtered_scenes_count_nowhere():
    subjects = [subject("a", 0.9), subject("a", 0.7), subject("b", 0.2), Subject("c", "scene", "blocked lens")]
    rows = {(row["pipeline"], row["condition"]): row for row in summarise(subjects)}
    assert len(rows) == 8 and {(row["scenes"], row["logs"]) for row in rows.values()} == {(3, 2)}

    def values(pipeline, condition, names):
        return pytest.approx([rows[pipeline, condition][name] for name in names.split()])

    assert values("full", "recorded-1", "score low high miou") == [0.6, 0.2, 0.8, 0.6]
    assert values("full", "rendered-1", "change change_low change_high miou_kept") == [-0.01, -0.01, -0.01, 2 / 3]
    assert values("full", "true-2", "score even_score change") == [0.45, 0.3, -0.15]
    assert values("no-poses", "rendered-2", "change even_change psnr") == [-0.09, -0.06, 20]


def test_without_true_images_the_drop_is_not_split():
    rows = summarise([subject("a", 0.9), subject("b", 0.5, ("recorded-1", "rendered-1", "rendered-2"))])
    assert {row["condition"]: row.get("reference") for row in rows} == {
        "recorded-1": None,
        "rendered-1": "recorded-1",
        "rendered-2": None,
    }
