"""One small home: the fidelity study, then the graph, then the hard subset."""

import json
import shutil

import dagster as dg
import pytest

from pseudosim.datasets.town.generate import write_town
from pseudosim.errors import InputError
from pseudosim_assets.inputs.registry import add_source
from pseudosim_assets.resources.history import open_history
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.settings import write_setting
from pseudosim_assets.resources.warehouse import query
from pseudosim_assets.resources.workflow import Workflow
from pseudosim_assets.studies.definitions import fidelity_reports
from tests.workflow.support import column, invoke, invoke_json

BLIND = """
import numpy as np
from pseudosim import Planner

class Blind(Planner):
    sees, cameras = ("ego", "cameras"), ["cam_f0"]

    def __init__(self, label):
        pass

    def plan(self, observations):
        print("planners print")
        return [np.outer(np.arange(1, 9) / 2, [seen.ego.speed, 0, 0]) for seen in observations]
"""
SETTINGS = {
    "reconstruction.preset": "tiny",
    "reconstruction.steps": "40",
    "quality.min_psnr": "10",
    "quality.min_ssim": "0.1",
    "quality.min_seen": "0.2",
    "scenes.every": "50",
    "compute.workers": "1",
}


@pytest.fixture(scope="module")
def home(folder, trained, tmp_path_factory):
    home = Home.create(tmp_path_factory.mktemp("home"))
    write_town(home.root / "town", 12, 7, seconds=12)
    shutil.copytree(folder, home.root / "town" / folder.name)
    shutil.copytree(trained.weights[0].parent, home.root / "models")
    (home.root / "blind.py").write_text(BLIND)
    for key, value in SETTINGS.items():
        write_setting(home, key, value)
    add_source(home, home.root / "town")
    return home


@pytest.fixture(scope="module")
def learned(folder):
    return f"latent-transfuser(variant='narrow', effort=0.06, source='{folder}')"


def study(home, *planners):
    options = [word for planner in planners for word in ("--planner", planner)]
    return invoke_json(home, "study", "fidelity", "--source", "town", *options)


@pytest.fixture(scope="module")
def first(home, learned):
    return study(home, learned, f"{home.root}/blind.py:Blind(label='<i>')")


def test_only_a_planner_that_looks_is_moved_by_rendering(home, first, learned):
    rows = query(home, "from fidelity_reports")
    assert rows == first["rows"] and len(rows) == 16 and first["failed"] == []
    for row in rows:
        looks = row["planner"] == learned
        assert row["scenes"] == 1 and (row["miou"] is not None) == looks
        if row["condition"].startswith("rendered"):
            assert row["shift_m"] > 0 if looks else row["shift_m"] == row["change"] == 0
    assert len(set(column(home, "select psnr from fidelity_reports where psnr is not null"))) == 4


def test_the_report_shows_images_and_keeps_names_as_text(home, first):
    page = (home.root / first["report"]).read_text()
    assert "data:image/jpeg" in page and "&lt;i&gt;" in page and "<i>" not in page


def test_a_study_computes_only_what_it_lacks(home, first, learned):
    assert first["computed"] == {"fidelity_evidence": 1}
    again = study(home, learned)
    assert again["computed"] == {} and again["rows"] == first["rows"][:8]
    (evidence,) = (home.store / "fidelity_evidence").iterdir()
    evidence.write_bytes(evidence.read_bytes()[:-50])
    assert study(home, learned) == again | {"computed": {"fidelity_evidence": 1}}


def test_the_asset_repeats_the_last_study(home, first, learned):
    rows = study(home, learned)["rows"]
    (page := home.root / first["report"]).unlink()
    with open_history(home) as instance:
        resources = {"workflow": Workflow(home=str(home.root))}
        assert dg.materialize([fidelity_reports], instance=instance, partition_key="town", resources=resources).success
    assert page.is_file() and query(home, "from fidelity_reports") == rows


def test_a_planner_that_kills_its_process_is_a_failure_and_the_study_finishes(home, first, learned):
    (home.root / "fatal.py").write_text(BLIND.replace('print("planners print")', "__import__('os')._exit(3)"))
    with pytest.raises(InputError, match=r"Blind.* failed in scene .* exited with code 3"):
        study(home, learned, f"{home.root}/fatal.py:Blind(label='')")
    rows = query(home, "from fidelity_reports")
    assert rows[:8] == first["rows"][:8]
    assert len(rows) == 16 and all(row["failures"] and row["score"] == 0 for row in rows[8:])


def test_a_planner_without_cameras_cannot_join(home):
    with pytest.raises(InputError, match="must use cameras"):
        study(home, "idm")


def test_hard_scenes_are_those_where_only_the_human_does_well(home, first):
    with pytest.raises(InputError, match="run --planner human --planner constant-velocity"):
        invoke(home, "hard")
    invoke(home, "run", "--planner", "human", "--planner", "constant-velocity")
    scores = {(row["scene"], row["planner"]): row for row in query(home, "from final_scores")}
    scenes = sorted({scene for scene, _ in scores})
    hard = [s for s in scenes if scores[s, "human"]["stage1"] >= 0.8 > scores[s, "constant-velocity"]["stage1"]]
    found = invoke_json(home, "hard")
    assert 0 < len(hard) < len(scenes) and found["scenes"] == invoke(home, "hard", "--ids").split() == hard
    mean = sum(scores[scene, "constant-velocity"]["score"] for scene in hard) / len(hard)
    assert (found["leaderboard"][0]["scenes"], found["leaderboard"][0]["score"]) == (len(hard), pytest.approx(mean))
    assert f"{mean:.3f}" in invoke(home, "hard")
    assert invoke_json(home, "hard", "--simple", "human") == {"scenes": [], "leaderboard": []}


def test_the_graph_scores_the_planner_as_the_study_does(home, first, learned):
    write_setting(home, "scenes.every", "1")
    (scene,) = column(home, "select scene from fidelity_scenes")
    splats = sorted((home.store / "splats").iterdir())
    assert json.loads(invoke(home, "run", "--planner", learned, "--scene", scene, "--json"))["failed"] == []
    (final,) = query(home, "select stage1, stage2 from final_scores where planner = ?", [learned])
    scores = {row["condition"]: row["score"] for row in first["rows"][:4]}
    assert final == pytest.approx({"stage1": scores["recorded-1"], "stage2": scores["rendered-2"]}, abs=1e-4)
    assert sorted((home.store / "splats").iterdir()) == splats


def test_a_damaged_recorded_image_filters_its_scene_by_name(home, first, learned, scenes):
    image = home.root / "town" / scenes[1].log / "cameras" / "cam_f0" / scenes[1].views.images["cam_f0"][3].name
    image.write_bytes(b"damaged")
    with pytest.raises(InputError, match="Every scene was filtered"):
        study(home, learned)
    assert column(home, "select reason from fidelity_scenes") == [f"faulty data: The image {image} is damaged."]
