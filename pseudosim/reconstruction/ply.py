"""Export in the PLY layout of 3D Gaussian Splatting, which splat viewers read."""

from io import BytesIO

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured
from plyfile import PlyData, PlyElement
from scipy.spatial.transform import Rotation

from pseudosim.reconstruction.graph import shot_of
from pseudosim.reconstruction.model import Reconstruction
from pseudosim.reconstruction.rasterisers.base import COLOUR, LOG_SCALE, OPACITY, QUATERNION, SHEEN, Pinhole
from pseudosim.reconstruction.rigid import quaternions

DEGREE_0, DEGREE_1 = 0.28209479177387814, 0.4886025119029199  # the spherical harmonics' constants


def as_ply(reconstruction: Reconstruction, time_us: int) -> bytes:
    """The street with the actors of this moment, in metres from `origin`, z up."""
    graph = reconstruction.graph
    _, to_world, shown = shot_of(
        Pinhole(1, 1, 0, 0, 1, 1), np.eye(4), graph.actors_at(time_us), graph.actors.present(time_us)
    )
    values, node = reconstruction.gaussians.take(shown[reconstruction.gaussians.node])
    turn = to_world[node, :3, :3]
    means = np.einsum("nij,nj->ni", turn, values[:, :LOG_SCALE]) + to_world[node, :3, 3]
    x, y, z = (turn @ values[:, SHEEN:].reshape(-1, 3, 3)).swapaxes(0, 1) / DEGREE_1
    own = Rotation.from_quat(np.roll(values[:, QUATERNION:OPACITY], -1, 1)).as_matrix()
    columns = {
        "f_dc": (values[:, COLOUR:SHEEN] - 0.5) / DEGREE_0,
        "f_rest": np.pad(np.stack([-y, z, -x], 2), ((0, 0), (0, 0), (0, 12))).reshape(
            -1, 45
        ),  # viewers expect degree 3
        "scale": values[:, LOG_SCALE:QUATERNION],
        "rot": quaternions(turn @ own),
    }
    names = [
        "x",
        "y",
        "z",
        "opacity",
        *(f"{name}_{index}" for name, part in columns.items() for index in range(part.shape[1])),
    ]
    rows = np.column_stack([means, values[:, OPACITY], *columns.values()]).astype("<f4")
    file = BytesIO()
    PlyData([PlyElement.describe(unstructured_to_structured(rows, names=names), "vertex")]).write(file)
    return file.getvalue()
