import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from PIL import Image

from pseudosim import open_dataset
from pseudosim.array_files import read_arrays
from pseudosim.errors import InputError
from pseudosim.planners.birds_eye import overlap
from pseudosim.planners.calling import call_planner
from pseudosim.planners.camera import training
from pseudosim.planners.camera.backbone import Backbone
from pseudosim.planners.camera.examples import load_examples
from pseudosim.planners.camera.network import Prediction, plans_of
from pseudosim.planners.camera.recipes import camera_recipe
from pseudosim.planners.camera.senses import PATH_M
from pseudosim.planners.learned import training as descent
from pseudosim.planners.learned.weights import weights_path
from pseudosim.planners.loading import load_planner, parse
from pseudosim.planners.observing import observe
from pseudosim.scene.scene import NOW
from pseudosim.scene.sensors import Views
from pseudosim_assets.inputs import models
from pseudosim_assets.outcome import Progress
from pseudosim_assets.resources.home import Home, PlannerSpec
from pseudosim_assets.resources.memo import Memo


def plans(planner, scenes):
    return np.array([plan.poses for plan in call_planner(planner, scenes)])


def with_image(scene, path):
    images = {**scene.views.images, "cam_f0": (path,) * 4}
    return replace(scene, views=Views(scene.views.rig, images))


def test_it_learns_its_logs_drive_and_map(trained, scenes):
    human = np.array([scene.human_plan for scene in scenes])
    ours, straight = (
        np.abs(plans(each, scenes) - human).mean() for each in (trained, load_planner("constant-velocity"))
    )
    assert ours < 0.6 * straight
    both, either = overlap(trained.birds_eye([observe(scenes[0], trained)])[0], scenes[0])
    assert both[0] / either[0] > 0.7


def test_a_plan_depends_on_its_images_but_not_on_its_batch(trained, scenes):
    together = plans(trained, scenes)
    np.testing.assert_allclose(plans(trained, scenes[2:3]), together[2:3], atol=1e-3)
    assert np.abs(plans(trained, [replace(scenes[0], views=scenes[-1].views)]) - together[0]).max() > 0.05


def test_plans_lie_on_the_path_and_go_straight_on_after_it():
    radius, distances = 40, np.array([0, 0, 1, 2, 17.3, 48, 50, 60])
    arc = np.column_stack([radius * np.sin(PATH_M / radius), radius * (1 - np.cos(PATH_M / radius)), PATH_M / radius])
    path = torch.tensor(arc[None])
    (plan,) = plans_of(Prediction(path, path, path, torch.tensor(distances[None])))
    np.testing.assert_allclose(plan[:, 2], distances.clip(max=48) / radius, atol=1e-9)
    np.testing.assert_allclose(np.hypot(plan[:6, 0], plan[:6, 1] - radius), radius, atol=0.02)
    assert np.linalg.norm(plan[7, :2] - plan[5, :2]) == pytest.approx(12, abs=0.01)


@pytest.mark.parametrize("fault", ["missing", "empty", "text", "cut short"])
def test_a_bad_image_is_named_as_a_fault_of_the_data(trained, scenes, tmp_path, fault):
    good, bad = scenes[1].views.images["cam_f0"][NOW], tmp_path / "bad.jpg"
    if fault != "missing":
        bad.write_bytes({"empty": b"", "text": b"not an image", "cut short": good.read_bytes()[:2000]}[fault])
    first, second, third = call_planner(trained, [scenes[0], with_image(scenes[1], bad), scenes[2]])
    assert second.is_data_fault and str(bad) in second.error
    assert first.error is None and third.error is None


def test_an_image_may_be_scaled_but_not_cropped(trained, scenes, tmp_path):
    image = Image.open(scenes[0].views.images["cam_f0"][NOW])
    image.resize((320, 180), Image.Resampling.NEAREST).save(scaled := tmp_path / "scaled.png")
    image.crop((0, 0, 160, 70)).save(cropped := tmp_path / "cropped.png")
    own, larger, cut = call_planner(trained, [scenes[0], *(with_image(scenes[0], path) for path in (scaled, cropped))])
    np.testing.assert_allclose(larger.poses, own.poses, atol=0.01)
    assert cut.error == f"The image {cropped} is 160×70, not 160×90."
    assert cut.is_data_fault


