"""The scorer against what the official code computed."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from pseudosim import Scorer, open_dataset
from pseudosim.evaluation import Case, score_case

DISCRETE = ("nc", "dac", "ddc", "tlc", "ttc", "lk", "hc")


@pytest.fixture(scope="module")
def golden(shared):
    folder = shared / "golden"
    plans = {}
    for row in pd.read_parquet(folder / "trajectories.parquet").itertuples():
        plans.setdefault(row.token, {})[row.name] = np.column_stack([row.x, row.y, row.heading])
    scores = pd.read_parquet(folder / "scores.parquet").set_index(["traffic", "token", "name"]).sort_index()
    return SimpleNamespace(folder=folder, plans=plans, scores=scores, dataset=open_dataset(shared / "data/openscene"))


@pytest.mark.parametrize("traffic", ["reactive", "replay"])
def test_every_sub_score(golden, traffic):
    for token, plans in golden.plans.items():
        ours = Scorer(golden.dataset.scene(token), traffic=traffic).score(list(plans.values()))
        theirs = golden.scores.loc[traffic, token].loc[list(plans)]
        for name in DISCRETE:
            assert ours.terms[name].tolist() == theirs[name].tolist(), (token, name)
            assert ours.raw[name].tolist() == theirs[f"raw_{name}"].tolist(), (token, name)
        np.testing.assert_allclose(ours.ep, theirs.ep, atol=1e-8)
        np.testing.assert_allclose(ours.score, theirs.score_without_ec, atol=1e-8)
        assert ours.broken_at["ttc"].tolist() == theirs.ttc_step.tolist(), token


def test_simulated_states_and_routes(golden):
    states = dict(np.load(golden.folder / "ego_states.npz"))
    scenes = pd.read_parquet(golden.folder / "scenes.parquet").set_index("token")
    for token, plans in golden.plans.items():
        scene, rows = golden.dataset.scene(token), states["token"] == token
        scorer = Scorer(scene)
        ours = scorer.score([plans[name] for name in states["name"][rows]], keep_states=True).states
        np.testing.assert_allclose(ours, states["simulated"][rows], rtol=0, atol=1e-7)
        route, theirs = scorer._setting.route, scenes.loc[token]
        assert scene.road.blocks.ids[route.blocks].tolist() == list(theirs.route_roadblock_ids)
        np.testing.assert_allclose(route.centerline[:, 0], theirs.centerline_x, rtol=0, atol=1e-6)


def test_reactive_vehicles(golden):
    for (token, name), theirs in pd.read_parquet(golden.folder / "reactive_vehicles.parquet").groupby(
        ["token", "name"]
    ):
        ours = Scorer(golden.dataset.scene(token)).explain(golden.plans[token][name]).objects
        at = pd.Index(ours.ids).get_indexer(theirs.track_token), theirs.step
        assert ours.valid[at].all()
        assert (ours.valid & (ours.kind == 0)).sum() == len(theirs)
        np.testing.assert_allclose(ours.pose[at][:, :2], theirs[["x", "y"]], rtol=0, atol=5e-4)


def test_extended_comfort(golden):
    paired = golden.scores.loc["reactive"].dropna(subset="ec")
    assert set(paired.ec) == {0, 1}
    for (token, previous), theirs in paired.reset_index().groupby(["token", "previous_token"]):
        case = Case(1, None, golden.dataset.scene(token), golden.dataset.scene(previous))
        plans, earlier = ([golden.plans[at][name] for name in theirs.name] for at in (token, previous))
        ours = score_case(case, plans, earlier, "navsim-v2")
        assert ours.ec.tolist() == theirs.ec.tolist()
        np.testing.assert_allclose(ours.score, theirs.score, atol=1e-8)
