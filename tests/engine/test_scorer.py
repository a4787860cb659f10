"""What holds for any batch and any scene, and what bad input gets."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from pseudosim import InputError, Scorer
from pseudosim.metrics.encounters import encounters
from pseudosim.scene.arrays import Ragged
from pseudosim.simulation.traffic import NO_TRAFFIC, make_workspace, react
from tests.engine.street import Actor, busy_actors, plan, random_plans, scene, street

DISCRETE = ("nc", "dac", "ddc", "tlc", "ttc", "lk", "hc")


def table(scores):
    return np.column_stack([scores.score, *scores.raw.values(), scores.progress_m, scores.endpoint])


@pytest.mark.parametrize("traffic", ["reactive", "replay"])
def test_batch_order_and_threads_change_no_bit(traffic):
    rng = np.random.default_rng(8)
    busy, plans = scene(*busy_actors(rng), x=15, red=(2, 9)), random_plans(rng, 700)
    whole, order = table(Scorer(busy, traffic=traffic, threads=1).score(plans)), rng.permutation(700)
    scorer = Scorer(busy, traffic=traffic, threads=3)
    assert (table(scorer.score(plans[order])) == whole[order]).all()
    assert (np.vstack([table(scorer.score(part)) for part in np.split(plans, [1, 2, 35, 35, 300])]) == whole).all()
    assert len(np.unique(whole[:, 0])) > 5


@pytest.mark.parametrize("traffic", ["reactive", "replay"])
@pytest.mark.parametrize("seed", range(3))
def test_moving_and_turning_the_world_changes_no_discrete_score(seed, traffic):
    rng = np.random.default_rng(seed)
    actors, plans = busy_actors(rng), random_plans(rng, 200)
    origin = (*rng.uniform(3e5, 4e6, 2), rng.uniform(-3, 3))
    here, there = (
        Scorer(scene(*actors, origin=at, red=(2, 9)), traffic=traffic).score(plans) for at in ((0, 0, 0), origin)
    )
    for name in DISCRETE:
        assert (here.raw[name] == there.raw[name]).all(), name
    np.testing.assert_allclose(here.score, there.score, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_traffics_shortcuts_change_nothing(seed):
    """Against moving everyone, with everyone able to lead everyone, no shared rollout and no broad phase."""
    rng = np.random.default_rng(seed)
    scorer = Scorer(scene(*busy_actors(rng)))
    judge, vehicle, ground = scorer._judge, scorer._setting.vehicle, scorer._setting.ground
    rollouts = scorer._setting.drive(scorer._references(random_plans(rng, 60), 0.5))
    quick = judge(rollouts).encounters

    traffic, count = judge.traffic, len(judge.traffic.drivers)
    members = range(len(traffic.objects))
    needs = [
        [o for o in range(count + 1) if o != m] if m < count else [o for o in range(m) if o != count] for m in members
    ]
    needs[count] = []
    needs = Ragged.of([np.array(row, int) for row in needs], np.empty(0, int))
    never_shared = traffic.undisturbed.copy()
    never_shared[1:, :, 7] = count  # led by the ego, which always forces a fresh step
    plain = traffic._replace(undisturbed=never_shared, needs=needs.values, need_offsets=needs.offsets)
    everywhere = np.broadcast_to([-np.inf, -np.inf, np.inf, np.inf], judge.objects.bounds.shape).copy()
    for index, states in enumerate(rollouts):
        objects = judge.private_objects()._replace(bounds=everywhere)
        react(plain, make_workspace(plain), states, vehicle, np.ones(len(objects.present), int), objects)
        slow = encounters(rollouts[index : index + 1], rollouts[:0], vehicle, ground, objects, NO_TRAFFIC)
        assert [values[0] for values in slow] == [values[index] for values in quick]
    assert 0 < quick.nc.mean() < 1


def test_forty_poses_and_tensors_score_like_eight():
    torch = pytest.importorskip("torch")
    eight, scorer = plan(acceleration=-1, aside=1), Scorer(scene())
    knots = np.vstack([np.zeros(3), eight])
    forty = np.column_stack([np.interp(np.arange(1, 41) / 5, np.arange(9), column) for column in knots.T])
    expected = scorer.score([eight]).score
    assert scorer.score([forty]).score == pytest.approx(expected, abs=1e-5)
    assert scorer.score(torch.tensor(eight[None], requires_grad=True)).score == expected


@pytest.mark.parametrize(
    ("poses", "message"),
    [
        (np.zeros((8, 3)), r"\(N, 8, 3\).*not \(8, 3\)"),
        (np.zeros((2, 9, 3)), "without the present pose"),
        (np.zeros((2, 8, 2)), r"not \(2, 8, 2\)"),
        ([np.zeros((8, 3)), np.zeros((7, 3))], "differ in shape"),
        (None, "array of numbers"),
        ([plan(), plan() * [1, np.nan, 1]], "Plan 1 .* y of pose 0 is NaN"),
        ([plan() + np.array([np.inf, 0, 0])], "x of pose 0 is inf"),
    ],
)
def test_bad_plans_are_named(poses, message):
    with pytest.raises(InputError, match=message):
        Scorer(scene()).score(poses)


def test_bad_settings_are_named():
    with pytest.raises(InputError, match="Choose from paper"):
        Scorer(scene(), "epdms")
    with pytest.raises(InputError, match="not 'idm'"):
        Scorer(scene(), traffic="idm")
    with pytest.raises(InputError, match="has 8 future frames; navsim-v1 needs 10"):
        Scorer(scene(frames=13), "navsim-v1")


def test_leaving_the_map_is_a_score():
    wild = np.random.default_rng(9).normal(size=(40, 8, 3)) * np.logspace(1, 8, 40)[:, None, None]
    scores = Scorer(scene(*busy_actors(np.random.default_rng(0)), red=(0, 9))).score(wild)
    assert ((scores.score >= 0) & (scores.score <= 1)).all()
    assert scores.score[-20:].tolist() == [0] * 20
    assert Scorer(scene(y=5000.0)).score([plan()]).raw["dac"] == [0]


@pytest.mark.parametrize("points", [[(10, 0)], [(10, 0)] * 3, [(-90, 0), (60, 0)], [(-90, 0), (5, 0), (5, 0), (60, 0)]])
def test_a_degenerate_lane_is_a_score(points):
    road = street()
    lines = [np.array(points, float), *(road.lanes.baselines[lane] for lane in range(1, len(road.lanes)))]
    polygons = road.lanes.polygons.copy()
    polygons[5], polygons[6] = shapely.Polygon([(60, -2), (80, 2), (80, -2), (60, 2)]), shapely.Polygon()
    road = replace(road, lanes=replace(road.lanes, baselines=Ragged.of(lines, np.empty((0, 2))), polygons=polygons))
    scores = Scorer(scene(Actor(11, speed=2), Actor(-30, speed=9), road=road, red=(0, 9))).score([plan(), plan(0)])
    assert ((scores.score >= 0) & (scores.score <= 1)).all()
    assert scores.raw["dac"].tolist() == [1, 1]
