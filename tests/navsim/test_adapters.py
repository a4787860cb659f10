"""A stand-in for NAVSIM's interface serves the agent adapter. The nuPlan adapter needs the real devkit."""

import sys
from collections import namedtuple
from dataclasses import make_dataclass
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

from pseudosim import InputError
from pseudosim.datasets.nuplan.blobs import CAMERAS
from pseudosim.navsim.benchmark import open_benchmark
from pseudosim.navsim.submission import write_submission
from pseudosim.planners.adapters import adapt
from pseudosim.planners.calling import call_planner
from pseudosim.planners.loading import load_planner
from tests.datasets.crossroads import drive, turning
from tests.navsim.small_split import RED, cruising

RECORDS = {
    "AgentInput": "ego_statuses cameras lidars",
    "EgoStatus": "ego_pose ego_velocity ego_acceleration driving_command",
    "Cameras": " ".join(CAMERAS),
    "Camera": "image sensor2lidar_rotation sensor2lidar_translation intrinsics distortion",
    "Lidar": "lidar_pc",
}
Trajectory = namedtuple("Trajectory", "poses trajectory_sampling")


class Agent(type("AbstractAgent", (), {"__module__": "navsim.agents.abstract_agent"})):
    def initialize(self):
        self.inputs = []

    def get_sensor_config(self):
        return SimpleNamespace(get_sensors_at_iteration=lambda frame: ["cam_f0"] if frame == 3 else [])

    def compute_trajectory(self, agent_input):
        self.inputs.append(agent_input)
        return Trajectory(cruising(), SimpleNamespace(num_poses=8, interval_length=0.5))


@pytest.fixture
def navsim(monkeypatch):
    common = ModuleType("navsim.common")
    records = {
        name: make_dataclass(name, [(field, object, None) for field in fields.split()])
        for name, fields in RECORDS.items()
    }
    common.dataclasses = SimpleNamespace(**records)
    monkeypatch.setitem(sys.modules, "navsim", ModuleType("navsim"))
    monkeypatch.setitem(sys.modules, "navsim.common", common)
    yield
    sys.modules.pop("pseudosim.planners.adapters.navsim_agent", None)


def test_an_agent_gets_navsims_input_with_only_the_images_that_it_asked_for(navsim, small, tmp_path):
    agent = Agent()
    (plan,) = call_planner(adapt(agent), [open_benchmark(tmp_path / "root", small[1]).dataset.scene(small[0][0].token)])
    np.testing.assert_array_equal(plan.poses, cruising())
    (given,) = agent.inputs
    np.testing.assert_allclose([status.ego_pose[0] for status in given.ego_statuses], [-12, -8, -4, 0], atol=1e-5)
    assert given.ego_statuses[3].ego_velocity.dtype == np.float32
    assert given.ego_statuses[3].driving_command.tolist() == [0, 1, 0, 0]
    shown = [
        (frame, name) for frame in range(4) for name in CAMERAS if getattr(given.cameras[frame], name).image is not None
    ]
    assert shown == [(3, "cam_f0")]
    front = given.cameras[3].cam_f0
    assert front.image.shape == (1080, 1920, 3)
    np.testing.assert_allclose(front.image[500, 500], RED, atol=3)
    np.testing.assert_allclose(front.intrinsics, [[1500, 0, 959.5], [0, 1500, 539.5], [0, 0, 1]])


def test_an_agent_cannot_see_the_future_and_other_objects_are_no_planners(navsim):
    with pytest.raises(InputError, match="requires_scene"):
        adapt(type("Oracle", (Agent,), {"requires_scene": True})())
    with pytest.raises(InputError, match="dict is no planner"):
        adapt({})


def test_a_submission_answers_by_token(tmp_path):
    log = drive()
    known, unknown = map(log.scene, log.tokens()[:2])
    write_submission(tmp_path / "plans.pkl", {known.token: cruising()})
    answered, failed = call_planner(load_planner(str(tmp_path / "plans.pkl")), [known, unknown])
    np.testing.assert_array_equal(answered.poses, cruising())
    assert failed.error == f"plans.pkl has no plan for the token {unknown.token}."


def test_nuplans_idm_planner_plans_as_the_built_in_one():
    devkit = pytest.importorskip("nuplan.planning.simulation.planner.idm_planner")
    log = drive(turning)
    scenes = [log.scene(token) for token in log.tokens()[::5]]
    theirs = call_planner(adapt(devkit.IDMPlanner(10, 1.0, 1.5, 1.0, 3.0, 16, 0.5, 40)), scenes)
    for plan, expected in zip(theirs, call_planner(load_planner("idm"), scenes), strict=True):
        np.testing.assert_allclose(plan.poses[-1], expected.poses[-1], atol=1e-3)
