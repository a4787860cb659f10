import pickle
import re
from dataclasses import fields, is_dataclass, replace

import cv2
import numpy as np
import pytest

from pseudosim import InputError, Planner, Scorer
from pseudosim.planners.calling import call_planner
from pseudosim.planners.footprint import planner_files
from pseudosim.planners.loading import load_planner
from pseudosim.planners.observing import observe
from pseudosim.scene.sensors import Camera, SensorRig, Views
from tests.engine.street import TIMES, Actor, plan, scene


def planned(spec, *scenes):
    return call_planner(load_planner(spec), scenes)[0].poses


def planner_of(function, **declared):
    return type("Mine", (Planner,), {"plan": lambda self, observations: function(observations), **declared})()


def test_simple_planners():
    moving = scene(speed=7, origin=(5e5, 4e6, 1.0))
    np.testing.assert_allclose(planned("constant-velocity", moving), np.outer(TIMES, [7, 0, 0]))
    np.testing.assert_allclose(planned("human", moving), np.outer(TIMES, [7, 0, 0]), atol=1e-8)
    assert not planned("stand-still", moving).any()
    assert planned("constant-kinematics(acceleration=1, max_speed=30)", moving)[-1, 0] == pytest.approx(35.5)


@pytest.mark.parametrize("name", ["idm", "pdm-closed"])
def test_rule_based_planners_stop_for_obstacles_and_red_lights(name):
    free = planned(name, scene())
    assert free[-1, 0] > 40
    for hindered in (scene(Actor(32, kind=4)), scene(x=28, red=(0, 9))):
        result = Scorer(hindered).score([planned(name, hindered)])
        assert (result.raw["nc"][0], result.raw["tlc"][0]) == (1, 1)
    assert planned(f"{name}(radius_m=0)", scene(Actor(32, kind=4))) == pytest.approx(free)


def test_pdm_closed_nudges_past_an_obstacle():
    assert planned("pdm-closed", scene(Actor(30, -1.2, kind=4, size=(1, 1, 1))))[-1, 1] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("name", ["constant-velocity", "constant-kinematics", "idm", "pdm-closed"])
def test_the_long_plan_continues_the_short_one(name):
    planner = load_planner(name)
    observations = [observe(scene(), planner)]
    short, far = np.asarray(planner.plan(observations))[0], np.asarray(planner.plan_far(observations))[0]
    np.testing.assert_allclose(far[7], short[-1], atol=1e-9)
    assert far.shape == (16, 3)
    assert far[-1, 0] > far[7, 0] + 15


def arrays_in(value):
    if isinstance(value, np.ndarray):
        yield value
    elif is_dataclass(value):
        for field in fields(value):
            if field.name != "road":
                yield from arrays_in(getattr(value, field.name))


def test_an_observation_holds_neither_the_future_nor_what_was_not_declared():
    crowded = scene(Actor(30), Actor(50, seen=(0.5, 9)), red=(1, 9))
    with pytest.raises(AttributeError, match='add "world"'):
        observe(crowded, planner_of(None)).world  # noqa: B018
    seen = observe(crowded, planner_of(None, sees=["ego", "world"]))
    assert seen.world.tracks.ids.tolist() == ["actor0"]
    assert seen.world.tracks.valid.shape[1] == seen.world.lights.state.shape[1] == len(seen.ego.poses) == 4
    for array in arrays_in(seen):
        assert array.base is None or array.base.size == array.size
        assert not any(np.shares_memory(array, own) for own in arrays_in(crowded))


def test_a_failure_costs_only_its_observation():
    def picky(observations):
        if any(observation.ego.speed == 3 for observation in observations):
            raise KeyError("too slow")
        return [plan() * (np.nan if observation.ego.speed == 4 else 1) for observation in observations]

    plans = call_planner(planner_of(picky), [scene(speed=speed) for speed in (5, 3, 4)])
    assert plans[0].error is None and plans[2].error == "The plan cannot be driven: x of pose 0 is NaN."
    assert re.fullmatch(r"KeyError: 'too slow' \(test_planners.py, line \d+\)", plans[1].error)
    assert "not (1, 8, 2)" in call_planner(planner_of(lambda _: np.zeros((1, 8, 2))), [scene()])[0].error
    assert "2 plans for 1" in call_planner(planner_of(lambda _: np.zeros((2, 8, 3))), [scene()])[0].error


