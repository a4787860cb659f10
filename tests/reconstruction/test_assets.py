"""From `add` to a camera planner's score."""

import json
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from pseudosim.datasets.town.generate import write_town
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.settings import write_setting
from pseudosim_assets.resources.warehouse import query

PLANNER = """
import numpy as np
from pseudosim.planners.base import Planner

class Looking(Planner):
    sees, camera_frames = ("ego", "cameras"), (0, 3)

    def plan(self, observations):
        for observation in observations:
            early, now = observation.cameras["cam_f0"].images.values()
            assert now.shape == (108, 192, 3) and now.std() > 10 and (early != now).any()
        return [np.outer(np.arange(1, 9) / 2, [observation.ego.speed, 0, 0]) for observation in observations]
"""


def cli(home, *arguments):
    command = [sys.executable, "-m", "pseudosim_assets", *map(str, arguments), "--home", str(home.root)]
    return subprocess.run(command, cwd=home.root.parent, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def home(folder, tmp_path_factory):
    root = tmp_path_factory.mktemp("assets")
    write_town(root / "logs", 20, 7)
    shutil.copytree(folder, root / "logs" / folder.name)
    (root / "looking.py").write_text(PLANNER)
    home = Home.create(root / "home")
    settings = {
        "reconstruction.preset": "tiny",
        "scenes.every": "50",
        "compute.workers": "1",
        "quality.min_seen": "0.3",
    }
    for key, value in settings.items():
        write_setting(home, key, value)
    cli(home, "add", "logs")
    assert json.loads(cli(home, "run", "--planner", "looking.py:Looking", "--json"))["failed"] == []
    return home


def test_a_camera_planner_is_scored_on_rendered_starts(home):
    (kept,) = query(home, "select * from reconstructions where kept")
    bundles = query(home, "select * from camera_bundles")
    starts = query(home, "select start from start_states where accepted and scene = ?", [kept["scene"]])
    assert len(starts) >= 5 and len(bundles) == 4 * len(starts)
    assert {Image.open(home.root / path).size for row in bundles for path in row["history"]} == {(192, 108)}
    assert [row["scene"] for row in query(home, "select scene from final_scores")] == [kept["scene"]]
    assert query(home, "select * from reconstructions where reason like 'no sensors%'")
    cli(home, "report")
    assert "data:image/jpeg" in (home.root / "report.html").read_text()
    cli(home, "ply", kept["scene"], "street.ply")
    assert (home.root.parent / "street.ply").read_bytes().startswith(b"ply\n")


def test_a_stricter_gate_changes_the_bank_without_training_again(home):
    (kept,) = query(home, "select * from reconstructions where kept")
    shares = query(home, "select start, min(seen) as seen from camera_bundles group by start order by seen")
    written = (home.root / kept["path"]).stat().st_mtime_ns
    write_setting(home, "quality.min_seen", str((shares[0]["seen"] + shares[1]["seen"]) / 2))
    computed = json.loads(cli(home, "run", "--json"))["computed"]
    assert "reconstructions" not in computed and computed["final_scores"] == 1
    assert (home.root / kept["path"]).stat().st_mtime_ns == written
    rejected = query(home, "select start from start_states where reason like 'unseen view%'")
    scored = {row["start"] for row in query(home, "select start from stage_scores where stage = 2")}
    assert rejected == [{"start": shares[0]["start"]}] and scored == {row["start"] for row in shares[1:]}
