from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from scipy.spatial.transform import Rotation

import pseudosim
from pseudosim.datasets.open_format.ego import from_angles
from pseudosim.datasets.rigid import moved
from pseudosim.datasets.town.generate import write_town
from pseudosim.datasets.town.optics.ground import KERB_HEIGHT
from pseudosim.datasets.town.optics.lens import ranges
from pseudosim.datasets.town.optics.solids import BALL, BLOCK, DISC, LAMP, PLAIN, SOLID, distance_to, solids
from pseudosim.datasets.town.settings import SensorSettings
from pseudosim.datasets.town.truth import Actors, Truth
from pseudosim.scene.lights import Light
from pseudosim.scene.scene import NOW
from pseudosim.scene.tracks import Kind

SETTINGS = SensorSettings(160, 2, 1, ("cam_f0", "cam_l1"))


def recorded(folder, settings):
    (log,) = write_town(folder, 1, 2, seconds=10, sensors=settings)
    return pseudosim.open_dataset(log).log(log.name), Truth.open(log)


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("flawed"), SETTINGS)


@pytest.fixture(scope="module")
def exact(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("exact"), replace(SETTINGS, errors=False))


def pixels_of(points, camera, ego_to_world):
    local = moved(np.linalg.inv(ego_to_world @ camera.to_ego), points)
    pixels = cv2.projectPoints(local, np.zeros(3), np.zeros(3), camera.intrinsics, camera.distortion)[0][:, 0]
    return pixels.clip(-1, 9999).round().astype(int), local


def test_angles_are_scipys():
    angles = np.random.default_rng(0).uniform(-1.5, 1.5, (20, 3))
    assert np.allclose(from_angles(angles, angles)[:, :3, :3], Rotation.from_euler("ZYX", angles).as_matrix())


@pytest.mark.parametrize("shape", [BLOCK, BALL, DISC])
def test_rays_meet_solids_where_marching_does(shape):
    rng = np.random.default_rng(shape)
    taper = (0.5, 0.3) if shape == BLOCK else (0, 0)
    (solid,) = solids(shape, PLAIN, np.array([[0, 0, 0.7]]), (4, 2, 3), (1, 1, 1), base=-1.5, taper=taper)
    along, hits = np.arange(0, 12, 0.002), 0
    for eye, aim in zip(rng.normal(size=(200, 3)), rng.normal(size=(200, 3)), strict=True):
        eye *= 6 / np.linalg.norm(eye)
        ray = (aim - eye) / np.linalg.norm(aim - eye)
        x, y, z = (Rotation.from_euler("z", -0.7).apply(eye + along[:, None] * ray) / [2, 1, 1.5]).T
        inside = {
            BLOCK: (abs(z) < 1) & (abs(x) < 1 - 0.25 * (z + 1)) & (abs(y) < 1 - 0.15 * (z + 1)),
            BALL: x * x + y * y + z * z < 1,
            DISC: (x * x + z * z < 1) & (abs(y) < 1),
        }[shape]
        hits += inside.any()
        assert distance_to(solid, *eye, *ray) == pytest.approx(along[inside].min(initial=np.inf), abs=0.003)
    assert 40 < hits < 190


def test_the_bins_hide_nothing(exact):
    truth = exact[1]
    eye = truth.body[30, :3] + [0, 0, 1.5]
    stage = truth.stage(truth.times_us[30], eye)
    rays = np.random.default_rng(0).normal(size=(120, 3)) * [1, 1, 0.15]
    rays[:, 2] = np.abs(rays[:, 2])
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    every = [min(distance_to(solid, *eye, *ray) for solid in stage.solids) for ray in rays.tolist()]
    assert np.allclose(ranges(stage, rays, np.eye(3)), every) and np.isfinite(every).mean() > 0.3


