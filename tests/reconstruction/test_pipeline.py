from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from gsplat.cuda._torch_impl import _spherical_harmonics

import pseudosim
from pseudosim.datasets.town.truth import Actors, Truth
from pseudosim.errors import InputError
from pseudosim.reconstruction.adjustment import adjusted
from pseudosim.reconstruction.bundles import rejection, render_bundle, shares_seen, unshown_lights
from pseudosim.reconstruction.footage import read_footage
from pseudosim.reconstruction.gaussians import packed
from pseudosim.reconstruction.graph import FIRST_ACTOR, GROUND, shot_of
from pseudosim.reconstruction.model import Reconstruction
from pseudosim.reconstruction.pipeline import reconstruct
from pseudosim.reconstruction.ply import VIEWPOINT, as_ply
from pseudosim.reconstruction.poses import posed
from pseudosim.reconstruction.quality import psnr
from pseudosim.reconstruction.rasterisers.base import Pinhole
from pseudosim.reconstruction.rasterisers.cpu import CpuRasteriser
from pseudosim.reconstruction.rasterisers.cuda import GsplatRasteriser
from pseudosim.reconstruction.registration import lidar_links
from pseudosim.reconstruction.rigid import motion, poses_at, twist, upright
from pseudosim.reconstruction.settings import PRESETS, Gate, Settings
from pseudosim.reconstruction.sky import sky_in
from pseudosim.reconstruction.stretches import stretch_of
from pseudosim.reconstruction.studio import Studio
from pseudosim.scene.lights import Light, Lights
from pseudosim.scene.poses import to_world
from pseudosim.scene.scene import NOW
from tests.reconstruction import reference

SMALL = Settings(frames=21, steps=800, gaussians=30_000, lpips=False)
BRIEF = replace(PRESETS["tiny"], frames=8, steps=120, gaussians=5000, adjust=False)


