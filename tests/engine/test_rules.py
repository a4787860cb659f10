"""Each rule, kept and broken, in a built street."""

from dataclasses import replace

import numpy as np
import pytest

from pseudosim import Scorer
from pseudosim.metrics.protocols import PROTOCOLS
from pseudosim.metrics.two_stage import combine, makes_progress, start_weights, within_reach
from pseudosim.scene.tracks import Kind
from tests.engine.street import ONCOMING, RIGHT, Actor, plan, scene

CONE = {"kind": Kind.TRAFFIC_CONE, "size": (0.4, 0.4, 0.7)}
WALKER = {"kind": Kind.PEDESTRIAN, "size": (0.6, 0.6, 1.8)}


def raw(scene, poses, traffic="replay", protocol="navsim-v2"):
    return {name: values[0] for name, values in Scorer(scene, protocol, traffic).score([poses]).raw.items()}


def test_a_good_plan_on_an_empty_street_scores_1():
    assert Scorer(scene(speed=12)).score([plan(12)]).score == pytest.approx([1])


@pytest.mark.parametrize(
    ("actor", "poses", "expected"),
    [
        (Actor(30), plan(), 0),  # a standing car
        (Actor(15, speed=3), plan(), 0),  # with the nose into a moving one
        (Actor(30, **CONE), plan(), 0.5),
        (Actor(30, **WALKER), plan(), 0),
        (Actor(30), plan(acceleration=-3), 1),
        (Actor(-12, speed=15), plan(), 1),  # hit from behind
        (Actor(1, RIGHT, speed=10, heading=0.06), plan(), 1),  # from the side, in its lane
        (Actor(0.5, RIGHT, speed=10, size=(3, 1.9, 1.5)), plan(aside=-2.2, over=4), 0),  # from the side, across lanes
    ],
)
def test_collisions(actor, poses, expected):
    assert raw(scene(actor), poses)["nc"] == expected


def test_a_standing_ego_is_never_at_fault():
    assert raw(scene(Actor(20, speed=6, heading=np.pi), speed=0), np.zeros((8, 3)))["nc"] == 1


def test_an_overlap_at_the_start_is_removed_only_from_replayed_traffic():
    overlapping = scene(Actor(3, **CONE))
    assert raw(overlapping, plan())["nc"] == 1
    assert raw(overlapping, plan(), "reactive")["nc"] == 0.5
    assert raw(overlapping, plan(), protocol="navsim-v1")["nc"] == 0.5


def test_an_object_seen_once_stands_throughout():
    assert raw(scene(Actor(30, seen=(1, 1), **CONE)), plan())["nc"] == 0.5
    assert raw(scene(Actor(30, seen=(0.5, 1), **CONE)), plan())["nc"] == 1


def test_drivable_area():
    assert raw(scene(), plan(aside=-3))["dac"] == 1
    assert raw(scene(), plan(aside=-5))["dac"] == 0


@pytest.mark.parametrize(("speed", "expected"), [(1, 1), (4, 0.5), (10, 0)])
def test_driving_direction_counts_metres_off_the_route(speed, expected):
    assert raw(scene(y=ONCOMING, speed=speed), plan(speed))["ddc"] == expected


def test_red_light():
    assert raw(scene(x=30, red=(0, 9)), plan())["tlc"] == 0
    assert raw(scene(x=30, red=(0, 9)), plan(acceleration=-3))["tlc"] == 1
    assert raw(scene(x=30, red=(0, 1.5)), plan())["tlc"] == 1
    assert raw(scene(x=65, speed=0, red=(2, 9)), np.zeros((8, 3)))["tlc"] == 0  # wholly inside when it turns


def test_progress_is_a_share_of_the_references():
    slow = Scorer(scene(speed=12)).score([plan(12), plan(12, -2)])
    assert slow.ep[1] == pytest.approx(slow.progress_m[1] / slow.progress_m[0], rel=0.03)
    assert slow.ep[1] < 0.7
    assert raw(scene(Actor(8), speed=0), np.zeros((8, 3)))["ep"] == 1  # the reference makes under 5 m


def test_time_to_collision_fails_before_any_collision():
    close = raw(scene(Actor(22, speed=5)), plan())
    assert (close["nc"], close["ttc"]) == (0, 0)
    close = raw(scene(Actor(27.3, speed=5)), plan())
    assert (close["nc"], close["ttc"]) == (1, 1)  # its look-ahead ends with the horizon
    close = raw(scene(Actor(19)), plan(acceleration=-6))
    assert (close["nc"], close["ttc"]) == (1, 0)


def test_lane_keeping():
    assert raw(scene(y=0.4), plan())["lk"] == 1
    assert raw(scene(y=0.6), plan())["lk"] == 0
    assert raw(scene(y=0.6), plan(aside=-0.6, over=2))["lk"] == 1
    assert raw(scene(x=59, y=0.6, speed=4), plan(4))["lk"] == 1  # in the junction