def test_lidar_cameras_and_map_agree(exact):
    log, truth = exact
    recording, time = log.recording, int(log.recording.sweeps.times_us[3])
    pose = recording.ego_to_world[recording.pose_times_us == time][0]
    points = moved(pose, recording.read_sweep(recording.sweeps.paths[3]).astype(float))
    camera = recording.rig.cameras[0]
    (column, row), local = (value.T for value in pixels_of(points, camera, pose))
    seen = (local[2] > 2) & (local[2] < 15) & (np.abs(local[0]) < 0.6 * local[2]) & (row >= 0) & (row < camera.height)
    depth = truth.depth(camera.name, time)[row[seen], column[seen]]
    assert seen.sum() > 500 and np.median(np.abs(depth / np.linalg.norm(local[:, seen], axis=0) - 1)) < 0.02

    on_lanes = log.road.lanes.tree.query(shapely.points(points[:, :2]), "within")[0]
    assert np.abs(np.percentile(points[on_lanes, 2], [5, 25])).max() < 0.02
    assert (np.abs(points[:, 2] - KERB_HEIGHT) < 0.02).mean() > 0.05


def test_recorded_images_are_the_truth_and_noise(flawed):
    log, truth = flawed
    for name, captures in log.recording.images.items():
        image = cv2.imread(str(captures.paths[7]))[..., ::-1]
        assert cv2.PSNR(image.copy(), truth.render(name, captures.times_us[7])) > 29
        assert image.std() > 15
    assert log.recording.images["cam_l1"].times_us[0] > log.recording.images["cam_f0"].times_us[0]


def test_errors_are_small_and_can_be_switched_off(flawed, exact):
    for (log, truth), least, most in ((flawed, 0.02, 0.5), (exact, 0, 1e-9)):
        true = np.array([truth.ego_to_world(time) for time in log.recording.pose_times_us])
        assert least <= np.abs(log.recording.ego_to_world - true).max() < most
        assert least / 10 <= np.abs(log.recording.rig.cameras[0].to_ego - truth.rig.cameras[0].to_ego).max() < most / 10
        assert least <= np.abs(np.log(truth.gain)).max() < 2 * most


def test_actors_appear_where_they_are_put(exact):
    log, truth = exact
    scene = log.scene(log.tokens()[0])
    time, actors = int(scene.times_us[NOW]), Actors.of(scene.tracks, NOW)
    assert cv2.PSNR(truth.render("cam_f0", time, actors=actors), truth.render("cam_f0", time)) > 32
    x, y, heading = scene.pose
    ahead = np.array([[x + 9 * np.cos(heading), y + 9 * np.sin(heading), heading]])
    lorry = Actors(np.array(["a"]), np.array([Kind.VEHICLE]), np.array([[7.0, 2.3, 3.1]]), ahead)
    assert truth.depth("cam_f0", time, actors=lorry)[45, 80] == pytest.approx(9 - 3.5 - 1.67, abs=0.05)
    nobody = Actors(*(values[:0] for values in (actors.ids, actors.kind, actors.size, actors.pose)))
    assert truth.depth("cam_f0", time, actors=nobody)[45, 80] > 9


def test_lights_show_their_state(exact):
    truth = exact[1]
    lamp = next(solid for solid in truth.scenery.view(SOLID)[:, 0] if solid["material"] == LAMP)
    heading = np.arctan2(lamp["sin"], lamp["cos"])
    pose = from_angles(
        np.array([heading, 0, 0]), np.array([lamp["x"] - 5 * lamp["cos"], lamp["y"] - 5 * lamp["sin"], 1.8])
    )
    for light, colour in ((Light.RED, (255, 32, 24)), (Light.YELLOW, (255, 192, 16)), (Light.GREEN, (24, 255, 128))):
        image = replace(truth, signals=np.full_like(truth.signals, light)).render("cam_f0", truth.times_us[0], pose)
        bright = image[:, 60:100].reshape(-1, 3).astype(int)
        assert (np.abs(bright - colour).max(axis=1) < 4).sum() > 40
        assert light == Light.RED or not (np.abs(bright - (255, 32, 24)).max(axis=1) < 4).any()
