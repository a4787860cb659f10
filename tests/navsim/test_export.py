import pickle
import pickletools
from argparse import Namespace
from dataclasses import replace

import numpy as np
import pytest

from pseudosim import InputError, Scorer, open_dataset
from pseudosim.datasets.pickles import load_pickle
from pseudosim.navsim.benchmark import open_benchmark
from pseudosim.navsim.classes import Instance, Pickler
from pseudosim.navsim.export.writer import export_split
from pseudosim.navsim.official import OfficialScene
from pseudosim.navsim.synthetic import _STAND_INS
from tests.datasets.crossroads import drive
from tests.navsim.small_split import AXLE_M, NOW, banked, cruising, filmed

PLANS = np.stack(
    [cruising(speed) + np.arange(1, 9)[:, None] * [0, aside, 0] for speed in (2, 8, 14) for aside in (0, -0.5, 1)]
)


def assert_scored_alike(scene, original):
    ours, expected = (Scorer(each).score(PLANS) for each in (scene, original))
    for name, values in expected.raw.items():
        np.testing.assert_allclose(ours.raw[name], values, atol=2e-3, err_msg=name)  # a stub adds 2 cm of route


def test_exported_scenes_read_back_and_score_alike(small, tmp_path):
    scenes, split = small
    benchmark = open_benchmark(tmp_path / "root", split)
    assert len(benchmark.tokens) == 2 * 2 * (1 + 3)
    for exported in scenes:
        official = next(scene for scene in benchmark.scenes if scene.token == exported.token)
        assert OfficialScene.from_json(official.to_json()) == official
        log = benchmark.dataset.log(official.log)
        assert_scored_alike(official.stage_one(log).scene, exported.log.scene(exported.token))
        for case, original in zip(official.stage_two(log), exported.cases(), strict=True):
            assert case.partner.token == original.partner.token
            assert_scored_alike(case.scene, original.scene)
            assert case.scene.views.images["cam_f0"][3].is_file()
    offsets = official.bank(log).to_pydict()
    assert np.hypot(offsets["lateral_m"], offsets["longitudinal_m"]) == pytest.approx([0, 0.3, 0.6])


def test_lanes_and_connectors_alternate_as_the_devkit_needs(small, tmp_path):
    road = open_dataset(tmp_path / "root").log("on").road
    for network in (road.lanes, road.blocks):
        assert (network.is_connector[network.links].sum(axis=1) == 1).all()
        assert len(network.links) == 2 * network.is_connector.sum()


def test_exported_pickles_name_nothing_that_numpy_1_lacks(small, tmp_path):
    for path in (tmp_path / "root").rglob("*.pkl"):
        operations = list(pickletools.genops(path.read_bytes()))
        names = {argument for operation, argument, _ in operations if "GLOBAL" in operation.name}
        assert {name for name in names if not name.startswith("nuplan.")} == {"numpy array"}


def test_on_nuplans_maps_ids_and_places_are_kept(shared, tmp_path):
    dataset = open_dataset(shared / "data/openscene")
    log = dataset.log("3b3570b4-7b0b-3268-a571-b0889dbf40b6")
    scene = banked(log)
    split = export_split(tmp_path, "mine", [scene]).split
    again = open_benchmark(tmp_path, split).dataset.scene(scene.token)
    np.testing.assert_allclose(again.ego, log.scene(scene.token).ego, atol=1e-9, rtol=0)
    assert_scored_alike(again, log.scene(scene.token))


def test_a_frame_is_in_one_pair_only(tmp_path):
    log = drive()
    scenes = [banked(log, now) for now in (3, NOW, NOW + 1, NOW + 2)]
    done = export_split(tmp_path, "mine", scenes)
    assert [group.now for group in done.groups] == [scenes[1].token, scenes[3].token]
    assert list(done.left_out) == [scenes[0].token, scenes[2].token]


def test_a_rendered_scene_goes_before_its_neighbours_and_gaps_are_told(tmp_path):
    log = filmed(drive(), tmp_path / "images")
    scenes = [banked(log, now)._replace(rendered=now in (3, 5)) for now in (3, 4, 5, 6, 7)]
    (tmp_path / "images/red.png").unlink()
    done = export_split(tmp_path / "root", "mine", scenes)
    assert [group.now for group in done.groups] == [scenes[2].token, scenes[4].token]
    assert done.left_out[scenes[0].token].startswith("rendered, but") and len(done.left_out) == 3
    assert (done.unrendered, done.images, done.missing_images) == ([scenes[4].token], 0, 7)


def test_boxes_keep_their_height_under_an_ego_that_stands_above_the_road(small, tmp_path):
    log = load_pickle(tmp_path / "root/navsim_logs/test/on.pkl")
    start = load_pickle(next((tmp_path / "root/small").rglob("*.pkl")), _STAND_INS)
    for boxes in log[NOW]["anns"]["gt_boxes"], start["frames"][0]["annotations"]["boxes"]:
        np.testing.assert_allclose(boxes[:, 2], np.array([1.0, 0.3]) - AXLE_M, atol=1e-9)


def test_the_pickler_writes_what_the_standard_library_reads_back():
    plain = {"a": [None, True, -1, 2**40, 0.1, "é", (), ({"a": []},)], **{f"key {n}": n for n in range(300)}}
    shared, pickler = Instance("argparse.Namespace", {"a": 1.5}), Pickler()
    for content in [shared], [plain, np.float32(2), np.eye(2, dtype=np.int8), shared, shared]:
        loaded = pickle.loads(pickler.dumps(content))
        assert loaded[-1] == Namespace(a=1.5)
    assert loaded[:2] == [plain, 2.0] and loaded[2].dtype == np.int8 and loaded[2].tolist() == [[1, 0], [0, 1]]


def test_an_export_never_overwrites_and_leaves_nothing_half_done(small, tmp_path):
    scenes, _ = small
    with pytest.raises(InputError, match="is not empty"):
        export_split(tmp_path / "root", "small", scenes)
    before = set(tmp_path.iterdir())
    twins = [
        scene._replace(log=replace(scene.log, name=name)) for scene, name in zip(scenes, ("a b", "a_b"), strict=True)
    ]
    with pytest.raises(InputError, match="Two logs would be exported as a_b"):
        export_split(tmp_path / "new", "small", twins)
    assert set(tmp_path.iterdir()) == before
