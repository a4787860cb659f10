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


def test_bad_clocks_and_thin_lidar(log, stretch):
    recording, times = log.recording, log.recording.images["cam_l0"].times_us
    faults = [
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


def test_a_recipe_overrides_its_preset():
    assert Recipe("quick", steps=40, adjust=False).settings() == replace(PRESETS["quick"], steps=40, adjust=False)
    with pytest.raises(InputError, match="steps"):
        Recipe(steps=-1)
