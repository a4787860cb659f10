from dataclasses import replace

import numpy as np
import pytest
import shapely

from pseudosim.planners.idm import IdmPlanner
from pseudosim.planners.learned import raster
from pseudosim.planners.learned.augmentation import perturb
from pseudosim.planners.learned.examples import Examples
from pseudosim.planners.learned.route_line import GREEN, JUNCTION, LIMIT, RED, SEGMENT_M
from pseudosim.planners.learned.situations import ALONG, ASIDE, FORWARD, SPEED, situations_of
from pseudosim.planners.observing import observe
from pseudosim.scene.poses import box_corners, to_local, to_world
from pseudosim.scene.scene import NOW
from tests.engine.street import WIDTH, Actor, scene, street

TRAFFIC = Actor(20, 0.5, speed=4), Actor(30, WIDTH, speed=8, heading=np.pi)


def described(*scenes):
    return situations_of([observe(each, IdmPlanner()) for each in scenes])


def test_the_route_line_holds_the_distance_to_a_red_light():
    route = described(scene(x=36.0, y=0.5, red=(-9, 9))).route[0]
    np.testing.assert_allclose(route[:, 0], (np.arange(24) + 0.5) * SEGMENT_M, atol=1e-4)
    np.testing.assert_allclose(route[:, [1, LIMIT, GREEN]], [[-0.5, 12, 0]] * 24, atol=1e-4)
    np.testing.assert_array_equal(route[:, RED], route[:, JUNCTION])
    assert route[:, RED].sum() * SEGMENT_M == pytest.approx(20)
    assert (1 - route[:12, RED]).sum() * SEGMENT_M == pytest.approx(24)


def test_the_route_line_changes_lanes_where_the_own_lane_does_not_go_on():
    road = street()
    block = np.where(np.arange(7) == 5, 1, road.lanes.block)
    route = described(scene(x=30.0, y=0.0, road=replace(road, lanes=replace(road.lanes, block=block)))).route[0]
    assert route[0, 1] == pytest.approx(0, abs=1e-4) and route[-1, 1] == pytest.approx(-WIDTH)
    assert np.abs(np.diff(route[:, 1])).max() < 0.5


@pytest.mark.parametrize("place", [{"x": 290.0}, {"y": 500.0}])
def test_the_route_line_goes_straight_on_beyond_the_map(place):
    route = described(replace(scene(**place), route=np.empty(0, int))).route[0]
    np.testing.assert_allclose(route[:, 0], (np.arange(24) + 0.5) * SEGMENT_M, atol=1e-4)


def test_the_object_in_the_way_comes_first_in_a_crowd():
    parked = [Actor(x, -7.0) for x in range(40)]
    first = described(scene(*parked, *TRAFFIC)).objects[0, 0]
    np.testing.assert_allclose(first[[ALONG, ASIDE, FORWARD]], [20, 0.5, 4], atol=1e-4)


def test_features_do_not_depend_on_where_the_map_lies():
    here, far = (scene(*TRAFFIC, x=10.3, origin=origin) for origin in ((0, 0, 0), (664_000, 3_997_000, 2.0)))
    here, far = described(here), described(far)
    np.testing.assert_allclose(far.route, here.route, atol=1e-3)
    np.testing.assert_allclose(far.objects, here.objects, atol=1e-3)
    np.testing.assert_allclose(far.marks[..., [0, 1, 4, 5, 6]], here.marks[..., [0, 1, 4, 5, 6]], atol=1e-3)
    np.testing.assert_allclose(raster.draw(far, 1.0), raster.draw(here, 1.0), atol=1e-3)


def test_a_box_covers_the_cells_that_shapely_says():
    rng = np.random.default_rng(0)
    x, y = np.meshgrid(np.arange(48) - raster.BEHIND_M, np.arange(32) - raster.WIDTH_M / 2, indexing="ij")
    cells = shapely.box(x, y, x + 1, y + 1)
    for pose in rng.uniform([-8, -17, -3], [44, 17, 3], (10, 3)):
        drawn = raster.draw(described(scene(Actor(*pose[:2], heading=pose[2]), y=0.0)), 1.0)[0, ..., raster.OBJECTS]
        exact = shapely.area(shapely.intersection(cells, shapely.Polygon(box_corners(pose, 4.5, 1.9))))
        np.testing.assert_allclose(drawn / 1.5, exact, atol=0.13)


def test_a_perturbed_example_shows_what_a_displaced_ego_would_see_and_leads_back():
    logged, offset = scene(*TRAFFIC, y=0.0), np.array([0, 1.2, 0.1])
    future = to_local(logged.ego[NOW + 1 :, :3], logged.pose)
    examples = Examples(described(logged), future[None].astype(np.float32))
    perturb(examples, offset[1:2], offset[2:], np.array([2.0]))

    ego = logged.ego.copy()
    ego[NOW, :3] = offset
    displaced = described(replace(logged, ego=ego))
    np.testing.assert_allclose(examples.situations.route, displaced.route, atol=1e-4)
    np.testing.assert_allclose(examples.situations.objects, displaced.objects, atol=1e-4)
    assert examples.situations.ego[0, SPEED] == 12

    target = to_world(examples.futures[0].astype(float), offset)
    assert target[0, 1] > 1.2 and target[0, 0] > future[0, 0]  # it first goes on as it was going
    np.testing.assert_allclose(target[-1], future[-1], atol=0.1)
    chords = np.arctan2(*np.diff(target[:, 1::-1], axis=0).T)
    np.testing.assert_allclose(chords, (target[1:, 2] + target[:-1, 2]) / 2, atol=0.03)