def test_cameras_arrive_as_rgb_and_a_bad_image_is_the_datas_fault(tmp_path):
    good, damaged = tmp_path / "good.png", tmp_path / "damaged.jpg"
    cv2.imwrite(str(good), np.full((4, 6, 3), (10, 20, 30), np.uint8))
    damaged.write_bytes(b"no picture")
    rig = SensorRig((Camera("front", 6, 4, np.eye(3), np.zeros(5), np.eye(4)),))
    scenes = [replace(scene(), views=Views(rig, {"front": (None,) * 3 + (path,)})) for path in [good] * 9 + [damaged]]
    planner = planner_of(
        lambda seen: [np.tile(o.cameras["front"].images[3][0, 0], (8, 1)) for o in seen], sees=["cameras"]
    )
    *plans, failed = call_planner(planner, scenes)
    assert [p.poses[0].tolist() for p in plans] == [[30, 20, 10]] * 9
    assert failed.is_data_fault
    assert str(damaged) in failed.error


def test_a_users_planner_is_its_source_its_own_imports_and_what_it_reads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "speeds.txt").write_text("2")
    (tmp_path / "calls.txt").write_text("")
    (tmp_path / "late.pt").write_text("")
    (tmp_path / "my_gain.py").write_text("GAIN = 3")
    (tmp_path / "mine (1).py").write_text(
        "import numpy as np\nfrom pseudosim import Planner\n"
        "class Mine(Planner):\n"
        "    log, checkpoint = 'calls.txt', 'late.pt'\n"
        "    def __init__(self, extra=0):\n        self.speed = float(np.loadtxt('speeds.txt')) + extra\n"
        "    def plan(self, observations):\n"
        "        import my_gain\n        return np.full((len(observations), 8, 3), self.speed * my_gain.GAIN)\n"
    )
    planner = load_planner("mine (1).py:Mine(extra=1)")
    assert [file.name for file in planner_files(planner)] == ["late.pt", "mine (1).py", "my_gain.py", "speeds.txt"]
    assert call_planner(planner, [scene()])[0].poses[0, 0] == 9


def test_weights_that_are_loaded_only_to_plan_belong_to_the_planner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("anchors.npy", "debug.npy", "trace.npy"):
        np.save(name, plan())
    (tmp_path / "lazy.py").write_text(
        "import numpy as np, pseudosim\nclass Lazy(pseudosim.Planner):\n    def plan(self, observations):\n"
        "        np.save('debug.npy', 0)\n        with open('trace.npy', 'ab') as file: np.save(file, 0)\n"
        "        return [np.load(open('anchors.npy', 'rb'))] * len(observations)\n"
    )
    assert [file.name for file in planner_files(load_planner("lazy.py:Lazy"))] == ["anchors.npy", "lazy.py"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("pdm", "Give one of constant-velocity"),
        ("nowhere.py:Mine", "nowhere.py does not exist"),
        ("pseudosim.errors:Mine", "has no class Mine"),
        ("idm(3)", "must be named, plain values"),
        ("idm(headway_s=open('x'))", "must be named, plain values"),
        ("idm(speed=3)", "unexpected keyword argument 'speed'"),
    ],
)
def test_a_bad_name_says_why(spec, message):
    with pytest.raises(InputError, match=message):
        load_planner(spec)


def test_a_planner_cannot_change_the_map_or_the_calibration(tmp_path):
    def shift_the_map(observations):
        line = observations[0].world.road.lanes.baselines[0]
        line -= 1

    def halve_the_lens(observations):
        observations[0].cameras["front"].camera.intrinsics[:2] /= 2

    cv2.imwrite(str(image := tmp_path / "image.png"), np.zeros((4, 6, 3), np.uint8))
    camera = Camera("front", 6, 4, np.eye(3), np.zeros(5), np.eye(4))
    filmed = replace(scene(), views=Views(SensorRig((camera,)), {"front": (image,) * 4}))
    for shown in (filmed, pickle.loads(pickle.dumps(filmed))):
        assert "read-only" in call_planner(planner_of(shift_the_map, sees=["world"]), [shown])[0].error
    call_planner(planner_of(halve_the_lens, sees=["cameras"]), [filmed])
    assert camera.intrinsics[0, 0] == 1
