"""Official banks in a home, and a home's banks as official ones."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pseudosim.navsim.benchmark import open_benchmark
from pseudosim.navsim.submission import read_trajectories


@pytest.fixture
def pseudosim(tmp_path):
    def call(*arguments):
        command = [
            sys.executable,
            "-m",
            "pseudosim_assets",
            *map(str, arguments),
            "--home",
            tmp_path / "home",
            "--json",
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return call


def test_an_official_bank_gives_the_official_score_and_its_submission_back(shared, pseudosim, tmp_path):
    golden = shared / "golden/two_stage"
    pseudosim("add", shared / "data/openscene", "--split", golden / "config/train_test_split/av2_two_stage.yaml")
    options = "--protocol", "navsim-v2", "--write-submission", tmp_path / "again.pkl"
    pseudosim("run", "--planner", golden / "submission.pkl", *options)
    (row,) = pseudosim("sql", "select score, scenes from leaderboard")
    assert row == {"score": pytest.approx(pd.read_csv(golden / "official_result.csv").score.iloc[-1]), "scenes": 8}
    original, again = read_trajectories(golden / "submission.pkl"), read_trajectories(tmp_path / "again.pkl")
    assert again.keys() == original.keys()
    for token, trajectory in original.items():
        np.testing.assert_array_equal(again[token].poses, trajectory.poses)


def test_an_exported_bank_scores_as_it_did_at_home(shared, pseudosim, tmp_path):
    data = shared / "data/openscene"
    pseudosim("add", data / "navsim_logs/test/3bffdcff-c3a7-38b6-a0f2-64196d130958.pkl")
    pseudosim("run", "--planner", "constant-velocity", "--protocol", "navsim-v2")
    split = pseudosim("export", tmp_path / "out")["split"]
    pseudosim("score", "constant-velocity", "--data", tmp_path / "out", "--split", split, "--out", tmp_path / "out.csv")
    exported = pd.read_csv(tmp_path / "out.csv", dtype={"token": str}, index_col="token").score
    at_home = pd.DataFrame(pseudosim("sql", "select scene, score from stage_scores order by stage, start"))
    for scene in open_benchmark(tmp_path / "out", split).scenes[1::2]:
        tokens = [scene.token, *(own.token for own, _ in scene.starts)]
        np.testing.assert_allclose(exported[tokens], at_home.score[at_home.scene == scene.token], atol=1e-4)
