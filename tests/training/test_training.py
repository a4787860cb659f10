import json
import shutil

import numpy as np
import pytest
import torch
from pyarrow import parquet
from typer.testing import CliRunner

from pseudosim import InputError, Scorer, open_dataset
from pseudosim.training import SceneCache, labels, score_scenes
from pseudosim.training.batch import OUTPUTS
from pseudosim_assets.cli import app
from tests.navsim.small_split import cruising, small_split

PLANS = np.stack([cruising(speed) for speed in (0, 4, 8, 16)]).astype(np.float32)


@pytest.fixture
def data(tmp_path):
    small_split(tmp_path)
    np.save(tmp_path / "vocabulary.npy", PLANS)
    return tmp_path / "root"


def assert_same(ours, expected):
    for name in OUTPUTS:
        np.testing.assert_array_equal(ours[name], expected[name], name)


def test_a_batch_equals_its_scenes_one_by_one_from_numpy_or_torch(data):
    dataset = open_dataset(data)
    scenes = [dataset.scene(token) for token in dataset.tokens[::7]]
    poses = np.stack([PLANS * (1 + index / 10) for index in range(len(scenes))])
    singly = [Scorer(scene).score(plans) for scene, plans in zip(scenes, poses, strict=True)]
    expected = {name: np.float32([getattr(scores, name) for scores in singly]) for name in OUTPUTS}
    assert_same(score_scenes(scenes, poses, threads=2), expected)
    tensors = score_scenes(scenes, torch.tensor(poses, requires_grad=True))
    assert isinstance(tensors["score"], torch.Tensor)
    assert_same(tensors, expected)
    with pytest.raises(InputError, match="There are 1 scenes"):
        score_scenes(scenes[:1], poses)
    poses[2, 1, 0, 0] = np.nan
    with pytest.raises(InputError, match=rf"Scene 2 \({scenes[2].token}\): Plan 1"):
        score_scenes(scenes, poses)


@pytest.mark.parametrize("source", ["openscene", "av2/forecasting"])
def test_cached_real_scenes_score_bit_for_bit_and_are_small(shared, tmp_path, source):
    cache, dataset = SceneCache.build(tmp_path, shared / "data" / source), open_dataset(shared / "data" / source)
    plans = np.load(shared / "data/vocabulary/8192.npy")[::256]
    assert cache.tokens == dataset.tokens
    for protocol in ("navsim-v2", "navsim-v1"):
        ours, expected = (
            score_scenes([*map(store.scene, cache.tokens[::3])], plans, protocol) for store in (cache, dataset)
        )
        assert_same(ours, expected)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.*")) / len(cache) < 175_000


def test_a_cache_follows_its_logs_when_built_and_outlives_them(data, tmp_path):
    split = data / "config/train_test_split/small.yaml"
    assert len(SceneCache.build(tmp_path / "cache", data, split)) == 4
    (data / "navsim_logs/test/on.pkl").unlink()
    cache, dataset = SceneCache.build(tmp_path / "cache", data), open_dataset(data)
    assert cache.tokens == dataset.tokens
    assert len(list((tmp_path / "cache/logs").iterdir())) == 1
    expected = score_scenes([*map(dataset.scene, cache.tokens)], PLANS)
    shutil.rmtree(data)
    assert_same(score_scenes([*map(cache.scene, cache.tokens)], PLANS), expected)


class Rewards(torch.utils.data.Dataset):
    def __init__(self, cache):
        self.cache = cache

    def __len__(self):
        return 6

    def __getitem__(self, index):
        return score_scenes([self.cache.scene(self.cache.tokens[index])], torch.tensor(PLANS))["score"][0]


def test_forked_loader_workers_score_as_their_parent_did(data, tmp_path):
    cache = SceneCache.build(tmp_path / "cache", data)
    expected = score_scenes([*map(cache.scene, cache.tokens[:6])], PLANS, threads=2)["score"]
    loader = torch.utils.data.DataLoader(Rewards(cache), 2, num_workers=2, timeout=120)
    np.testing.assert_array_equal(torch.cat(list(loader)), expected)


def test_labelling_resumes_and_shows_only_a_whole_result(data, tmp_path):
    def stop(done, _total):
        if done:
            raise KeyboardInterrupt

    def label(*options):
        arguments = ["label", tmp_path / "vocabulary.npy", "--data", data, "--out", out, "--json", *options]
        return json.loads(CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout)

    out, dataset = tmp_path / "labels.parquet", open_dataset(data)
    with pytest.raises(KeyboardInterrupt):
        labels.label(tmp_path / "vocabulary.npy", out, data, progress=stop)
    assert not out.exists()
    assert label()["computed"] == len(dataset.tokens) // 2
    assert label()["computed"] == 0
    table = parquet.read_table(out).to_pydict()
    assert table["token"] == dataset.tokens
    assert_same(table, score_scenes([*map(dataset.scene, dataset.tokens)], PLANS))
    with pytest.raises(InputError, match="holds other labels"):
        label("--traffic", "replay")
