"""The images and LiDAR sweeps of an open log. Each file is named after its time in microseconds."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from pseudosim.datasets.checks import reading
from pseudosim.datasets.open_format.ego import EgoRows
from pseudosim.datasets.open_format.header import Calibration, Header
from pseudosim.datasets.open_format.problems import Problems
from pseudosim.scene.sensors import Camera, Captures, Recording, SensorRig

IMAGES = (".jpg", ".jpeg", ".png")


def read_recording(folder: Path, header: Header, ego: EgoRows, problems: Problems) -> Recording | None:
    for stray in sorted(folder.glob("cameras/[!.]*/")):
        if stray.name not in header.cameras:
            problems.add(stray, "log.json has no calibration for this camera")
    images = {name: _captures(folder / "cameras" / name, IMAGES, ego, problems) for name in header.cameras}
    sweeps = _captures(folder / "lidar", (".parquet",), ego, problems)
    if not any(len(captures.paths) for captures in (sweeps, *images.values())):
        return None
    masks = {name: folder / "masks" / f"{name}.png" for name in header.cameras}
    cameras = [camera_of(name, header.cameras[name], mask if mask.is_file() else None) for name, mask in masks.items()]
    rig = SensorRig(tuple(cameras), None if header.lidar_to_ego is None else np.array(header.lidar_to_ego))
    return Recording(rig, ego.times_us, ego.to_world, images, sweeps, read_sweep)


def camera_of(name: str, lens: Calibration, mask: Path | None = None) -> Camera:
    intrinsics = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    return Camera(
        name, lens.width, lens.height, intrinsics, np.array(lens.distortion, float), np.array(lens.to_ego), mask
    )


def read_sweep(path: Path) -> NDArray[np.float32]:
    with reading(path, pa.ArrowException), pq.ParquetFile(path) as file:
        table = file.read(use_threads=False)
        return np.column_stack([table[axis].to_numpy() for axis in "xyz"]).astype(np.float32)


def _captures(folder: Path, suffixes: tuple[str, ...], ego: EgoRows, problems: Problems) -> Captures:
    files = [file for file in sorted(folder.glob("[!.]*")) if file.suffix.lower() in suffixes]
    misnamed = [file for file in files if not (file.stem.isdecimal() and len(file.stem) < 19)]
    if misnamed:
        others = f", as must {len(misnamed) - 1} more beside it" if misnamed[1:] else ""
        problems.add(misnamed[0], f"it must be named after its time in microseconds{others}")
        files = []
    files.sort(key=lambda file: int(file.stem))
    times = np.array([int(file.stem) for file in files], np.int64)
    if len(times) and not ((times >= ego.times_us[0]) & (times <= ego.times_us[-1])).any():
        problems.add(folder, "no file is named after a time, in microseconds, within the ego's times")
    return Captures(times, tuple(files))
