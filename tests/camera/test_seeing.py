"""The panorama, the map from above, and their perturbation, each against plain geometry."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from pseudosim.datasets.open_format.ego import from_angles
from pseudosim.datasets.town.truth import Truth
from pseudosim.errors import InputError
from pseudosim.planners.birds_eye import WINDOW, coverage, overlap
from pseudosim.planners.camera.augmentation import mirror, moved
from pseudosim.planners.camera.examples import Examples
from pseudosim.planners.camera.panorama import COLUMNS, ROWS, Stitcher, pixels_of, seen_points
from pseudosim.planners.camera.senses import MIRRORED
from pseudosim.scene.poses import box_corners, to_world
from pseudosim.scene.road import AreaKind
from pseudosim.scene.scene import NOW
from pseudosim.scene.tracks import Kind

ROAD = slice(30, None), slice(100, 156)  # of a panorama: just ahead


def panorama(truth, time_us, pose=None, width=None):
    cameras = [truth._view(camera.name, time_us, pose, None, width)[2] for camera in truth.rig.cameras]
    return Stitcher(cameras)({lens.name: truth.render(lens.name, time_us, pose, width=width) for lens in cameras})


def apart(first, second):
    return np.abs(first.astype(float) - second).mean()


def test_each_pixel_shows_its_own_point():
    np.testing.assert_allclose(pixels_of(seen_points()), np.mgrid[:COLUMNS, :ROWS].T, atol=1e-3)


def test_the_panorama_does_not_depend_on_the_images_size(folder, log):
    truth, time_us = Truth.open(folder), int(log.times_us[20])
    small, large = panorama(truth, time_us), panorama(truth, time_us, width=320)
    assert small.max(axis=2).all() and apart(small, large) < 0.4 * apart(small, np.roll(large, 2, axis=1))


def test_a_rig_that_looks_only_backwards_is_refused(log):
    camera = log.recording.rig.cameras[0]
    with pytest.raises(InputError, match="looks ahead"):
        Stitcher([replace(camera, to_ego=from_angles(np.array([np.pi, 0, 0]), np.zeros(3)) @ camera.to_ego)])


def test_the_map_agrees_with_shapely(scenes):
    scene = scenes[0]
    road, tracks = scene.road, scene.tracks
    cars = tracks.valid[:, NOW] & (tracks.kind[:, NOW] == Kind.VEHICLE)
    paved = road.areas.polygons[np.isin(road.areas.kind, (AreaKind.INTERSECTION, AreaKind.CARPARK))]
    shapes = (
        [*road.lanes.polygons, *paved],
        road.areas.polygons[road.areas.kind == AreaKind.WALKWAY],
        shapely.polygons(box_corners(tracks.pose[cars, NOW], *tracks.size[cars, NOW, :2].T)),
    )
    x, y, _ = np.moveaxis(to_world(np.pad(WINDOW.centres, ((0, 0), (0, 0), (0, 1))), scene.pose), -1, 0)
    inside = np.array([shapely.contains_xy(shapely.union_all(own), x, y) for own in shapes])
    both, either = overlap(inside.astype(float), scene)
    assert either.all() and (both / either > 0.85).all()


def test_a_moved_example_looks_as_it_would_from_there(folder, log, scenes, examples):
    scene, truth, move = scenes[0], Truth.open(folder), np.array([0, 1.0, 0.08])
    recorded = Examples(*(part[None] for part in examples[0]))
    still, shifted = (moved(recorded, share * move[1:2], share * move[2:]) for share in (0, 1))
    time_us = int(scene.times_us[NOW])
    there = panorama(truth, time_us, truth.ego_to_world(time_us) @ from_angles(np.array([0.08, 0, 0]), np.eye(3)[1]))
    assert apart(shifted.panoramas[0][ROAD], there[ROAD]) < 0.5 * apart(still.panoramas[0][ROAD], there[ROAD])

    ego = scene.ego.copy()
    ego[NOW, :3] = to_world(move, scene.pose)
    wanted = coverage(replace(scene, ego=ego))
    assert apart(shifted.maps[0], wanted) < 0.2 * apart(still.maps[0], wanted)
    np.testing.assert_allclose(to_world(shifted.paths[0, -1], move), still.paths[0, -1], atol=0.02)
    assert abs(shifted.paths[0, 0, 1] - still.paths[0, 0, 1]) < 0.3, "the path still begins at the ego"


def test_mirroring_exchanges_left_and_right(examples):
    batch = Examples(*(np.stack([part, part]) for part in examples[0]))
    batch.status[:] = 5, 1, 2, 3, 1, 0, 0, 0
    mirror(batch, np.array([False, True]))
    assert batch.status[1].tolist() == [5, -1, 2, -3, 0, 0, 1, 1] and not batch.status[0, MIRRORED]
    assert (batch.paths[1] == batch.paths[0] * [1, -1, -1]).all()
    assert (batch.maps[1] == batch.maps[0, :, ::-1]).all() and (batch.panoramas[1] == batch.panoramas[0, :, ::-1]).all()
