import cv2
import numpy as np
import pytest

from pseudosim.reconstruction.lenses import Lens, matrix
from pseudosim.scene.sensors import Camera

NUPLAN = np.array([-0.356123, 0.172545, -0.00213, 0.000464, -0.05231])
INTRINSICS = np.array([[772.5, 0, 480], [0, 772.5, 280], [0, 0, 1]])


def spot(centre, size, sigma):
    columns, rows = np.meshgrid(np.arange(size[0]) - centre[0], np.arange(size[1]) - centre[1])
    return np.rint(255 * np.exp(-(columns**2 + rows**2) / (2 * sigma**2))).astype(np.uint8)


def centre_of(image):
    moments = cv2.moments(image)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


@pytest.mark.parametrize("distortion", [NUPLAN, np.zeros(5)], ids=["nuplan", "pinhole"])
@pytest.mark.parametrize("point", [(0, 0, 1.0), (-0.55, -0.3, 1), (0.56, 0.28, 1)])
def test_a_point_lands_where_opencv_projects_it(distortion, point):
    lens = Lens(Camera("front", 960, 540, INTRINSICS, distortion, np.eye(4)), 130_000)
    recorded = cv2.projectPoints(np.array([point]), np.zeros(3), np.zeros(3), INTRINSICS, distortion)[0].ravel()
    drawn = (matrix(lens.pinhole) @ point)[:2]
    np.testing.assert_allclose(centre_of(lens.undistorted(spot(recorded, (960, 540), 4))), drawn, atol=0.1)
    np.testing.assert_allclose(centre_of(lens.distorted(spot(drawn, lens.pinhole[4:], 2))), recorded, atol=0.2)


def test_the_whole_view_survives_and_the_border_is_masked():
    lens = Lens(Camera("front", 960, 540, INTRINSICS, NUPLAN, np.eye(4)), 130_000)
    assert (lens.distorted(lens.usable.astype(np.uint8) * 255)[3:-3, 3:-3] > 100).all()
    assert not lens.usable[0, lens.pinhole.width // 2] and lens.usable.mean() > 0.8
