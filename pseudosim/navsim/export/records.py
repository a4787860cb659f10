"""Logs and Stage-2 scenes as the content of NAVSIM's pickles."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pseudosim.datasets.nuplan.blobs import CAMERAS
from pseudosim.datasets.rigid import transforms
from pseudosim.navsim import classes
from pseudosim.navsim.classes import Call, Instance, slotted
from pseudosim.navsim.export.layers import Placement
from pseudosim.scene.arrays import Floats
from pseudosim.scene.lights import Light, Lights
from pseudosim.scene.log import Log
from pseudosim.scene.poses import rotate, to_local
from pseudosim.scene.scene import FRAME_US, HISTORY, HORIZON, NOW, Command, Scene
from pseudosim.scene.tracks import Kind, Tracks

Cameras = Mapping[str, Mapping[str, Any]]
_NAMES = np.array([kind.name.lower() for kind in Kind])
_ONE_HOT = np.eye(len(Command), dtype=np.int64)


def log_frames(log: Log, name: str, placement: Placement, cameras: Mapping[int, Cameras]) -> list[dict[str, Any]]:
    """An OpenScene log, with the ego on level ground. `cameras` has the keyframes whose images were stored."""
    keyframes, frames = log.keyframes, []
    tokens = [None, *keyframes.tokens.tolist(), None]
    for index, frame in enumerate(keyframes.frames.tolist()):
        ego = log.ego[frame]
        translation = np.r_[ego[:2] + placement.shift, 0.0]
        rotation = np.array([np.cos(ego[2] / 2), 0.0, 0.0, np.sin(ego[2] / 2)])
        to_world = transforms(rotation, translation)
        annotations = _annotations(log.boxes.tracks(np.array([frame]), 0), 0, ego, _heights(log, log.times_us[frame]))
        record = {
            "token": tokens[index + 1],
            "sample_prev": tokens[index],
            "sample_next": tokens[index + 2],
            "frame_idx": index,
            "timestamp": log.times_us[frame],
            **{"log_name": name, "log_token": tokens[1], "scene_name": name, "scene_token": tokens[1]},
            "map_location": placement.map_name,
            "roadblock_ids": placement.route(keyframes.routes[index]),
            "traffic_lights": _reports(log.lights, frame, placement),
            **{"ego2global_translation": translation, "ego2global_rotation": rotation, "ego2global": to_world},
            **{"lidar2ego": np.eye(4), "lidar2global": to_world},
            "ego_dynamic_state": ego[3:].tolist(),
            "driving_command": _ONE_HOT[keyframes.commands[index]],
            "lidar_path": "",  # the official loader fails on None
            "cams": {camera.upper(): cameras.get(index, {}).get(camera, {}) for camera in CAMERAS},
            "anns": {key if key.endswith("tokens") else f"gt_{key}": value for key, value in annotations.items()},
        }
        frames.append(record)
    return frames


def synthetic_record(
    scene: Scene, log: Log, name: str, placement: Placement, real_tokens: tuple[str, str], cameras: Sequence[Cameras]
) -> dict[str, Any]:
    """`real_tokens` are those of the Stage-1 scene and of the real frame 4 s after it."""
    shift = np.r_[placement.shift, 0.0]
    frames = [
        {
            "token": scene.token if frame == NOW else f"{scene.token}-{frame}",
            "timestamp": scene.times_us[frame],
            "roadblock_ids": placement.route(scene.route),
            "traffic_lights": _reports(scene.lights, frame, placement),
            "annotations": _annotations(scene.tracks, frame, ego, _heights(log, scene.times_us[frame])),
            "ego_status": {
                "ego_pose": ego[:3] + shift,
                "ego_velocity": ego[3:5].astype(np.float32),
                "ego_acceleration": ego[5:7].astype(np.float32),
                "driving_command": _ONE_HOT[scene.commands[frame]],
                "in_global_frame": True,
            },
            "lidar_path": None,
            "camera_dict": cameras[frame],
        }
        for frame, ego in enumerate(scene.ego)
    ]
    future = {frame: int(scene.times_us[NOW]) + (frame - NOW) * FRAME_US for frame in range(HISTORY, HISTORY + HORIZON)}
    return {
        "scene_metadata": {
            **{"log_name": name, "scene_token": scene.token, "map_name": placement.map_name},
            **{"initial_token": scene.token, "num_history_frames": HISTORY, "num_future_frames": 0},
            "corresponding_original_initial_token": real_tokens[0],
            "corresponding_original_scene": real_tokens[1],
        },
        "frames": frames,
        "extended_detections_tracks": [_detections(scene.tracks, *moment, shift) for moment in future.items()],
        "extended_traffic_light_data": [
            _statuses(_shown(scene.lights, frame, placement), time_us) for frame, time_us in future.items()
        ],
    }


def _heights(log: Log, time_us: int) -> dict[str, float]:
    """By track, the box centre's z in the ego frame, whose origin lies above the road. A start keeps the logged ones,
    as it stands on the same road. Empty without 3D poses."""
    if log.recording is None:
        return {}
    boxes, frame = log.boxes, np.searchsorted(log.times_us, time_us)
    rows = slice(*boxes.offsets[frame : frame + 2])
    ego = log.recording.ego_to_world[np.abs(log.recording.pose_times_us - time_us).argmin()]
    heights = (boxes.centre[rows] - ego[:3, 3]) @ ego[:3, 2]
    return dict(zip(boxes.track_ids[boxes.track[rows]].tolist(), heights.tolist(), strict=True))


def _annotations(tracks: Tracks, frame: int, ego: Floats, heights: Mapping[str, float]) -> dict[str, Any]:
    seen = tracks.valid[:, frame]
    pose, size, names = to_local(tracks.pose[seen, frame], ego), tracks.size[seen, frame], tracks.ids[seen].tolist()
    z = [heights.get(name, half) for name, half in zip(names, size[:, 2] / 2, strict=True)]
    return {
        "boxes": np.c_[pose[:, :2], z, size, pose[:, 2]],
        "names": _NAMES[tracks.kind[seen, frame]],
        "velocity_3d": np.c_[rotate(tracks.velocity[seen, frame], -ego[2]), np.zeros(len(pose))],
        "instance_tokens": names,
        "track_tokens": names,
    }


def _shown(lights: Lights, frame: int, placement: Placement) -> tuple[tuple[int, int], ...]:
    known = lights.state[:, frame] != Light.UNKNOWN
    fids = placement.lane_ids[lights.lanes[known]].tolist()
    return tuple(zip(map(int, fids), lights.state[known, frame].tolist(), strict=True))


def _reports(lights: Lights, frame: int, placement: Placement) -> list[tuple[int, bool]]:
    return [(fid, state == Light.RED) for fid, state in _shown(lights, frame, placement)]


@lru_cache(maxsize=2 * HORIZON)  # as for `_object`
def _statuses(shown: tuple[tuple[int, int], ...], time_us: int) -> Instance:
    statuses = [
        Instance(
            classes.LIGHT,
            {"status": Call(classes.LIGHT_TYPE, (state,)), "lane_connector_id": fid, "timestamp": time_us},
        )
        for fid, state in shown
    ]
    return Instance(classes.LIGHTS, {"traffic_lights": statuses})


def _detections(tracks: Tracks, frame: int, time_us: int, shift: Floats) -> Instance:
    rows = np.flatnonzero(tracks.valid[:, frame])
    rows = rows[np.argsort(tracks.kind[rows, frame], kind="stable")]
    numbers = np.hstack([tracks.pose[rows, frame] + shift, tracks.size[rows, frame], tracks.velocity[rows, frame]])
    listed = zip(tracks.ids[rows].tolist(), tracks.kind[rows, frame].tolist(), numbers.tolist(), strict=True)
    objects = [_object(name, kind, time_us, *values) for name, kind, values in listed]
    return Instance(classes.DETECTIONS, {"tracked_objects": Instance(classes.OBJECTS, {"tracked_objects": objects})})


@lru_cache(maxsize=8192)  # most objects are the same at every start of a scene, and are then pickled once
def _object(name: str, kind: int, time_us: int, *numbers: float) -> Instance:
    x, y, heading, length, width, height, vx, vy = numbers
    velocity = slotted(classes.VECTOR, _x=vx, _y=vy, _array=np.array([vx, vy]))
    centre = slotted(classes.POSE, x=x, y=y, heading=heading)
    about = {"timestamp_us": time_us, "token": name, "track_id": None, "track_token": name, "category_name": None}
    state = {
        "_tracked_object_type": Call(classes.OBJECT_TYPE, (kind,)),
        "_box": Instance(classes.BOX, {"_center": centre, "_length": length, "_width": width, "_height": height}),
        "_metadata": Instance(classes.METADATA, about),
        "instance_token": None,
    }
    if kind > Kind.BICYCLE:
        return Instance(classes.STATIC, {**state, "velocity": velocity, "predictions": None, "past_trajectory": None})
    unknown: dict[str, object] = {"_angular_velocity": None, "_predictions": [], "_past_trajectory": None}
    return Instance(classes.AGENT, {**state, **unknown, "_velocity": velocity, "_initial_time_stamp": time_us})
