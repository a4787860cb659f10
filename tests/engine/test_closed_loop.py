import json

import numpy as np
import pandas as pd
import pytest

from pseudosim import InputError, open_dataset
from pseudosim.closed_loop.driving import closed_loop, drive
from pseudosim.closed_loop.rollout import Course, Rollout
from pseudosim.closed_loop.scenario import PAST, SAMPLES, Scenario
from pseudosim.closed_loop.scoring import score_rollout
from pseudosim.planners.loading import load_planner
from pseudosim.scene.tracks import Kind
from pseudosim.simulation.objects import boxes_of
from pseudosim.simulation.state import logged_states
from tests.engine.street import PRESENT, RIGHT, Actor, drive_log, plan
from tests.engine.test_planners import planner_of

OFFICIAL_PLANNERS = {
    "log_future": "human",
    "simple_default": "constant-kinematics",
    "simple_turn": "constant-kinematics(acceleration=1, max_speed=15, steering_angle=0.03)",
    "simple_brake": "constant-kinematics(acceleration=-1.5, max_speed=30)",
    "idm_default": "idm",
    "idm_brisk": "idm(fallback_speed=15, min_gap_m=0.5, headway_s=0.5, acceleration=3, braking=5)",
    "pdm_closed": "pdm-closed",
}
METRICS = [
    "no_ego_at_fault_collisions",
    "drivable_area_compliance",
    "driving_direction_compliance",
    "ego_is_making_progress",
    "ego_progress_along_expert_route",
    "time_to_collision_within_bound",
    "speed_limit_compliance",
    "ego_is_comfortable",
]


def course(*actors, **options):
    return Course(Scenario.of(drive_log(actors, **options), f"{PRESENT:016x}"))


def run(spec, *actors, **options):
    return closed_loop(load_planner(spec), [course(*actors, **options)])[0]


def test_the_human_misses_only_the_last_step():
    assert run("human").score == pytest.approx((5 * 79 / 80 + 11) / 16, abs=1e-6)


def test_each_metric_can_fail():
    assert run("constant-velocity", Actor(40, kind=Kind.PEDESTRIAN)).collisions == 0
    cone = run("constant-velocity", Actor(40, kind=Kind.TRAFFIC_CONE))
    assert (cone.collisions, cone.ttc) == (0.5, 0)
    assert run("constant-kinematics(steering_angle=-0.02, max_speed=30)").drivable_area == 0
    assert run("constant-velocity", y=3.6, x=-30).direction == 0
    halted = run("stand-still")
    assert (halted.making_progress, halted.comfort, halted.score) == (0, 0, 0)
    assert run("constant-velocity", speed=13).speed_limit == pytest.approx(1 - 80 / 79 / 2.23)


def test_traffic_waits_at_red_and_drives_on_at_green():
    ends = [
        drive(load_planner("stand-still"), [course(Actor(35, RIGHT, speed=8), x=10, red=red)])[0].stage.boxes[0, -2, 0]
        for red in ((0, 9), ())
    ]
    assert 50 < ends[0] < 60 - 4.5 / 2
    assert ends[1] > 90


def test_a_planner_is_shown_its_own_drive_in_batches_and_a_failure_scores_0():
    batches = []

    def cruising(observations):
        batches.append([observation.ego.poses[0, 0] for observation in observations])
        if any(observation.world.pose[0] > 100 for observation in observations):
            raise RuntimeError("lost")
        return [plan(5)] * len(observations)

    fine, failed = closed_loop(planner_of(cruising, sees=["ego", "world"]), [course(), course(x=80)])
    assert batches[0] == [-15, -15]
    assert batches[-1] == pytest.approx([-7.5], abs=0.05)
    assert (failed.score, fine.error) == (0, None) and failed.error.startswith("RuntimeError: lost (test_closed_loop")
    assert fine.score > 0.5


def test_what_cannot_be_driven_says_why():
    with pytest.raises(InputError, match="needs sensors"):
        closed_loop(planner_of(None, sees=["cameras"]), [course()])
    with pytest.raises(InputError, match="8 s of future"):
        course(frames=18)


@pytest.fixture(scope="module")
def official(shared):
    dataset = open_dataset(shared / "data/nuplan-db", maps=shared / "data/openscene/maps")
    runs, ego, agents = (
        pd.read_parquet(shared / f"golden/closed_loop/{name}.parquet") for name in ("runs", "ego", "agents")
    )
    courses = {token: Course(Scenario.of(dataset.log_of(token), token)) for token in set(runs.token)}
    return [
        (row, courses[row.token], ego[ego.run == row.run], agents[agents.run == row.run]) for _, row in runs.iterrows()
    ]


def test_metrics_of_the_official_rollouts(official):
    assert any(json.loads(row.collisions) for row, *_ in official)
    for row, scenario, ego, agents in official:
        rollout = Rollout(scenario)
        rollout.states[PAST:] = logged_states(ego.loc[:, "x":"yaw_acceleration"].to_numpy())
        at = pd.Index(scenario.scenario.tracks.ids).get_indexer(agents.track_token), PAST + agents.step
        rollout.stage.present[scenario.kind == Kind.VEHICLE, PAST:] = False
        rollout.stage.present[at] = True
        boxes = boxes_of(agents[["x", "y", "heading"]].to_numpy(), agents[["length", "width"]].to_numpy())
        rollout.stage.boxes[at], rollout.stage.velocity[at] = boxes, boxes[:, 2:4] * agents.speed.to_numpy()[:, None]
        np.testing.assert_allclose(score_rollout(rollout)[:8], row[METRICS].astype(float), atol=1e-6)


def test_our_rollouts_of_the_official_planners(official):
    for row, scenario, ego, agents in official:
        (rollout,) = drive(load_planner(OFFICIAL_PLANNERS[row.planner]), [scenario])
        assert score_rollout(rollout).score == pytest.approx(row.score, abs=1e-4)
        np.testing.assert_allclose(rollout.states[PAST:, :2], ego[["x", "y"]], rtol=0, atol=0.02)
        assert rollout.stage.present[scenario.kind == Kind.VEHICLE, PAST : PAST + SAMPLES].sum() == len(agents)
