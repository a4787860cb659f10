"""Export in the PLY layout of 3D Gaussian Splatting. Its own viewer reads no names, so the order matters too."""

from io import BytesIO

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured
from plyfile import PlyData, PlyElement
from scipy.spatial.transform import Rotation

from pseudosim.reconstruction.graph import nodes_seen_from
from pseudosim.reconstruction.model import Reconstruction
from pseudosim.reconstruction.rasterisers.base import COLOUR, LOG_SCALE, OPACITY, QUATERNION, SHEEN
from pseudosim.reconstruction.rigid import poses_at, quaternions

DEGREE_0, DEGREE_1 = 0.28209479177387814, 0.4886025119029199  # the spherical harmonics' constants
HIGHER_DEGREES = 12  # coefficients; viewers expect degree 3
# Viewers open a file in a camera's axes, x right, y down and z ahead. This one is above the ego's rear axle.
VIEWPOINT = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1.5], [0, 0, 0, 1]])


def as_ply(reconstruction: Reconstruction, time_us: int) -> bytes:
    """The street and the actors of this moment, in metres from the ego's `VIEWPOINT`."""
    graph = reconstruction.graph
    camera = poses_at(np.array([time_us]), graph.times_us, graph.ego)[0] @ VIEWPOINT
    to_camera, shown = nodes_seen_from(camera, graph.actors_at(time_us), graph.actors.present(time_us))
    values, node = reconstruction.gaussians.take(shown[reconstruction.gaussians.node])
    turn = to_camera[node, :3, :3]
    means = np.einsum("nij,nj->ni", turn, values[:, :LOG_SCALE]) + to_camera[node, :3, 3]
    x, y, z = (turn @ values[:, SHEEN:].reshape(-1, 3, 3)).swapaxes(0, 1) / DEGREE_1
    rest = np.pad(np.stack([-y, z, -x], 2), ((0, 0), (0, 0), (0, HIGHER_DEGREES))).reshape(len(node), -1)
    own = Rotation.from_quat(np.roll(values[:, QUATERNION:OPACITY], -1, 1)).as_matrix()
    columns = {
        **dict(zip(("x", "y", "z"), means.T, strict=True)),
        **dict.fromkeys(("nx", "ny", "nz"), np.zeros(len(node))),
        **_numbered("f_dc", (values[:, COLOUR:SHEEN] - 0.5) / DEGREE_0),
        **_numbered("f_rest", rest),
        "opacity": values[:, OPACITY],
        **_numbered("scale", values[:, LOG_SCALE:QUATERNION]),
        **_numbered("rot", quaternions(turn @ own)),
    }
    rows = unstructured_to_structured(np.stack(list(columns.values()), 1, dtype="<f4"), names=list(columns))
    file = BytesIO()
    PlyData([PlyElement.describe(rows, "vertex")], byte_order="<").write(file)
    return file.getvalue()


def _numbered(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}_{index}": column for index, column in enumerate(values.T)}
