import numpy as np
import pytest

from pseudosim.reconstruction.bodywork import outline_in
from pseudosim.reconstruction.lenses import Lens
from pseudosim.reconstruction.rigid import upright
from pseudosim.scene.poses import wrap
from pseudosim.scene.sensors import Camera

WIDTH, HEIGHT, FOCAL = 640, 360, 400.0
MOUNT = np.array([[0, 0, 1, 1.5], [-1, 0, 0, 0], [0, -1, 0, 1.5], [0, 0, 0, 1]])


def outline_on_a_bend(radius, yaw, bonnet_rows=0):
    """Solid lines and kerbs keep their pixels for as long as the bend lasts."""
    to_ego = upright(np.array([0, 0, 0, yaw])) @ MOUNT
    intrinsics = np.array([[FOCAL, 0, WIDTH / 2], [0, FOCAL, HEIGHT / 2], [0, 0, 1]])
    rows, columns = np.indices((HEIGHT, WIDTH))
    rays = np.stack([columns, rows, np.ones_like(rows)], axis=-1) @ (to_ego[:3, :3] @ np.linalg.inv(intrinsics)).T
    road = to_ego[:3, 3] + rays * 1.83 / np.maximum(-rays[..., 2:], 1e-6)
    aside = np.abs(abs(radius) - np.hypot(road[..., 0], radius - road[..., 1]))
    grey = np.select([rows >= HEIGHT - bonnet_rows, np.abs(aside - 1.75) < 0.08, aside > 3], [20, 230, 170], 90)
    picture, driven_m = np.dstack([grey.astype(np.uint8)] * 3), np.arange(20) * 2.0
    lens = Lens(Camera("camera", WIDTH, HEIGHT, intrinsics, np.zeros(5), to_ego), WIDTH * HEIGHT)
    return outline_in([picture] * 20, driven_m, wrap(3 + driven_m / radius), lens)


@pytest.mark.parametrize("yaw", [0.0, 1.0, np.pi])
@pytest.mark.parametrize("radius", [1e5, 100, -30, 15])
def test_the_lines_of_a_steady_bend_are_not_the_body(radius, yaw):
    assert outline_on_a_bend(radius, yaw) is None


def test_a_bonnet_is_found_on_a_bend():
    assert np.median(outline_on_a_bend(100, 0.0, bonnet_rows=54)) == pytest.approx(0.85, abs=0.03)
