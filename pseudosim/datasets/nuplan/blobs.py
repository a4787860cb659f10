"""nuPlan's sensor files."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pseudosim.datasets.checks import reading

# As NAVSIM's agents spell them; logs use capitals.
CAMERAS = ("cam_f0", "cam_l0", "cam_l1", "cam_l2", "cam_r0", "cam_r1", "cam_r2", "cam_b0")
IMAGE_SIZE = (1920, 1080)


def ego_mask(sensors: Path, camera: str) -> Path | None:
    """nuPlan has none, but a user may draw one for its car."""
    path = sensors / "ego_masks" / f"{Path(camera).name}.png"
    return path if path.is_file() else None


def read_pcd(path: Path) -> np.ndarray:
    """The records of a binary point cloud file, with its own field names."""
    with reading(path):
        head, marker, body = path.read_bytes().partition(b"DATA binary\n")
        if not marker:
            raise ValueError("it is not an uncompressed binary .pcd file")
        header = {words[0]: words[1:] for words in map(str.split, head.decode().splitlines()) if words}
        fields = zip(header["FIELDS"], header["TYPE"], header["SIZE"], strict=True)
        record = np.dtype([(name, f"<{kind.lower()}{size}") for name, kind, size in fields])
        return np.frombuffer(body, record, int(header["POINTS"][0]))


def read_sweep(path: Path) -> NDArray[np.float32]:
    cloud = read_pcd(path)
    return np.stack([cloud[axis] for axis in "xyz"], axis=-1).astype(np.float32)
