"""Argoverse 2 sensor logs: boxes in the ego frame at 10 Hz, poses at their own rate, cameras and LiDAR."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import feather

from pseudosim.datasets.argoverse import POSES
from pseudosim.datasets.argoverse.maps import read_map
from pseudosim.datasets.argoverse.tables import FUSION, Columns, poses_of, read_columns, stacked
from pseudosim.datasets.checks import ascending, reading
from pseudosim.datasets.derive.log import assemble_log
from pseudosim.datasets.derive.motion import BoxRows
from pseudosim.datasets.derive.parking import with_parking
from pseudosim.datasets.rigid import moved, planar, x_axes
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.log import Log
from pseudosim.scene.sensors import Camera, Captures, Recording, SensorRig
from pseudosim.scene.tracks import Kind

POSE_TOLERANCE_US = 10_000
_CATEGORIES = {
    Kind.VEHICLE: "REGULAR_VEHICLE LARGE_VEHICLE BUS ARTICULATED_BUS SCHOOL_BUS BOX_TRUCK TRUCK TRUCK_CAB "
    "VEHICULAR_TRAILER RAILED_VEHICLE",
    Kind.BICYCLE: "BICYCLE BICYCLIST MOTORCYCLE MOTORCYCLIST WHEELED_DEVICE WHEELED_RIDER",
    Kind.PEDESTRIAN: "PEDESTRIAN OFFICIAL_SIGNALER STROLLER WHEELCHAIR DOG ANIMAL",
    Kind.TRAFFIC_CONE: "CONSTRUCTION_CONE CONSTRUCTION_BARREL",
    Kind.BARRIER: "BOLLARD",
    Kind.CZONE_SIGN: "MESSAGE_BOARD_TRAILER TRAFFIC_LIGHT_TRAILER MOBILE_PEDESTRIAN_CROSSING_SIGN",
}
KINDS = {name: int(kind) for kind, names in _CATEGORIES.items() for name in names.split()}


def read_sensor_log(name: str, folder: Path, annotations: Path, map_file: Path) -> Log:
    road = read_map(map_file, name)
    with reading(folder / POSES):
        columns = read_columns(folder / POSES)
        pose_times, rows = np.unique(columns["timestamp_ns"] // 1000, return_index=True)  # some lie 1 ns apart
        pose_times, ego_to_world = ascending(pose_times, "timestamp_ns"), poses_of(columns)[rows]
    recording = _recording(folder, pose_times, ego_to_world)
    with reading(annotations):
        columns = read_columns(annotations)
        labelled = columns["timestamp_ns"] // 1000
        times_us = ascending(np.unique(labelled), "timestamp_ns")
        at_frames = ego_to_world[_nearest(pose_times, times_us)]
        others = np.flatnonzero(columns["category"].mapped("EGO_VEHICLE".__ne__, bool))
        frame = np.searchsorted(times_us, labelled[others])
        places = stacked(columns, "tx_m", "ty_m", "tz_m")[others]
        forward = x_axes(stacked(columns, "qw", "qx", "qy", "qz")[others])
        to_world = at_frames[frame, :3]
        x, y = np.einsum("nij,nj->in", to_world[:, :2, :3], forward)
        boxes = BoxRows(
            frame=frame,
            track=columns["track_uuid"].rows(others),
            kind=columns["category"].rows(others).mapped(lambda name: KINDS.get(name, Kind.GENERIC_OBJECT), np.int64),
            size=stacked(columns, "length_m", "width_m", "height_m")[others],
            centre=moved(to_world, places),
            heading=np.arctan2(y, x),
        )
        del columns, to_world
        return with_parking(assemble_log(name, road, FUSION, times_us, planar(at_frames), boxes, recording=recording))


def _nearest(pose_times: Ints, times_us: Ints) -> Ints:
    rows = np.searchsorted(pose_times[:-1] + np.diff(pose_times) // 2, times_us)
    missing = np.abs(pose_times[rows] - times_us) > POSE_TOLERANCE_US
    if missing.any():
        raise ValueError(f"{POSES} has no pose for its boxes at {times_us[missing][0] * 1000} ns")
    return rows


def read_sweep(path: Path) -> NDArray[np.float32]:
    with reading(path, pa.ArrowException):
        table = feather.read_table(path, columns=["x", "y", "z"])
        return np.stack([column.to_numpy() for column in table.columns], axis=-1).astype(np.float32)


def _captures(folder: Path, suffix: str) -> Captures:
    files = sorted((int(file.stem), file) for file in folder.glob(f"*{suffix}") if file.stem.isdecimal())
    return Captures(np.array([time // 1000 for time, _ in files], np.int64), tuple(file for _, file in files))


def _sensor_names(columns: Columns) -> list[str]:
    return columns["sensor_name"].mapped(str, object).tolist()


def _recording(folder: Path, pose_times: Ints, ego_to_world: Floats) -> Recording | None:
    if not (folder / "sensors").is_dir():
        return None
    with reading(path := folder / "calibration" / "egovehicle_SE3_sensor.feather"):
        columns = read_columns(path)
        mounts = dict(zip(_sensor_names(columns), poses_of(columns), strict=True))
    cameras, images = [], {}
    with reading(path := folder / "calibration" / "intrinsics.feather"):
        columns = read_columns(path)
        lenses = stacked(columns, "fx_px", "fy_px", "cx_px", "cy_px", "width_px", "height_px")
        for name, (fx, fy, cx, cy, width, height) in zip(_sensor_names(columns), lenses, strict=True):
            captures = _captures(folder / "sensors" / "cameras" / Path(name).name, ".jpg")
            if captures.paths:
                images[name] = captures
                mask = folder / "ego_masks" / f"{Path(name).name}.png"
                intrinsics = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
                distortion = np.zeros(5)  # the released images are rectified, whatever k1 to k3 say
                body = mask if mask.is_file() else None
                cameras.append(Camera(name, int(width), int(height), intrinsics, distortion, mounts[name], body))
    rig = SensorRig(tuple(cameras), mounts.get("up_lidar"))
    return Recording(
        rig, pose_times, ego_to_world, images, _captures(folder / "sensors" / "lidar", ".feather"), read_sweep
    )
