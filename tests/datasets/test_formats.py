import pickle
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pyarrow.parquet as pq
import pytest

from pseudosim import InputError, Scorer, open_dataset
from pseudosim.datasets.nuplan.blobs import CAMERAS
from pseudosim.datasets.pickles import load_pickle
from pseudosim.datasets.rigid import planar_as_nuplan, transforms
from pseudosim.navsim.classes import official_pickle

SHORT = "0a0a2bb7-c4f4-44cd-958a-9ee15cb34aca"
LENS = [[1545.0, 0, 960], [0, 1545, 560], [0, 0, 1]]


@pytest.fixture
def openscene(shared, tmp_path, monkeypatch):
    monkeypatch.delenv("NUPLAN_MAPS_ROOT", raising=False)
    shutil.copytree(shared / "data/openscene", tmp_path / "my data", copy_function=shutil.copyfile)
    for folder in (tmp_path / "my data").glob("**/"):
        folder.chmod(0o755)
    return tmp_path / "my data"


def test_a_folder_without_logs_shows_the_layouts(tmp_path):
    with pytest.raises(InputError, match=r"(?s)holds no logs.*scenario_<id>\.parquet.*<log>\.db.*navsim_logs/"):
        open_dataset(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        open_dataset(tmp_path / "absent")


def test_yaw_is_pyquaternions():
    w, x, y, z = quaternion = np.array([0.9, 0.1, 0.2, 0.3]) / np.linalg.norm([0.9, 0.1, 0.2, 0.3])
    yaw = planar_as_nuplan(transforms(2 * quaternion, np.zeros(3)))[2]
    assert yaw == pytest.approx(np.arctan2(2 * (w * z - x * y), 1 - 2 * (y * y + z * z)), abs=1e-14)


def test_openscene_has_the_official_scenes(shared):
    dataset, golden = open_dataset(shared / "data/openscene"), np.load(shared / "golden/scene_states.npz")
    assert len(dataset.tokens) == 132
    plans = [dataset.scene(str(token)).human_plan for token in golden["token"]]
    np.testing.assert_allclose(plans, golden["human_poses"], atol=1e-8)
    assert pickle.loads(pickle.dumps(dataset)).tokens == dataset.tokens


@pytest.mark.parametrize("inner", ["navsim_logs", "navsim_logs/test", f"navsim_logs/test/{SHORT}.pkl"])
def test_openscene_opens_at_any_depth(shared, inner):
    assert len(open_dataset(shared / "data/openscene" / inner).log(SHORT).tokens()) == 8


def test_a_bad_log_is_named_and_spares_the_others(openscene):
    good = open_dataset(openscene)
    first, last = good.tokens[0], good.tokens[-1]
    path = good.handles[good.log_of(first).name].path
    path.write_bytes(path.read_bytes()[:100_000])
    assert open_dataset(openscene).scene(last).token == last
    with pytest.raises(InputError, match=rf"{path.name} as a pickle.*truncated"):
        open_dataset(openscene).scene(first)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda frames: frames[2].pop("ego_dynamic_state"), "lacks the field 'ego_dynamic_state'"),
        (lambda frames: frames[2].update(ego2global_translation=[np.nan] * 3), "ego2global_translation holds NaN"),
        (lambda frames: frames.reverse(), "timestamp does not increase at frame 1"),
        (lambda frames: frames[2]["anns"]["track_tokens"].pop(), "gt_boxes and track_tokens differ in length"),
        (lambda frames: frames[0].update(map_location="sg-one-north"), "the map is not the log's own"),
        (lambda frames: frames.clear(), "no frames"),
    ],
)
def test_a_malformed_log_names_its_field(openscene, damage, message):
    path = openscene / f"navsim_logs/test/{SHORT}.pkl"
    frames = load_pickle(path)
    damage(frames)
    path.write_bytes(official_pickle(frames))
    with pytest.raises(InputError, match=rf"{SHORT}\.pkl.*{message}"):
        open_dataset(openscene).log(SHORT)


def test_maps_are_named_when_missing_and_found_by_the_official_variable(openscene, tmp_path, monkeypatch):
    moved = shutil.move(openscene / "maps", tmp_path / "elsewhere")
    with pytest.raises(InputError, match="needs the map us-ma-boston, but no maps folder was found"):
        open_dataset(openscene).log(SHORT)
    monkeypatch.setenv("NUPLAN_MAPS_ROOT", str(moved))
    _, map_file = open_dataset(openscene).handles[SHORT].files()
    assert open_dataset(openscene).log(SHORT).road is open_dataset(openscene).log(SHORT).road
    map_file.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match=r"map\.gpkg: file is not a database"):
        open_dataset(openscene).log(SHORT)


def test_openscene_sensors(openscene):
    path, blobs = openscene / f"navsim_logs/test/{SHORT}.pkl", openscene / "sensor_blobs/test"
    frames = load_pickle(path)
    frames[3]["lidar_path"] = f"{SHORT}/3.pcd"
    path.write_bytes(official_pickle(frames))
    (blobs / SHORT).mkdir(parents=True)
    header = b"# .PCD v0.7\nFIELDS x y z ring\nSIZE 4 4 4 1\nTYPE F F F U\nPOINTS 2\nDATA binary\n"
    (blobs / SHORT / "3.pcd").write_bytes(
        header + np.array([(1, 2, 3, 9), (4, 5, 6, 9)], "f4,f4,f4,u1").tobytes() + b"\0"
    )
    (blobs / "ego_masks").mkdir()
    (blobs / "ego_masks/cam_l0.png").touch()
    log = open_dataset(openscene).log(SHORT)
    views = log.scene_at(3).views
    assert [camera.name for camera in views.rig.cameras if camera.ego_mask] == ["cam_l0"]
    assert views.images["cam_l0"][3] == blobs / frames[3]["cams"]["CAM_L0"]["data_path"]
    assert log.recording.read_sweep(views.sweeps[3]).tolist() == [[1, 2, 3], [4, 5, 6]]

    frames[3]["lidar_path"] = "../../private.pcd"
    path.write_bytes(official_pickle(frames))
    with pytest.raises(InputError, match="outside the sensor folder"):
        open_dataset(openscene).log(SHORT)


