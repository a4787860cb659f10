"""A camera planner on an official split, whose images pseudosim did not make."""

import cv2
import numpy as np
import pytest

from pseudosim.errors import InputError
from pseudosim.navsim.benchmark import open_benchmark
from pseudosim_assets.inputs.registry import add_planner, add_source
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.settings import write_setting
from pseudosim_assets.run import run
from pseudosim_assets.survey import Survey
from tests.navsim.small_split import small_split
from tests.workflow.support import column, stale

LOOKER = """
import numpy as np

from pseudosim import Planner


class Looker(Planner):
    sees, cameras = ("cameras",), ["cam_f0"]

    def plan(self, observations):
        speeds = [seen.cameras["cam_f0"].images[3][..., 0].mean() / 25 for seen in observations]
        return [np.outer(np.arange(1, 9) / 2, [speed, 0, 0]) for speed in speeds]
"""


def add_looker(home):
    (home.root / "looker.py").write_text(LOOKER)
    add_planner(home, f"{home.root}/looker.py:Looker")


@pytest.fixture
def official(tmp_path):
    """A home, and the present image of its first start."""
    _, split = small_split(tmp_path)
    home = Home.create(tmp_path / "home")
    write_setting(home, "compute.workers", "1")
    add_source(home, tmp_path / "root", split=split)
    add_looker(home)
    benchmark = open_benchmark(tmp_path / "root", split)
    scene = benchmark.scenes[0]
    return home, scene.starts[0][0].scene(benchmark.dataset.log(scene.log)).views.images["cam_f0"][3]


def test_a_changed_stage_two_image_is_planned_again(official):
    home, image = official
    assert not run(home).failed
    before = column(home, "select poses from planner_outputs order by scene, start")
    image.unlink()
    cv2.imwrite(str(image), np.zeros((36, 64, 3), np.uint8))
    causes = {cause for state in Survey(home).states() for cause in state.verdict("planner_outputs").stale.items()}
    assert {(part[0], cause) for part, cause in causes} == {("2", "an image of the split changed")}
    assert not run(home).failed
    assert column(home, "select poses from planner_outputs order by scene, start") != before
    assert stale(home) == {}


def test_missing_images_are_listed_before_any_work(official):
    home, image = official
    image.unlink()
    with pytest.raises(InputError, match=rf"Missing images \(1\):\n.*{image.name}"):
        run(home)
    assert not list(home.store.glob("*/*"))


def test_a_camera_planner_in_a_home_without_images_is_an_error(home):
    add_looker(home)
    (failure,) = run(home).failed
    assert "needs cameras, and no source has images" in failure.error
