import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from pseudosim import InputError, Planner, open_dataset
from pseudosim.navsim.benchmark import open_benchmark
from pseudosim.navsim.classes import SAMPLING, TRAJECTORY, Instance, official_pickle
from pseudosim.navsim.evaluate import evaluate
from pseudosim.navsim.submission import plan_of, read_trajectories, write_submission
from pseudosim_assets.cli import app
from tests.navsim.small_split import cruising


def score(*arguments):
    result = CliRunner().invoke(app, ["score", *map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["results"]


def trajectory(poses, interval=0.5):
    sampling = Instance(SAMPLING, {"num_poses": len(poses), "interval_length": interval})
    return Instance(TRAJECTORY, {"poses": poses, "trajectory_sampling": sampling})


def test_the_official_two_stage_csv_is_reproduced(shared, tmp_path, monkeypatch):
    golden = shared / "golden/two_stage"
    monkeypatch.setenv("OPENSCENE_DATA_ROOT", str(shared / "data/openscene"))
    split = golden / "config/train_test_split/av2_two_stage.yaml"
    score(golden / "submission.pkl", "--split", split, "--out", tmp_path / "out.csv")
    ours, official = (
        pd.read_csv(path, dtype={"token": str}) for path in (tmp_path / "out.csv", golden / "official_result.csv")
    )
    pd.testing.assert_frame_equal(ours, official, atol=1e-6, rtol=0)


def test_one_stage_takes_extended_comfort_from_the_adjacent_scene_as_officially(shared, tmp_path):
    plans = pd.read_parquet(shared / "golden/trajectories.parquet").query("name == 'human'")
    write_submission(
        tmp_path / "plans.pkl", {row.token: np.c_[row.x, row.y, row.heading] for row in plans.itertuples()}
    )
    (tmp_path / "some.yaml").write_text(json.dumps({"frame_interval": 1, "tokens": plans.token.tolist()}))
    (table,) = evaluate(tmp_path / "plans.pkl", shared / "data/openscene", tmp_path / "some.yaml").tables
    golden = pd.read_parquet(shared / "golden/scores.parquet").query("name == 'human' and traffic == 'replay'")
    assert 0 < golden.ec.isna().sum() < len(golden) == len(table.rows)
    np.testing.assert_allclose([table.rows[token][-2:] for token in golden.token], golden[["ec", "score"]], atol=1e-4)


def test_protocols_in_one_pass_equal_each_alone_and_the_submission_equals_its_planner(small, tmp_path):
    inputs = "--data", tmp_path / "root", "--split", small[1]
    names = ["navsim-v2", "paper", "navsim-v2-legacy", "navsim-v1"]
    written = "--write-submission", tmp_path / "plans.pkl", "--team", "country=Peru"
    together = score(
        "constant-velocity", *inputs, "--out", tmp_path / "all.csv", "--protocol", ",".join(names), *written
    )
    assert [result["scenes"] for result in together] == [16, 16, 16, 4]
    for name in names:
        score(tmp_path / "plans.pkl", *inputs, "--out", tmp_path / "one.csv", "--protocol", name)
        alone, joint = (
            pd.read_csv(tmp_path / file, index_col="token").iloc[:, 1:] for file in ("one.csv", f"all.{name}.csv")
        )
        pd.testing.assert_frame_equal(alone, joint, check_like=True)


def test_workers_change_nothing(shared):
    golden = shared / "golden/two_stage"
    inputs = golden / "submission.pkl", shared / "data/openscene", golden / "config/train_test_split/av2_two_stage.yaml"
    assert len({evaluate(*inputs, workers=workers).tables[0].to_csv() for workers in (1, 2)}) == 1


def test_one_message_lists_every_fault_and_nothing_is_written(small, tmp_path):
    root, benchmark = tmp_path / "root", open_benchmark(tmp_path / "root", small[1])
    absent, nan, flat, short, *rest = sorted(benchmark.tokens)
    plans = {token: trajectory(cruising()) for token in [*rest, "stranger"]}
    plans |= {
        nan: trajectory(cruising() * np.nan),
        flat: trajectory(cruising()[:, :2]),
        short: trajectory(cruising()[:6]),
    }
    (tmp_path / "plans.pkl").write_bytes(official_pickle({"predictions": [plans]}))
    (root / "navsim_logs/test/on.pkl").unlink()
    lost = benchmark.scenes[-1].starts[0][0]
    lost.path.write_bytes(lost.path.read_bytes()[:300])
    with pytest.raises(InputError) as raised:
        score(tmp_path / "plans.pkl", "--data", root, "--split", small[1], "--out", tmp_path / "out.csv")
    for part in (
        f"no plan for (1):\n  {absent}",
        "not in the split (1):\n  stranger",
        f"{nan}: x of pose 0 is NaN",
        f"{flat}: its poses are (8, 2)",
        f"{short}: its 6 poses at 0.5 s cover 3 s",
        "Missing logs (1):\n  on",
        f"{lost.path} as a pickle",
        f"Missing Stage-2 scenes (1):\n  {lost.token}",
    ):
        assert part in str(raised.value)
    assert not (tmp_path / "out.csv").exists()


class Looking(Planner):
    sees, cameras = ("cameras",), ("cam_f0",)

    def plan(self, observations):
        raise RuntimeError("out of memory")


def test_missing_images_and_maps_are_found_before_planning_and_a_failure_gives_no_result(small, tmp_path):
    with pytest.raises(InputError, match=r"(?s)Nothing was scored.*RuntimeError: out of memory"):
        evaluate(Looking(), tmp_path / "root", small[1])
    image = next((tmp_path / "root/small").rglob("*.jpg"))
    image.unlink()
    with pytest.raises(InputError, match=rf"Missing images \(1\):\n  {image}"):
        evaluate(Looking(), tmp_path / "root", small[1])
    open_dataset(tmp_path / "root").handles["on"].files()[1].unlink()
    with pytest.raises(InputError, match="needs the map us-ma-boston"):
        evaluate(Looking(), tmp_path / "root", small[1])


def test_seeds_and_samplings_of_old_submissions(tmp_path):
    seeds = [{"a": trajectory(cruising(speed)[1::2], 1.0)} for speed in (1, 2)]
    (tmp_path / "plans.pkl").write_bytes(official_pickle({"predictions": seeds}))
    with pytest.raises(InputError, match="holds 2 seeds"):
        read_trajectories(tmp_path / "plans.pkl")
    np.testing.assert_allclose(plan_of(read_trajectories(tmp_path / "plans.pkl", seed=1)["a"])[4::5], cruising(2))
    (tmp_path / "plans.pkl").write_bytes(official_pickle({"predictions": seeds[0]}))
    assert list(read_trajectories(tmp_path / "plans.pkl")) == ["a"]