def test_nuplan_databases_agree_with_openscene_at_ten_times_the_rate(shared):
    thinned = open_dataset(shared / "data/openscene")
    full = open_dataset(shared / "data/nuplan-db", shared / "data/openscene/maps")
    assert len(full.handles) == 6
    for name in full.handles:
        log, expected = full.log(name), thinned.log(name)
        assert np.median(np.diff(log.times_us)) == pytest.approx(50_000, rel=0.01)
        assert log.tokens() == expected.tokens()
        np.testing.assert_array_equal(log.keyframes.commands, expected.keyframes.commands)
        scene, other = full.scene(log.tokens()[1]), expected.scene(log.tokens()[1])
        np.testing.assert_allclose(scene.ego, other.ego, atol=1e-6, rtol=0)
        np.testing.assert_array_equal(scene.tracks.ids, other.tracks.ids)
        np.testing.assert_array_equal(scene.lights.state, other.lights.state)
        np.testing.assert_allclose(scene.tracks.pose[..., :2], other.tracks.pose[..., :2], atol=0.2, rtol=0)


def test_nuplan_keyframes_line_up_with_the_front_camera(shared, tmp_path):
    path, blobs = tmp_path / f"nuplan-v1.1/splits/mini/{SHORT}.db", tmp_path / "nuplan-v1.1/sensor_blobs"
    path.parent.mkdir(parents=True)
    (blobs / SHORT).mkdir(parents=True)
    shutil.copyfile(shared / f"data/nuplan-db/{SHORT}.db", path)
    calibration = [pickle.dumps(value) for value in ([1.0, 0, 1.5], [0.5, -0.5, 0.5, -0.5], LENS, np.zeros(5))]
    with closing(sqlite3.connect(path)) as database, database:
        times = [time for (time,) in database.execute("select timestamp from lidar_pc order by 1")][3::2]
        for name in map(str.upper, CAMERAS):
            database.execute(
                "insert into camera values (?, null, ?, ?, ?, ?, ?, '', 1920, 1080)", (name, *calibration, name)
            )
            rows = [(f"{name}{time}", name, f"{SHORT}/{name}/{time}.jpg", time + 5000) for time in times]
            database.executemany("insert into image values (?, null, null, null, ?, ?, ?)", rows)
    log = open_dataset(tmp_path, shared / "data/openscene/maps").log(SHORT)
    assert log.keyframes.frames[:2].tolist() == [3, 13]
    views = log.scene_at(3).views
    assert views.images["cam_f0"][0] == blobs / f"{SHORT}/CAM_F0/{times[0]}.jpg"
    np.testing.assert_allclose(views.rig.cameras[0].to_ego[:3, 2], [1, 0, 0], atol=1e-12)


def test_the_human_keeps_to_the_road_and_the_route_in_argoverse(shared):
    dataset = open_dataset(shared / "data/av2")
    assert len(dataset.handles) == 12
    assert not set(dataset.tokens) & set(open_dataset(shared / "data/openscene").tokens)
    for token in dataset.tokens:
        scene = dataset.scene(token)
        human = Scorer(scene, traffic="replay").human
        assert (human["nc"], human["dac"], human["ddc"]) == (1, 1, 1), token
        assert scene.ego[3, 3] == pytest.approx(np.hypot(*(scene.ego[4, :2] - scene.ego[2, :2])), abs=0.6)


def test_a_clip_at_five_hertz_with_cameras(shared):
    log = open_dataset(shared / "data/clips/lyft-a005").log("lyft-a005")
    np.testing.assert_allclose(np.diff(log.times_us[log.keyframes.frames]), 500_000, atol=5000)
    views = log.scene(log.tokens()[0]).views
    assert len(views.rig.cameras) == 6
    assert all(camera.ego_mask.is_file() for camera in views.rig.cameras)
    assert all(path.is_file() for paths in views.images.values() for path in paths)
    points = log.recording.read_sweep(log.recording.sweeps.paths[0])
    assert points.dtype == np.float32
    assert points.shape[1] == 3


def test_an_added_column_of_lists_is_ignored_in_argoverse(shared, tmp_path):
    shutil.copytree(shared / "data/av2/forecasting" / SHORT, tmp_path / SHORT, copy_function=shutil.copyfile)
    before = open_dataset(tmp_path).log(SHORT)
    table = pq.read_table(path := tmp_path / SHORT / f"scenario_{SHORT}.parquet")
    pq.write_table(table.append_column("tags", [[["night"]] * len(table)]), path)
    np.testing.assert_array_equal(open_dataset(tmp_path).log(SHORT).boxes.pose, before.boxes.pose)


def test_a_truncated_argoverse_table_is_named(shared, tmp_path):
    shutil.copytree(shared / "data/av2/forecasting" / SHORT, tmp_path / SHORT, copy_function=shutil.copyfile)
    path = tmp_path / SHORT / f"scenario_{SHORT}.parquet"
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match=rf"Cannot read .*scenario_{SHORT}\.parquet"):
        open_dataset(tmp_path).log(SHORT)
