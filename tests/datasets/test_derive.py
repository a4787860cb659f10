from dataclasses import replace

import numpy as np
import pytest
import shapely

from pseudosim.datasets.derive.motion import BoxRows, boxes_of, ego_states
from pseudosim.datasets.derive.parking import with_parking
from pseudosim.datasets.derive.road import build_road
from pseudosim.datasets.labels import Labels
from pseudosim.scene.road import AreaKind
from pseudosim.scene.scene import Command
from pseudosim.scorer import Scorer
from tests.datasets.crossroads import drive, segment, segments, straight, turning


def test_segments_become_long_lanes_in_blocks_and_whole_connectors():
    derived = build_road("map", segments())
    road, lanes_of = derived.with_lights(["on"]), derived.lanes_of
    lane = {name: lanes[0] for name, lanes in lanes_of.items()}
    block = {name: road.lanes.block[index] for name, index in lane.items()}
    assert lane["left-a"] == lane["left-b"] != lane["right-a"]
    assert lane["turn-a"] == lane["turn-b"]
    assert lane["east"] != lane["faster"]
    assert block["left-a"] == block["right-a"] != block["oncoming"]
    assert sorted(road.lanes.successors[lane["left-a"]]) == sorted([lane["turn-a"], lane["on"]])
    assert road.blocks.successors[block["turn-a"]].tolist() == [block["north"]]
    ((connector, area),) = road.lanes.stop_lines
    assert connector == lane["on"]
    assert road.areas.kind[area] == AreaKind.STOP_LINE


def test_all_lanes_lie_in_one_drivable_polygon_and_connectors_in_an_intersection():
    road = build_road("map", segments()).road
    (ground,) = road.areas.polygons[road.areas.kind == AreaKind.CARPARK]
    (junction,) = road.areas.polygons[road.areas.kind == AreaKind.INTERSECTION]
    assert shapely.covers(ground.buffer(0.01), road.lanes.polygons).all()
    assert shapely.covers(junction.buffer(0.01), road.lanes.polygons[road.lanes.is_connector]).all()


def test_rings_points_and_empty_maps_are_maps():
    ring = [segment("a", [(0, 0), (50, 0)], ["b"]), segment("b", [(50, 20), (0, 20)], ["a"])]
    point = replace(ring[0], id="point", left=np.zeros((2, 2)), right=np.zeros((2, 2)), successors=())
    loop = [replace(part, junction=True) for part in ring]
    assert [len(build_road("map", parts).road.lanes) for parts in (ring, [point], loop, [])] == [1, 1, 2, 0]


@pytest.mark.parametrize(("path", "last"), [(turning, "north"), (straight, "faster")])
def test_the_route_follows_the_drive_and_runs_on_beyond_it(path, last):
    log = drive(path, start=-30.0, speed=4.0)
    lanes = log.road.lanes
    assert log.keyframes.routes[0][-1] == lanes.block[lanes.index_of[last]]
    for token in log.tokens()[::4]:
        scene = log.scene(token)
        scores = Scorer(scene).score(scene.human_plan[None])
        assert [scores.raw[name][0] for name in ("nc", "dac", "ddc", "lk")] == [1, 1, 1, 1]


def test_the_command_turns_left_once_the_route_lies_two_metres_aside_twenty_metres_on():
    log = drive(turning)
    distance = -60 + 4.0 * np.arange(len(log.keyframes.frames))
    assert (log.keyframes.commands[(distance > -13) & (distance < 10)] == Command.LEFT).all()
    assert (log.keyframes.commands[(distance < -13) | (distance > 19)] == Command.STRAIGHT).all()


def test_a_drive_off_the_lanes_has_no_scenes():
    assert drive(lambda distance: straight(distance) + np.array([0, -40, 0])).tokens() == []


@pytest.mark.parametrize("hz", [1, 2, 5, 7, 10, 12.5, 100])
def test_any_rate_gives_the_same_scenes(hz):
    log, wanted = drive(hz=hz), drive(hz=10)
    scene, expected = log.scene_at(6), wanted.scene_at(6)
    np.testing.assert_allclose(np.diff(scene.times_us), 500_000, atol=8_000)
    np.testing.assert_allclose(scene.ego, expected.ego, atol=1e-3)
    np.testing.assert_allclose(scene.tracks.pose, expected.tracks.pose, atol=1e-3)
    np.testing.assert_allclose(scene.tracks.velocity[0], np.tile([5, 0], (len(scene.ego), 1)), atol=1e-3)
    assert scene.tracks.valid.all()


def test_no_scene_spans_a_gap():
    log = drive(times=np.r_[np.arange(0, 10, 0.1), np.arange(13, 25, 0.1)])
    assert log.tokens()
    assert all(np.diff(log.scene(token).times_us).max() == 500_000 for token in log.tokens())


def test_tokens_tell_logs_apart():
    logs = drive(), drive(name="other"), drive(start=-50.0)
    assert len({token for log in logs for token in log.tokens()}) == sum(len(log.tokens()) for log in logs)


@pytest.mark.parametrize("seed", range(5))
def test_motion_from_uneven_times_is_exact_for_constant_acceleration(seed):
    random = np.random.default_rng(seed)
    times_us = np.cumsum(random.integers(60_000, 140_000, 40))
    seconds, (velocity, acceleration) = times_us[:, None] * 1e-6, random.normal(size=(2, 2)) * 3
    poses = np.c_[4e6 + velocity * seconds + acceleration * seconds**2 / 2, np.zeros(40)]
    ego = ego_states(times_us, poses, None, None)
    np.testing.assert_allclose(ego[:, 3:5], velocity + acceleration * seconds, atol=1e-3)
    np.testing.assert_allclose(ego[:, 5:7], np.tile(acceleration, (40, 1)), atol=1e-3)


def standing_car(y, frames):
    count = len(frames)
    centre = np.array([-30.0, y, 1.0]) + np.random.default_rng(0).normal(0, 0.05, (count, 3))
    return BoxRows(
        frames, Labels.of(["car"] * count), np.zeros(count, int), np.ones((count, 3)), centre, np.zeros(count)
    )


@pytest.mark.parametrize(("y", "in_lane"), [(-3.5, True), (-4.9, False)])
def test_a_car_that_stands_at_the_kerb_is_parked_and_one_in_mid_lane_is_not(y, in_lane):
    log = drive()
    log = with_parking(replace(log, boxes=boxes_of(standing_car(y, np.arange(len(log.times_us))), log.times_us)))
    assert not log.boxes.velocity.any()
    under = log.road.lanes.tree.query(shapely.points(log.boxes.pose[:, :2]), "within")
    assert under.shape[1] == in_lane * len(log.boxes.pose)


def test_two_boxes_of_one_track_in_a_frame_are_refused():
    with pytest.raises(ValueError, match="track car has two boxes in frame 1"):
        boxes_of(standing_car(0, np.array([0, 1, 1])), np.array([0, 100_000]))