@pytest.fixture(scope="module")
def studio(log, stretch, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    reconstruct(log, stretch, SMALL).save(path)
    return Studio(Reconstruction.load(path), log)


@pytest.fixture(scope="module")
def truth(folder):
    return Truth.open(folder)


@pytest.fixture(scope="module")
def scene(log):
    return log.scene_at(9)


def shifted(scene, ahead_m, aside_m):
    ego = scene.ego.copy()
    ego[:, :3] = to_world(np.array([ahead_m, aside_m, 0]), ego[:, :3])
    return replace(scene, ego=ego)


def test_views_from_beside_the_path_match_the_ray_caster(studio, truth, scene):
    time_us, everywhere = int(scene.times_us[NOW]), np.ones((108, 192), bool)
    scores = np.zeros((2, 2))
    for row, ours in enumerate((0, 2)):
        for column, theirs in enumerate((0, 2)):
            image = studio.image(studio.moment(shifted(scene, 0, ours), NOW), 0)
            true = truth.render("cam_f0", time_us, truth.ego_to_world(time_us) @ upright(np.array([0, theirs, 0, 0])))
            scores[row, column] = psnr(image, true, everywhere)
    assert studio.reconstruction.quality.reason(Gate()) is None
    assert scores.diagonal().min() > 22 and scores.diagonal().min() > scores[::-1].diagonal().max() + 3


def test_the_road_is_flat(studio):
    model = studio.reconstruction
    ground = model.gaussians.means[model.gaussians.node == GROUND]
    road = ground[np.linalg.norm(ground[:, None, :2] - model.graph.ego[:, :2, 3], axis=2).min(1) < 1.2]
    plane = np.column_stack([road[:, :2], np.ones(len(road))])
    assert np.std(road[:, 2] - plane @ np.linalg.lstsq(plane, road[:, 2])[0]) < 0.02


def test_pose_processing_removes_most_of_the_relative_error(studio, truth, log, stretch):
    footage = read_footage(log, stretch, SMALL)
    true = np.array([truth.ego_to_world(time_us) for time_us in footage.times_us])

    def error(ego):
        gaps = twist(np.linalg.inv(np.linalg.inv(true[:-2]) @ true[2:]) @ np.linalg.inv(ego[:-2]) @ ego[2:])
        return np.sqrt(np.square(gaps).reshape(-1, 2, 3).sum(2).mean(0))

    assert (error(studio.reconstruction.graph.ego) < 0.2 * error(footage.ego)).all()
    untouched = posed(log, footage, replace(SMALL, register=False, adjust=False))
    np.testing.assert_array_equal(untouched.ego, footage.ego)


def test_bundle_adjustment_turns_a_knocked_camera_back(truth, log, stretch):
    footage = read_footage(log, stretch, SMALL)
    graph = posed(log, footage, replace(SMALL, adjust=False))
    graph.mounts[1] = graph.mounts[1] @ motion(np.array([0.012, -0.012, 0.01, 0, 0, 0]))
    mounts = adjusted(footage, graph, lidar_links(footage, graph)).mounts
    assert np.linalg.norm(twist(np.linalg.inv(truth.rig.cameras[1].to_ego) @ mounts[1])[:3]) < 0.004


def test_bundle_adjustment_finds_when_cameras_without_timestamps_fired(log, stretch):
    recording = log.recording
    delays_s = [(captures.times_us[0] - recording.sweeps.times_us[0]) * 1e-6 for captures in recording.images.values()]
    images = {
        name: replace(captures, times_us=recording.sweeps.times_us[: len(captures.paths)])
        for name, captures in recording.images.items()
    }
    untimed = replace(log, recording=replace(recording, images=images))
    found_s = posed(untimed, read_footage(untimed, stretch, SMALL), SMALL).clock_s
    assert np.std(found_s - delays_s) < 0.4 * np.std(delays_s)


def test_the_sky_is_found_and_no_wall_with_it(truth, log, stretch):
    footage = read_footage(log, stretch, SMALL)
    graph, ours, true = posed(log, footage, replace(SMALL, register=False, adjust=False)), [], []
    for photo in footage.training[::5]:
        lens = footage.lenses[photo.camera]
        ours.append(sky_in(photo, footage, graph))
        true.append(lens.undistorted(np.isinf(truth.depth(lens.camera.name, photo.time_us)) * np.uint8(255)) > 127)
    ours, true = (np.concatenate([mask.ravel() for mask in masks]) for masks in (ours, true))
    assert true[ours].mean() > 0.97 and ours[true].mean() > 0.3


def test_an_actor_shows_where_the_scene_puts_it(studio, truth, scene):
    model = studio.reconstruction
    counts = np.bincount(model.gaussians.node)[FIRST_ACTOR:]
    rows = [np.flatnonzero(scene.tracks.ids == name) for name in model.graph.actors.ids[np.argsort(-counts)]]
    row = next(row[0] for row in rows if len(row) and scene.tracks.valid[row[0], NOW])
    pose, valid = scene.tracks.pose.copy(), scene.tracks.valid.copy()
    pose[row, NOW], valid[row] = to_world(np.array([11.0, 1.5, 0]), scene.pose), False
    placed, absent = (
        replace(scene, tracks=replace(scene.tracks, **part)) for part in ({"pose": pose}, {"valid": valid})
    )
    ours = [studio.image(studio.moment(source, NOW), 0) for source in (placed, absent)]
    theirs = [
        truth.depth("cam_f0", int(scene.times_us[NOW]), actors=Actors.of(source.tracks, NOW))
        for source in (placed, absent)
    ]
    ours, theirs = cv2.absdiff(*ours).max(2) > 20, theirs[0] < theirs[1]
    assert theirs.sum() > 300 and (ours & theirs).sum() > 0.5 * (ours | theirs).sum()


def test_a_start_that_the_drive_never_saw_is_rejected(studio, scene):
    assert rejection(shares_seen(studio, shifted(scene, 0, 1.5)), Gate()) is None
    assert "unseen view" in rejection(shares_seen(studio, shifted(scene, 130, 0)), Gate())


def test_a_bundle_has_the_sources_layout_and_shares_its_history(studio, log, scene, tmp_path):
    bundle = render_bundle(studio, scene, log.scene_at(8), tmp_path)
    assert bundle.views.rig is scene.views.rig and bundle.views.images.keys() == scene.views.images.keys()
    for name, paths in bundle.views.images.items():
        assert bundle.partner_views.images[name][1:] == paths[:-1]
        recorded = [cv2.imread(str(path)) for path in scene.views.images[name]]
        for frame, path in enumerate(paths):
            gaps = [cv2.absdiff(cv2.imread(str(path)), image).mean() for image in recorded]
            assert np.argmin(gaps) == frame
    assert len(list(tmp_path.iterdir())) == 4 * 5


def test_a_light_that_changed_is_declared(studio, log, scene):
    lane = int(
        np.argmin(
            [np.linalg.norm(log.road.lanes.baselines[lane][0] - scene.pose[:2]) for lane in range(len(log.road.lanes))]
        )
    )
    states = np.full((1, len(log.times_us)), Light.GREEN)
    lights = Lights(np.array([lane]), states)
    filmed, green = (
        Studio(studio.reconstruction, replace(log, lights=lights)),
        replace(scene, lights=lights.frames(slice(12))),
    )
    assert unshown_lights(filmed, green) == []
    states[:, -30:] = Light.RED
    assert unshown_lights(filmed, green) == [log.road.lanes.ids[lane]]


def test_ply_has_the_original_layout_and_shows_the_street_as_the_ego_saw_it(studio, scene):
    time_us, graph = int(scene.times_us[NOW]), studio.reconstruction.graph
    content = as_ply(studio.reconstruction, time_us)
    names = ["x", "y", "z", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2", *(f"f_rest_{n}" for n in range(45))]
    names += ["opacity", "scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3"]
    header, _, body = content.partition(b"end_header\n")
    rows = torch.tensor(np.frombuffer(body, "<f4")).view(-1, len(names))
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(rows)}"]
    assert header.decode().splitlines() == lines + [f"property float {name}" for name in names]

    means, _, base, rest, logits, scales, turns = rows.split([3, 3, 3, 45, 1, 3, 4], 1)
    harmonics = torch.cat([base[:, None], rest.view(-1, 3, 15).mT], 1)
    colours = (_spherical_harmonics(3, means, harmonics) + 0.5).clamp_min(0)
    splats = means, turns, scales.exp(), logits[:, 0].sigmoid(), colours
    camera = torch.eye(4)[None], torch.tensor([[[40.0, 0, 32], [0, 40, 16], [0, 0, 1]]]), 64, 32
    theirs = reference.rasterization(*splats, *camera, 0.3, 0.3, False, True, "antialiased", count_pulls=False)[0]
    pose = poses_at(np.array([time_us]), graph.times_us, graph.ego)[0] @ VIEWPOINT
    shot = shot_of(Pinhole(40, 40, 32, 16, 64, 32), pose, graph.actors_at(time_us), graph.actors.present(time_us))
    ours = CpuRasteriser().draw(packed(studio.reconstruction.gaussians, "cpu")[0], shot).image
    assert (ours[:3] - theirs[0].permute(2, 0, 1)).abs().mean() < 1e-3
    assert ours[3, -1].mean() > 10 * ours[3, 0, 32]  # the road is below and near, the sky above and far


def test_a_body_without_a_mask_is_found_kept_out_of_the_street_and_pasted_in(log, stretch, scene, tmp_path):
    rows, columns = np.indices((108, 192))
    bonnet, captures = np.hypot((columns - 96) / 3, rows - 112) < 28, log.recording.images["cam_f0"]
    paths = tuple(tmp_path / f"{path.stem}.png" for path in captures.paths)
    for source, path in zip(captures.paths, paths, strict=True):
        cv2.imwrite(str(path), np.where(bonnet[..., None], np.uint8([20, 20, 200]), cv2.imread(str(source))))
    images = {**log.recording.images, "cam_f0": replace(captures, paths=paths)}
    log = replace(log, recording=replace(log.recording, images=images))
    reconstruct(log, stretch, replace(BRIEF, frames=16)).save(tmp_path / "model.safetensors")
    studio = Studio(Reconstruction.load(tmp_path / "model.safetensors"), log)
    body, moment = studio.lenses[0].body, studio.moment(shifted(scene, 0, 1), NOW)
    assert list(studio.reconstruction.outlines) == ["cam_f0"]
    assert body[bonnet].mean() > 0.98 and bonnet[body].mean() > 0.7
    pasted, street = studio.image(moment, 0), studio.lenses[0].distorted(studio.undistorted(moment, 0))
    assert np.median(pasted[bonnet], 0).tolist() == [200, 20, 20] and np.ptp(np.median(street[bonnet], 0)) < 30


def test_a_parked_ego_reconstructs(log, stretch):
    def held(captures):
        return replace(captures, paths=captures.paths[:1] * len(captures.paths))

    recording = log.recording
    images = {name: held(captures) for name, captures in recording.images.items()}
    poses = np.repeat(recording.ego_to_world[:1], len(recording.ego_to_world), 0)
    parked = replace(recording, ego_to_world=poses, images=images, sweeps=held(recording.sweeps))
    model = reconstruct(replace(log, recording=parked), stretch, replace(BRIEF, adjust=True))
    assert model.quality.reason(Gate()) is None and not model.outlines


def test_a_resumed_run_on_other_threads_gives_the_same_gaussians(log, stretch, tmp_path):
    checkpoint, steps = tmp_path / "checkpoint", []

    def interrupt(phase, done, _):
        if phase == "training" and done > 70:
            raise KeyboardInterrupt

    checkpoint.write_bytes(b"damaged")
    with pytest.raises(KeyboardInterrupt):
        reconstruct(log, stretch, BRIEF, checkpoint, interrupt, CpuRasteriser(1))
    resumed = reconstruct(log, stretch, BRIEF, checkpoint, lambda *now: steps.append(now), CpuRasteriser(1))
    whole = reconstruct(log, stretch, BRIEF, rasteriser=CpuRasteriser(2))
    assert min(done for phase, done, _ in steps if phase == "training") > 40
    np.testing.assert_array_equal(resumed.gaussians.values, whole.gaussians.values)
    with pytest.raises(InputError, match="damaged"):
        Reconstruction.load(log.recording.sweeps.paths[0])


def test_held_out_images_teach_nothing(log, stretch):
    settings = replace(BRIEF, adjust=True, held_out_every=2, steps=40)
    held_out = {photo.path for photo in read_footage(log, stretch, settings).testing}
    images = {
        name: replace(captures, paths=tuple(min(held_out) if path in held_out else path for path in captures.paths))
        for name, captures in log.recording.images.items()
    }
    swapped = reconstruct(replace(log, recording=replace(log.recording, images=images)), stretch, settings)
    plain = reconstruct(log, stretch, settings)
    np.testing.assert_array_equal(swapped.gaussians.values, plain.gaussians.values)
    np.testing.assert_array_equal(swapped.exposure.by_frame, plain.exposure.by_frame)
    assert swapped.quality.psnr < plain.quality.psnr - 1


def test_the_gsplat_path_trains_like_the_cpu_one(log, stretch):
    settings = replace(BRIEF, pixels=2000, frames=6, steps=40)
    rasterisers = CpuRasteriser(), GsplatRasteriser(reference.rasterization, "cpu")
    ours, theirs = (reconstruct(log, stretch, settings, rasteriser=rasteriser) for rasteriser in rasterisers)
    assert ours.quality.psnr == pytest.approx(theirs.quality.psnr, abs=0.15)


def test_the_real_clip_reconstructs_with_its_own_bonnet(shared):
    log = pseudosim.open_dataset(shared / "data/clips/lyft-a005").log("lyft-a005")
    scene = log.scene(log.tokens()[0])
    studio = Studio(reconstruct(log, stretch_of(log, scene.token), replace(SMALL, pixels=9000, frames=32)), log)
    assert studio.reconstruction.quality.psnr > 17
    here, there = (studio.image(studio.moment(source, NOW), 0) for source in (scene, shifted(scene, 0, 2)))
    body = studio.lenses[0].body
    assert (
        here.shape == (512, 612, 3) and (here[body] == there[body]).all() and (here[~body] != there[~body]).mean() > 0.4
    )
