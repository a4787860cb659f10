import json
import subprocess
import sys

import numpy as np
import pytest
import shapely

import pseudosim
from pseudosim.datasets.town import curves
from pseudosim.datasets.town.generate import write_town
from pseudosim.datasets.town.network import LEFT
from pseudosim.datasets.town.settings import SensorSettings
from pseudosim.datasets.town.streets import MPH, Control
from pseudosim.datasets.town.traffic import simulate
from pseudosim.errors import InputError
from pseudosim.scene.lights import Light
from pseudosim.scene.poses import box_corners, to_local
from pseudosim.scene.scene import NOW, Command
from pseudosim.scene.tracks import Kind
from pseudosim.scene.vehicle import PACIFICA


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    write_town(folder, 60, seed=11)
    dataset = pseudosim.open_dataset(folder)
    return [dataset.log(name) for name in dataset.handles]


@pytest.fixture(scope="module")
def drives():
    return [simulate(np.random.default_rng([12, index]), 40) for index in range(15)]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_same_seed_gives_the_same_bytes_in_another_process(tmp_path):
    options = ["--logs", "1", "--seed", "3", "--seconds", "10", "--sensors", "--width", "32", "--rate", "2", "--json"]
    printed = subprocess.check_output([sys.executable, "-m", "pseudosim_assets", "town", tmp_path / "a", *options])
    write_town(tmp_path / "b", 1, 3, seconds=10, sensors=SensorSettings(32, 2, 2))
    assert json.loads(printed) == {"logs": [str(tmp_path / "a" / "town-3-0000")]}
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_the_command_refuses_the_seeds_that_planners_are_trained_on(tmp_path):
    command = [sys.executable, "-m", "pseudosim_assets", "town", tmp_path, "--seed", "1000003"]
    assert "Choose a lower one" in subprocess.run(command, capture_output=True, text=True).stderr.replace("\n", " ")
    assert not list(tmp_path.iterdir())


def test_a_log_depends_on_its_seed_and_number_only(tmp_path):
    first, second = write_town(tmp_path / "a", 2, 3)
    (alone,), (other,) = write_town(tmp_path / "b", 1, 3), write_town(tmp_path / "b", 1, 4)
    assert contents(first) == contents(alone)
    assert len({(folder / "ego.parquet").read_bytes() for folder in (first, second, other)}) == 3


def test_logs_on_disk_are_kept_and_never_replaced(tmp_path):
    (log,) = write_town(tmp_path, 1, 0)
    written, steps = (log / "ego.parquet").stat().st_mtime_ns, []
    write_town(tmp_path, 2, 0, progress=lambda done, total: steps.append(done / total))
    with pytest.raises(InputError, match="other settings"):
        write_town(tmp_path, 1, 0, seconds=12)
    assert (log / "ego.parquet").stat().st_mtime_ns == written and steps == [0.5, 1]


@pytest.mark.parametrize("arguments", [{"logs": 0}, {"seed": -1}, {"seconds": 5}, {"seconds": float("nan")}])
def test_impossible_towns_are_refused(tmp_path, arguments):
    with pytest.raises(InputError):
        write_town(tmp_path, **{"logs": 1, "seed": 0} | arguments)


@pytest.mark.parametrize("traffic", ["reactive", "replay"])
def test_the_expert_neither_collides_nor_leaves_the_road(logs, traffic):
    terms = [pseudosim.Scorer(log.scene(token), traffic=traffic).human for log in logs for token in log.tokens()[::2]]
    assert len(terms) == 14 * len(logs)
    assert np.mean([human["nc"] == human["dac"] == 1 for human in terms]) >= 0.98


def test_maps_have_nuplans_shape(logs):
    for road in (log.road for log in logs):
        lanes = road.lanes
        assert (lanes.is_connector[lanes.links].sum(axis=1) == 1).all()
        assert np.diff(lanes.successors.offsets).min() > 0
        assert shapely.is_valid([*lanes.polygons, *road.blocks.polygons, *road.areas.polygons]).all()
        ends = [lanes.baselines[before][-1] - lanes.baselines[after][0] for before, after in lanes.links]
        assert np.abs(ends).max() < 1e-6


