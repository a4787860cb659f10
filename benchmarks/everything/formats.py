"""An open log, written again in each other format that pseudosim reads. Only what the readers use is there."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from pseudosim.datasets.argoverse.sensor import KINDS
from pseudosim.navsim.classes import official_pickle
from pseudosim.navsim.export.maps import MapsFolder
from pseudosim.navsim.export.records import log_frames
from pseudosim.scene.lights import Light
from pseudosim.scene.poses import to_local
from pseudosim.scene.tracks import Kind


def _table(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path)
    shapes = table.columns.intersection(["centre", "left", "right", "geometry"])
    return table.assign(**{name: shapely.from_wkb(table[name]) for name in shapes})


def write_csv(source: Path, folder: Path) -> None:
    (folder / "map").mkdir(parents=True)
    shutil.copy(source / "log.json", folder)
    for path in source.rglob("*.parquet"):
        table = _table(path)
        if "successors" in table:
            table["successors"] = table.successors.map(" ".join)
        table.to_csv(folder / path.relative_to(source).with_suffix(".csv"), index=False)


def _turned(heading):
    return {"qw": np.cos(heading / 2), "qx": 0.0, "qy": 0.0, "qz": np.sin(heading / 2)}


def _argoverse_poses(times_us, poses):
    places = {"tx_m": poses[:, 0], "ty_m": poses[:, 1], "tz_m": 0.0}
    return pd.DataFrame({"timestamp_ns": times_us * 1000, **_turned(poses[:, 2]), **places})


def _write_argoverse_map(source: Path, path: Path) -> None:
    def points(shape):
        return [{"x": x, "y": y, "z": 0.0} for x, y in shapely.get_coordinates(shape).tolist()]

    lanes, areas = _table(source / "map/lanes.parquet"), _table(source / "map/areas.parquet")
    if "left" not in lanes:
        for name, side in (("left", 1), ("right", -1)):
            lanes[name] = shapely.offset_curve(lanes.centre, side * lanes.width / 2)
    segments = {
        lane.id: {
            **{"id": lane.id, "lane_type": "VEHICLE", "is_intersection": lane.junction},
            **{"left_lane_boundary": points(lane.left), "right_lane_boundary": points(lane.right)},
            "successors": list(lane.successors),
        }
        for lane in lanes.itertuples()
    }
    drivable = areas.geometry[areas.kind.isin(["drivable", "carpark", "intersection"])]
    outlines = {index: {"area_boundary": points(shape)} for index, shape in drivable.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"lane_segments": segments, "drivable_areas": outlines}))


def _frames_of(log):
    return np.repeat(np.arange(len(log.times_us)), np.diff(log.boxes.offsets))


def write_argoverse(source: Path, log, folder: Path) -> None:
    _write_argoverse_map(source, folder / "map" / "log_map_archive_city.json")
    _argoverse_poses(log.times_us, log.ego).to_feather(folder / "city_SE3_egovehicle.feather")
    boxes, frame, names = log.boxes, _frames_of(log), {kind: name for name, kind in reversed(KINDS.items())}
    table = _argoverse_poses(log.times_us[frame], to_local(boxes.pose, log.ego[frame, :3]))
    table[["length_m", "width_m", "height_m"]] = boxes.size
    table["category"] = np.array([names.get(kind, "SIGN") for kind in Kind])[boxes.kind]
    table.assign(track_uuid=np.char.zfill(boxes.track_ids, 36)[boxes.track]).to_feather(folder / "annotations.feather")


def write_forecasting(source: Path, log, folder: Path) -> None:
    """A scenario always lasts 11 s."""
    _write_argoverse_map(source, folder / "log_map_archive_city.json")
    boxes, ego = log.boxes, log.ego
    ego_velocity = ego[:, 3:4] * np.column_stack([np.cos(ego[:, 2]), np.sin(ego[:, 2])])
    numbers = np.r_[np.c_[ego[:, :3], ego_velocity], np.c_[boxes.pose, boxes.velocity]]
    table = pd.DataFrame(numbers, columns=["position_x", "position_y", "heading", "velocity_x", "velocity_y"]).assign(
        timestep=np.r_[np.arange(len(ego)), _frames_of(log)],
        track_id=np.r_[["AV"] * len(ego), boxes.track_ids[boxes.track]],
        object_type=np.array(["vehicle", "pedestrian", "cyclist", "static"])[
            np.r_[[0] * len(ego), boxes.kind].clip(0, 3)
        ],
        start_timestamp=log.times_us[0] * 1000,
    )
    table[table.timestep < 110].to_parquet(folder / "scenario_city.parquet")


def write_nuplan(logs, root: Path) -> None:
    """OpenScene's pickles, nuPlan's database of the first log, and the maps folder that both use."""
    maps, pickles = MapsFolder(), root / "navsim_logs" / "test"
    pickles.mkdir(parents=True)
    placement = maps.place(logs[0].road)
    _write_database(logs[0], placement, root / f"{logs[0].name}.db")
    for log in logs:
        if log.road.lanes.ids.tolist() != logs[0].road.lanes.ids.tolist():
            placement = maps.place(log.road)
        (pickles / f"{log.name}.pkl").write_bytes(official_pickle(log_frames(log, log.name, placement, {})))
    maps.write(root / "maps", shutil.copyfile)


def _write_database(log, placement, path: Path) -> None:
    """At nuPlan's 20 Hz, by giving each frame twice."""
    random, boxes = np.random.default_rng(0), log.boxes

    def tokens(count):
        return np.frombuffer(random.bytes(8 * count), "V8").astype(object)

    def twice(frame):
        sweep = np.r_[2 * frame, 2 * frame + 1]
        order = np.argsort(sweep, kind="stable")
        return np.tile(np.arange(len(frame)), 2)[order], sweeps[sweep[order]]

    sweeps, tracks, kinds = tokens(2 * len(log.times_us)), tokens(len(boxes.track_ids)), tokens(len(Kind))
    ego, times = log.ego.repeat(2, axis=0), (log.times_us[:, None] + [0, 50_000]).ravel()
    routes = [",".join(placement.route(log.route_at(key))) for key in range(0, len(log.keyframes.frames), 40)]
    scenes, (box, box_sweep) = tokens(len(routes)), twice(_frames_of(log))
    lit, frame = np.nonzero(log.lights.state != Light.UNKNOWN)
    light, light_sweep = twice(frame)
    motion = dict(zip(("vx", "vy", "acceleration_x", "acceleration_y"), ego[:, 3:].T, strict=True))
    numbers = np.c_[
        boxes.pose[:, :2] + placement.shift, boxes.centre[:, 2], boxes.pose[:, 2], boxes.size, boxes.velocity
    ]
    tables = {
        "log": {"token": tokens(1), "map_version": placement.map_name},
        "scene": {"token": scenes, "roadblock_ids": routes},
        "ego_pose": {
            **{"token": sweeps, "timestamp": times, "z": 0.0, **_turned(ego[:, 2]), **motion},
            **dict(zip("xy", (ego[:, :2] + placement.shift).T, strict=True)),
        },
        "lidar_pc": {
            **{"token": sweeps, "timestamp": times, "ego_pose_token": sweeps},
            "scene_token": scenes[np.arange(len(sweeps)) // 400],
        },
        "category": {"token": kinds, "name": [kind.name.lower() for kind in Kind]},
        "track": {"token": tracks, "category_token": kinds[boxes.kind[np.unique(boxes.track, return_index=True)[1]]]},
        "lidar_box": {
            **{"lidar_pc_token": box_sweep, "track_token": tracks[boxes.track[box]]},
            **dict(zip(("x", "y", "z", "yaw", "length", "width", "height", "vx", "vy"), numbers[box].T, strict=True)),
        },
        "traffic_light_status": {
            "lidar_pc_token": light_sweep,
            "lane_connector_id": placement.lane_ids[log.lights.lanes[lit[light]]].astype(int),
            "status": np.array([state.name.lower() for state in Light])[log.lights.state[lit, frame][light]],
        },
        "camera": {"token": [], "channel": []},
        "image": {"camera_token": [], "timestamp": []},
    }
    with closing(sqlite3.connect(path)) as database:
        for name, columns in tables.items():
            types = {
                column: "blob primary key" if column == "token" else "blob" for column in columns if "token" in column
            }
            pd.DataFrame(columns).to_sql(name, database, index=False, dtype=types, chunksize=100_000)