def test_an_interrupted_training_resumes_to_the_same_weights(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_STEPS", 2)
    monkeypatch.setattr(descent, "_REPORT_STEPS", 1)
    recipe = replace(camera_recipe({"variant": "narrow", "source": folder}), steps=4)
    steps = []

    def interrupt(phase, done, total):
        if total == 4:
            steps.append(done)
        if steps == [0, 1, 2, 3]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training.train(recipe, tmp_path, progress=interrupt)
    training.train(recipe, tmp_path, progress=interrupt)
    resumed = weights_path(tmp_path, recipe).read_bytes()
    training.train(recipe, tmp_path)
    assert steps[4:] == [2, 3, 4] and weights_path(tmp_path, recipe).read_bytes() == resumed


def test_training_starts_from_a_backbone_in_a_folder(folder, scenes, tmp_path):
    start = {name: values.numpy() for name, values in Backbone(0, (1, 2, 1)).state_dict().items()}
    safetensors.numpy.save_file(start, tmp_path / "model.safetensors")
    spec = f"latent-transfuser(backbone='{tmp_path}', source='{folder}', folder='{tmp_path}', effort=0.0001)"
    planner, name = load_planner(spec), "layer2.1.conv1.weight"
    assert 0 < np.abs(read_arrays(planner.weights[0])[f"backbone.{name}"] - start[name]).max() < 0.003
    assert np.isfinite(plans(planner, scenes[:1])).all()

    safetensors.numpy.save_file(start | {name: start[name][:1]}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="not a ResNet"):
        load_planner(spec)


def test_a_recipe_follows_its_sources_content_and_not_its_place(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / folder.name)
    recipe = camera_recipe({"source": copy, "effort": 0.5})
    assert recipe.key == camera_recipe({"source": folder, "effort": 0.5}).key != camera_recipe({"effort": 0.5}).key
    assert camera_recipe(parse(recipe.spec)[1]) == recipe
    header = next(copy.glob("*.json"))
    header.write_text(header.read_text() + " ")
    assert camera_recipe({"source": copy, "effort": 0.5}).key != recipe.key


def test_one_changed_image_makes_the_weights_stale_and_extracts_its_log_alone(folder, tmp_path, monkeypatch):
    first, second = (shutil.copytree(folder, tmp_path / "logs" / name) for name in ("first", "second"))
    (first / "log.json").write_text((first / "log.json").read_text() + " ")
    parameters = {"variant": "narrow", "effort": 0.001, "source": str(tmp_path / "logs")}
    home, memo = Home.create(tmp_path / "home"), Memo()
    monkeypatch.setattr("pseudosim_assets.resources.memo._CLOCK_TICK_NS", 0)

    def model():
        return models.model_of(home, PlannerSpec(camera_recipe(parameters).spec, "."), memo)

    before = model()
    assert before.recipe == camera_recipe(parameters)
    models.build([before], 1, Progress())
    with monkeypatch.context() as unreadable:
        unreadable.setattr(type(open_dataset(first).handles["first"]), "read", None)
        unreadable.setattr("pseudosim_assets.resources.memo.content_of", None)
        assert models.model_of(home, PlannerSpec(before.recipe.spec, "."), memo).cause(memo) is None

    next(second.glob("lidar/*")).unlink()
    assert model() == before
    image = sorted(second.glob("cameras/cam_f0/*"))[NOW]
    Image.open(image).rotate(180).save(image)
    assert "not trained yet" in model().cause(memo)
    models.build([model()], 1, Progress())
    assert len(list(before.folder.glob("examples/*"))) == 3
    old, new = (load_examples(before.folder, each.recipe, 1, print).panoramas for each in (before, model()))
    assert np.flatnonzero((old != new).any(axis=(1, 2, 3))).tolist() == [len(old) // 2]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("variant='huge'", "no variant 'huge'"),
        ("epochs=3", "not epochs"),
        ("source=3", "must be in quotes"),
        ("weights='best.safetensors'", "absolute path"),
        ("weights='{}/best.safetensors'", "missing, damaged or renamed"),
        ("backbone='{}'", "has no model.safetensors"),
        ("backbone='{}/absent'", "does not exist"),
    ],
)
def test_wrong_parameters_are_explained(parameters, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_planner(f"latent-transfuser({parameters.format(tmp_path)})")