def test_the_expert_meets_what_makes_driving_hard(logs):
    met = dict.fromkeys(("lane change", "nudge", "red light", "cut-in", "hard-braking leader", "crossing"), 0)
    for log in logs:
        lanes, keyframes = log.road.lanes, log.keyframes.frames
        point, lane = lanes.tree.query(shapely.points(log.ego[keyframes, :2]), "within")
        driven = np.unique(lane[~lanes.is_connector[lane]])
        changes = len(set(lanes.block[driven])) < len(driven)
        met["lane change"] += changes
        aside = [
            shapely.LineString(lanes.baselines[on]).distance(shapely.Point(log.ego[keyframes[at], :2]))
            for at, on in zip(point, lane, strict=True)
            if on in driven
        ]
        met["nudge"] += not changes and max(aside, default=0) > 0.6
        tracks = log.boxes.tracks(keyframes, 0)
        x, y, heading = np.moveaxis(to_local(tracks.pose, log.ego[keyframes, :3]), -1, 0)
        ahead = tracks.valid & (x > 0) & (x < 45) & (np.abs(y) < 1.5)
        speed = np.linalg.norm(tracks.velocity, axis=-1)
        along = (tracks.kind == Kind.VEHICLE) & (np.abs(heading) < 0.3) & (speed > 1)
        met["cut-in"] += (along[:, :-4] & (np.abs(y[:, :-4]) > 2.5) & (x[:, :-4] < 15) & ahead[:, 4:]).any()
        met["hard-braking leader"] += ((ahead & along)[:, :-1] & tracks.valid[:, 1:] & (np.diff(speed) < -1.5)).any()
        met["crossing"] += (ahead & (tracks.kind == Kind.PEDESTRIAN) & (x < 20)).any()
        scene = log.scene(log.tokens()[10])
        red = scene.lights.lanes[scene.lights.state[:, NOW] == Light.RED]
        met["red light"] += np.isin(lanes.block[red], scene.route[:3]).any()
    assert min(met.values()) >= 2, met
    assert {Command.LEFT, Command.STRAIGHT, Command.RIGHT} == {c for log in logs for c in log.keyframes.commands}
    assert set(Kind) == {kind for log in logs for kind in np.unique(log.boxes.kind)}


def test_districts_have_every_kind_of_junction(drives):
    connectors = [lane for drive in drives for lane in drive.network.lanes if lane.junction]
    assert {lane.junction.control for lane in connectors if lane.turn == LEFT} == set(Control)
    assert any(lane.priority % 2 for lane in connectors)  # a lane that ends in a merge


def test_traffic_flows_and_hardly_ever_touches(drives):
    touched = moving = 0
    for drive in drives:
        driven = (drive.kind != Kind.PEDESTRIAN) & drive.velocity.any(axis=(0, 2))
        speed = np.linalg.norm(drive.velocity[:, driven], axis=-1)
        assert speed[-50:].mean() > 2.5 and speed.max() < 1.15 * 35 * MPH
        size, pairs = np.vstack([drive.size, [PACIFICA.length, PACIFICA.width, 0]]), set()
        for step in range(0, len(drive.ego), 5):
            poses = np.vstack([drive.pose[step], curves.ahead(drive.ego[step, :3], PACIFICA.centre)])
            boxes = shapely.polygons(box_corners(poses, size[:, 0], size[:, 1]))
            pairs |= {
                (one, other)
                for one, other in shapely.STRtree(boxes).query(boxes, "intersects").T.tolist()
                if one != other and np.r_[driven, True][one]
            }
        assert all(len(drive.ids) not in pair for pair in pairs)
        touched, moving = touched + len(pairs), moving + driven.sum()
    assert touched < 0.005 * moving


def test_logged_rates_are_those_of_the_poses(drives):
    for drive in drives:
        travelled = np.diff(drive.pose[..., :2], axis=0) / 0.1
        error = np.linalg.norm(travelled - (drive.velocity[1:] + drive.velocity[:-1]) / 2, axis=-1)
        assert np.percentile(error[:, drive.kind != Kind.PEDESTRIAN], 99.9) < 0.15 and np.percentile(error, 98) < 0.15
        steps = to_local(drive.ego[1:, :3], drive.ego[:-1, :3])
        assert np.allclose(steps[:, 0] / 0.1, (drive.ego[1:, 3] + drive.ego[:-1, 3]) / 2, atol=1e-6)
        assert np.allclose(np.diff(drive.ego[:, 3]) / 0.1, drive.ego[1:, 5])
