from dataclasses import replace

import cv2
import numpy as np
import pytest

import pseudosim
from pseudosim.errors import InputError
from pseudosim.reconstruction.checks import check_sensors
from pseudosim.reconstruction.faults import Unusable
from pseudosim.reconstruction.footage import read_footage
from pseudosim.reconstruction.settings import PRESETS, Recipe, Settings
from pseudosim.reconstruction.stretches import stretch_of
from pseudosim.scene.sensors import Captures


def checked(log, stretch, **changes):
    footage = read_footage(replace(log, recording=replace(log.recording, **changes)), stretch, Settings())
    check_sensors(footage)
    return footage


def with_left(log, **changes):
    return {"images": {**log.recording.images, "cam_l0": replace(log.recording.images["cam_l0"], **changes)}}


def half_covered(image, _):
    image[:, : image.shape[1] // 2] = 8
    return image


SPOILERS = {
    "frozen": lambda _, first: first,
    "blocked": lambda image, _: image // 20,
    "blocked lens": half_covered,
    "blurred": lambda image, _: cv2.GaussianBlur(image, (0, 0), 4),
    "flared": lambda image, _: cv2.add(image, (220, 220, 220, 0)),
}


@pytest.mark.parametrize("word", SPOILERS)
def test_a_spoilt_camera_is_named_with_a_picture(log, stretch, tmp_path, word):
    images = [cv2.imread(str(path)) for path in log.recording.images["cam_l0"].paths]
    paths = tuple(tmp_path / f"{index}.jpg" for index in range(len(images)))
    for path, image in zip(paths, images, strict=True):
        cv2.imwrite(str(path), SPOILERS[word](image, images[0]))
    with pytest.raises(Unusable, match=f"^{word}.*cam_l0") as caught:
        checked(log, stretch, **with_left(log, paths=paths))
    assert caught.value.picture in paths


def test_a_few_bad_files_are_left_out_and_many_filter_the_scene(log, stretch, tmp_path):
    paths = list(log.recording.images["cam_l0"].paths)
    (tmp_path / "cut.jpg").write_bytes(paths[1].read_bytes()[:900])
    paths[1:3] = tmp_path / "cut.jpg", tmp_path / "gone.jpg"
    footage = checked(log, stretch, **with_left(log, paths=tuple(paths)))
    assert [photo.path for photo in footage.photos if photo.fault and photo.path] == paths[1:3]
    paths[3:12] = [tmp_path / f"{index}.jpg" for index in range(9)]
    with pytest.raises(Unusable, match=r"^missing.*cam_l0"):
        checked(log, stretch, **with_left(log, paths=tuple(paths)))


def test_images_may_be_stored_at_another_scale(log, stretch, tmp_path):
    paths = tuple(tmp_path / f"{path.stem}.png" for path in log.recording.images["cam_l0"].paths)
    for source, path in zip(log.recording.images["cam_l0"].paths, paths, strict=True):
        cv2.imwrite(str(path), cv2.imread(str(source)).repeat(2, 0).repeat(2, 1))
    own, scaled = checked(log, stretch), checked(log, stretch, **with_left(log, paths=paths))
    np.testing.assert_array_equal(own.photos[5].picture, scaled.photos[5].picture)
    assert scaled.photos[5].path in paths


def test_what_is_too_large_is_refused_before_an_image_is_read(log, stretch, monkeypatch):
    monkeypatch.setattr("pseudosim.reconstruction.footage.read_image", None)
    rig = log.recording.rig
    for message, cameras in {
        "at most 32 cameras": rig.cameras * 9,
        "cam_f0 has 9000×5000": (replace(rig.cameras[0], width=9000, height=5000),),
    }.items():
        with pytest.raises(InputError, match=message):
            checked(log, stretch, rig=replace(rig, cameras=cameras))
    monkeypatch.setattr("os.sysconf", lambda name: 4096 if name == "SC_PAGE_SIZE" else 250_000)
    with pytest.raises(InputError, match="the machine has 1"):
        checked(log, stretch)


def test_a_dense_sweep_is_thinned(log, stretch, monkeypatch):
    monkeypatch.setattr("pseudosim.reconstruction.footage.MOST_POINTS", 2000)
    assert all(1800 < len(sweep) <= 2000 for sweep in checked(log, stretch).sweeps)


def test_bad_clocks_and_thin_lidar(log, stretch):
    recording, times = log.recording, log.recording.images["cam_l0"].times_us
    jumping = recording.ego_to_world.copy()
    jumping[len(jumping) // 2 :, 0, 3] += 1e5
    faults = [
        ("bad poses", {"ego_to_world": jumping}),
        ("bad timestamps.*cam_l0", with_left(log, times_us=times[::-1])),
        ("missing frames.*cam_l0", with_left(log, times_us=times + 3_600_000_000)),
        ("missing frames.*cam_l0", with_left(log, times_us=times[:8], paths=recording.images["cam_l0"].paths[:8])),
        ("bad timestamps.*poses", {"pose_times_us": recording.pose_times_us + 5_000_000}),
        ("too little LiDAR", {"read_sweep": lambda path: recording.read_sweep(path)[:200]}),
        ("too little LiDAR", {"sweeps": Captures(np.empty(0, np.int64), ())}),
    ]
    for reason, changes in faults:
        with pytest.raises(Unusable, match=reason):
            checked(log, stretch, **changes)
    with pytest.raises(Unusable, match="no sensors"):
        read_footage(replace(log, recording=None), stretch, Settings())


def test_the_real_clip_passes_and_is_one_stretch(shared):
    log = pseudosim.open_dataset(shared / "data/clips/lyft-a005").log("lyft-a005")
    (stretch,) = {stretch_of(log, token) for token in log.tokens()}
    footage = checked(log, stretch)
    assert footage.lenses[0].pinhole[4:] == (306, 256) and 0.7 < footage.lenses[0].usable.mean() < 0.9
    assert len(footage.photos) == 6 * 64 and sum(bool(photo.fault) for photo in footage.photos) <= 4


def test_the_real_clips_body_is_found_where_its_masks_have_it(shared):
    log = pseudosim.open_dataset(shared / "data/clips/lyft-a005").log("lyft-a005")
    rig = log.recording.rig
    bare = replace(rig, cameras=tuple(replace(camera, ego_mask=None) for camera in rig.cameras))
    for lens, camera in zip(checked(log, stretch_of(log, log.tokens()[0]), rig=bare).lenses, rig.cameras, strict=True):
        drawn = cv2.imread(str(camera.ego_mask), cv2.IMREAD_GRAYSCALE) > 127
        assert (lens.body & drawn).sum() > 0.95 * (lens.body | drawn).sum()


def test_a_recipe_overrides_its_preset():
    assert Recipe("quick", steps=40, adjust=False).settings() == replace(PRESETS["quick"], steps=40, adjust=False)
    with pytest.raises(InputError, match="steps"):
        Recipe(steps=-1)
    with pytest.raises(InputError, match="frames must be from 6 to 1,000"):
        Recipe(frames=5000)