def test_history_comfort():
    assert raw(scene(), plan(acceleration=-1.5))["hc"] == 1
    assert raw(scene(), plan(acceleration=4))["hc"] == 0


def test_the_human_filter_forgives_and_legacy_only_says_so():
    running_red = scene(x=30, red=(0, 9))
    now, legacy = (Scorer(running_red, name).score([plan()]) for name in ("navsim-v2", "navsim-v2-legacy"))
    assert (now.tlc[0], now.raw["tlc"][0], legacy.tlc[0]) == (1, 0, 1)
    assert now.score[0] > 0.9
    assert legacy.score[0] == 0


def test_a_reactive_follower_brakes_for_the_ego():
    followed, braking = scene(Actor(-25, speed=10)), plan(acceleration=-2)
    ends = {
        kind: Scorer(followed, traffic=kind).explain(braking).objects.pose[0, -1, 0] for kind in ("replay", "reactive")
    }
    assert ends["replay"] == pytest.approx(15)
    assert ends["reactive"] < 10


def test_reactive_vehicles_stop_at_the_end_of_their_lane_and_late_ones_never_come():
    objects = Scorer(scene(Actor(50, RIGHT, speed=10), Actor(30, seen=(1, 9)))).explain(plan()).objects
    assert objects.pose[0, -1, 0] == pytest.approx(59.75)
    assert not objects.valid[1].any()


def test_explanation_names_the_rule_the_time_and_the_other():
    violations = Scorer(scene(Actor(90), Actor(45, **CONE))).explain(plan(acceleration=1.5)).violations
    hit = next(violation for violation in violations if violation.rule == "nc")
    assert (hit.other, hit.value, hit.forgiven) == ("actor1", 0.5, False)
    assert "traffic cone" in hit.detail
    assert 28 <= hit.step <= 34


def test_weights_fall_back_only_under_the_official_protocol():
    starts, between = np.array([[0.0, 0.0], [5.0, 0.0]]), np.array([2.0, 0.0])
    weights, fell_back = start_weights(starts, between, 0.1, PROTOCOLS["navsim-v2"])
    assert (weights.tolist(), fell_back) == ([0.5, 0.5], True)
    weights, fell_back = start_weights(starts, np.array([-900.0, 0.0]), 0.1, PROTOCOLS["paper"])
    assert (weights.tolist(), fell_back) == ([1, 0], False)
    weights, _ = start_weights(np.array([[0.0, 0.0], [0.0, 0.5]]), np.zeros(2), 0.1, PROTOCOLS["navsim-v2"])
    assert weights[1] / weights[0] == pytest.approx(np.exp(-1.25))


def test_our_protocol_counts_only_the_first_two_seconds_of_a_start():
    def collisions(distance, synthetic):
        real = scene(Actor(distance))
        start = replace(real, **{name: getattr(real, name)[:4] for name in ("times_us", "ego", "commands")})
        scorer = Scorer(start if synthetic else real, "pseudosim-v1")
        hits = [violation for violation in scorer.explain(plan()).violations if violation.rule == "nc"]
        return scorer.score([plan()]).nc[0], len(hits)

    assert collisions(20, synthetic=True) == (0, 1)
    assert collisions(35, synthetic=True) == (1, 0)
    assert collisions(35, synthetic=False)[1] == 1


def test_our_protocol_weighs_speed_and_heading_in_the_frame_of_the_start():
    ours, north = PROTOCOLS["pseudosim-v1"], np.pi / 2
    starts = np.array([[0, 0, north, 8], [0, 5, north, 8], [1, 0, north, 8], [0, 0, north + 0.2, 8], [0, 0, north, 6]])
    weights, _ = start_weights(starts, starts[0], 0.1, ours)
    assert weights[1:] / weights[0] == pytest.approx([np.exp(-0.5)] * 4)


def test_only_our_protocol_fails_a_stall_and_distrusts_a_far_bank():
    first, second, far = np.array(0.1), np.array([0.2, 0.4]), np.array([4.0, 6.0])
    assert makes_progress(first, second, PROTOCOLS["pseudosim-v1"]).tolist() == [False, True]
    assert makes_progress(first, second, PROTOCOLS["paper"]).all()
    assert within_reach(second, first, far, PROTOCOLS["pseudosim-v1"]).tolist() == [0.2, 0.1]
    assert within_reach(second, first, far, PROTOCOLS["paper"]).tolist() == [0.2, 0.4]


def test_aggregations():
    assert combine(0.8, 0.25) == pytest.approx(0.2)
    assert combine(0.8, 0.25, "mean") == pytest.approx(0.525)
    assert combine(0.8, 0.25, "hybrid", (1.0, 0.5)) == pytest.approx(0.5 * (0.8 + 0.5) / 2)
