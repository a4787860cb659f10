"""nuPlan's own logs: one SQLite file each, at 20 Hz."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from pseudosim.datasets.checks import ascending, numbers, reading
from pseudosim.datasets.dataset import SearchableLog
from pseudosim.datasets.derive.keyframes import without_broken
from pseudosim.datasets.derive.route import routes_and_commands
from pseudosim.datasets.nuplan import labels
from pseudosim.datasets.nuplan.blobs import CAMERAS, ego_mask, read_sweep
from pseudosim.datasets.nuplan.frames import blob
from pseudosim.datasets.nuplan.geopackage import connect
from pseudosim.datasets.nuplan.maps import find_maps, load_map, map_files
from pseudosim.datasets.pickles import unpickle
from pseudosim.datasets.rigid import planar_as_nuplan, transforms
from pseudosim.scene.arrays import Floats, Ints, Ragged, offsets_of
from pseudosim.scene.lights import Light, Lights
from pseudosim.scene.log import Keyframes, Log
from pseudosim.scene.road import RoadMap
from pseudosim.scene.sensors import Camera, Captures, Recording, SensorRig
from pseudosim.scene.tracks import Boxes, Kind
from pseudosim.scene.vehicle import PACIFICA

LAYOUT = """nuPlan
  <log>.db, or nuplan-v1.1/splits/<split>/<log>.db, with maps as for NAVSIM
  nuplan-v1.1/sensor_blobs/<log>/ (optional)"""
SWEEPS_PER_KEYFRAME = 10
IMAGE_REACH_US = 50_000
_PATTERNS = ("*.db", "*/*.db", "splits/*/*.db", "nuplan-v*/splits/*/*.db")
_LISTS = {f"nuplan.database.common.data_types.{name}": list for name in ("Translation", "Rotation", "CameraIntrinsic")}
_POSE = "qw, qx, qy, qz, x, y, z"


@dataclass(frozen=True)
class NuplanLog(SearchableLog):
    maps: Path | None
    sensors: Path | None

    def _query(self, sql: str, *values: object) -> list[tuple]:
        with reading(self.path, sqlite3.Error), closing(connect(self.path)) as database:
            return database.execute(sql, values).fetchall()

    def files(self) -> list[Path]:
        maps = [map_files(self.maps).get(name) for (name,) in self._query("select map_version from log")]
        return [self.path, *(path for path in maps if path and path.is_file())]

    def may_hold(self, token: str) -> bool:
        return bool(self._query("select 1 from lidar_pc where lower(hex(token)) = ?", token))

    def read(self) -> Log:
        with reading(self.path, sqlite3.Error), closing(connect(self.path)) as database:
            road = load_map(self.maps, database.execute("select map_version from log").fetchone()[0], self.path)
            sweeps = database.execute(
                f"select pc.timestamp, pc.rowid, lower(hex(pc.token)), roadblock_ids, {_POSE}, vx, vy, acceleration_x,"
                " acceleration_y from lidar_pc pc left join ego_pose pose on pose.token = pc.ego_pose_token"
                " left join scene on scene.token = pc.scene_token order by pc.timestamp"
            ).fetchall()
            times_us = ascending([row[0] for row in sweeps], "lidar_pc.timestamp")
            motion = numbers([row[4:] for row in sweeps], "ego_pose", -1, 11)
            ego = np.c_[planar_as_nuplan(transforms(motion[:, :4], motion[:, 4:7])), motion[:, 7:]]
            sweep_rows = np.array([row[1] for row in sweeps])
            frames = np.arange(_first_keyframe(database, times_us), len(sweeps), SWEEPS_PER_KEYFRAME)
            listed = [tuple((sweeps[frame][3] or "").replace(",", " ").split()) for frame in frames]
            routes = labels.routes(road, listed)
            keyframes = Keyframes(
                frames=frames,
                tokens=np.array([sweeps[frame][2] for frame in frames], str),
                routes=without_broken(routes, times_us[frames]),
                commands=_commands(road, ego[frames, :3], routes),
            )
            boxes, lights = _boxes(database, sweep_rows), _lights(database, road, sweep_rows)
            recording = _recording(database, self.sensors, self.path) if self.sensors else None
            return Log(self.name, road, PACIFICA, times_us, ego, boxes, lights, keyframes, recording)


def _places(rowids: Ints, wanted: Ints) -> Ints:
    order = np.argsort(rowids)
    return order[np.searchsorted(rowids, wanted, sorter=order)]


def _image_times(database: sqlite3.Connection) -> dict[str, Ints]:
    times = defaultdict(list)
    for channel, time in database.execute(
        "select lower(channel), timestamp from image join camera on camera.token = camera_token order by timestamp"
    ):
        times[channel].append(time)
    return {channel: np.array(listed) for channel, listed in times.items()}


def _first_keyframe(database: sqlite3.Connection, times_us: Ints) -> int:
    """Where OpenScene starts, so that both name the same scenes: with all cameras on, in step with the front one."""
    images = _image_times(database)
    if any(name not in images for name in CAMERAS):
        return 0
    first = int(np.searchsorted(times_us, max(images[name][0] for name in CAMERAS) - IMAGE_REACH_US))
    gaps = [np.abs(images["cam_f0"] - time).min() for time in times_us[first : first + 2]]
    return first + int(np.argmin(gaps)) if gaps else 0


def _commands(road: RoadMap, poses: Floats, routes: Ragged) -> Ints:
    runs = groupby(range(len(poses)), lambda index: routes[index].tolist())
    return np.concatenate([routes_and_commands(road, poses[list(run)], route)[1] for route, run in runs])


def _boxes(database: sqlite3.Connection, sweep_rows: Ints) -> Boxes:
    tracks = database.execute(
        "select track.rowid, lower(hex(track.token)), name from track join category on category.token = category_token"
    ).fetchall()
    rows = database.execute(
        "select pc.rowid, track.rowid, box.length, box.width, box.height, x, y, z, yaw, ifnull(vx, 0), ifnull(vy, 0)"
        " from lidar_box box cross join lidar_pc pc on pc.token = lidar_pc_token"
        " cross join track on track.token = track_token order by box.rowid"
    )
    table = numbers(np.fromiter(rows, np.dtype((np.float64, 11))), "lidar_box", -1, 11)
    frame = _places(sweep_rows, table[:, 0].astype(np.int64))
    table = table[np.argsort(frame, kind="stable")]
    track = _places(np.array([row[0] for row in tracks], np.int64), table[:, 1].astype(np.int64))
    kind = labels.kinds(row[2] for row in tracks)[track]
    return Boxes(
        track_ids=np.array([row[1] for row in tracks], str),
        offsets=offsets_of(np.bincount(frame, minlength=len(sweep_rows))),
        track=track,
        kind=kind,
        size=table[:, 2:5].copy(),
        pose=table[:, [5, 6, 8]],
        velocity=np.where(kind[:, None] > Kind.BICYCLE, 0.0, table[:, 9:]),
        centre=table[:, 5:8].copy(),
    )


def _lights(database: sqlite3.Connection, road: RoadMap, sweep_rows: Ints) -> Lights:
    reports = defaultdict(list)
    for sweep, connector, status in database.execute(
        "select pc.rowid, lane_connector_id, upper(status) from traffic_light_status"
        " join lidar_pc pc on pc.token = lidar_pc_token"
    ):
        reports[sweep].append((connector, Light.__members__.get(status, Light.UNKNOWN)))
    return labels.lights(road, [reports[sweep] for sweep in sweep_rows.tolist()])


def _recording(database: sqlite3.Connection, folder: Path, origin: Path) -> Recording:
    def captures(query: str, *values: object) -> Captures:
        rows = database.execute(f"{query} order by timestamp", values).fetchall()
        return Captures(np.array([time for time, _ in rows], np.int64), tuple(blob(folder, name) for _, name in rows))

    def calibration(pickled: bytes, field: str, *shape: int) -> Floats:
        return numbers(unpickle(pickled, f"camera.{field} in {origin}", _LISTS), f"camera.{field}", *shape)

    cameras, images = [], {}
    for token, name, width, height, lens, distortion, rotation, translation in database.execute(
        "select token, lower(channel), width, height, intrinsic, distortion, rotation, translation from camera"
        " order by channel"
    ).fetchall():
        mount = transforms(calibration(rotation, "rotation", 4), calibration(translation, "translation", 3))
        lens, distortion = calibration(lens, "intrinsic", 3, 3), calibration(distortion, "distortion", 5)
        cameras.append(Camera(name, width, height, lens, distortion, mount, ego_mask(folder, name)))
        images[name] = captures("select timestamp, filename_jpg from image where camera_token = ?", token)
    rows = database.execute(f"select timestamp, {_POSE} from ego_pose group by timestamp order by timestamp").fetchall()
    poses = numbers([row[1:] for row in rows], "ego_pose", -1, 7)
    times_us, sweeps = np.array([row[0] for row in rows]), captures("select timestamp, filename from lidar_pc")
    rig = SensorRig(tuple(cameras))
    return Recording(rig, times_us, transforms(poses[:, :4], poses[:, 4:]), images, sweeps, read_sweep)


def _sensor_folder(log: Path) -> Path | None:
    folders = (parent / "sensor_blobs" for parent in log.parents[:3])
    return next((folder for folder in folders if (folder / log.stem).is_dir()), None)


def find_logs(path: Path, maps: Path | None) -> list[NuplanLog]:
    found = [path] if path.suffix == ".db" else [file for pattern in _PATTERNS for file in path.glob(pattern)]
    logs = (file for file in sorted(found) if not file.name.startswith(".") and file.name != "Thumbs.db")
    maps = find_maps(path, maps)
    by_name = {file.stem: file for file in logs}  # mini repeats trainval
    return [NuplanLog(name, file, maps, _sensor_folder(file)) for name, file in by_name.items()]
