"""Maps and logs as flat named arrays, which is what a safetensors file holds."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
import shapely

from pseudosim.scene.arrays import Ints, Ragged, offsets_of
from pseudosim.scene.lights import Lights
from pseudosim.scene.log import Keyframes, Log
from pseudosim.scene.road import Areas, Lanes, Network, RoadMap
from pseudosim.scene.scene import HORIZON, NOW, Scene
from pseudosim.scene.tracks import Boxes
from pseudosim.scene.vehicle import Vehicle

Arrays = dict[str, np.ndarray]
_LAYERS = {"lanes": Lanes, "blocks": Network, "areas": Areas}


def _pack(name: str, value: Any) -> Arrays:
    if isinstance(value, Ragged):
        return {f"{name}.values": np.ascontiguousarray(value.values), f"{name}.offsets": value.offsets}
    if value.dtype == object:
        blobs = shapely.to_wkb(value)
        return _pack(name, Ragged(np.frombuffer(b"".join(blobs), np.uint8), offsets_of(list(map(len, blobs)))))
    if value.dtype.kind == "U":
        encoded = np.char.encode(value, "utf-8") if len(value) else np.empty(0, "S1")
        return {name: encoded.view(np.uint8).reshape(len(encoded), encoded.itemsize)}
    return {name: np.ascontiguousarray(value)}


def _text(rows: np.ndarray) -> np.ndarray:
    return np.array([row.tobytes().rstrip(b"\0").decode() for row in rows], str)


def pack_road(road: RoadMap) -> Arrays:
    arrays: Arrays = {}
    for layer, kind in _LAYERS.items():
        for field in fields(kind):
            arrays |= _pack(f"{layer}.{field.name}", getattr(getattr(road, layer), field.name))
    return arrays


def unpack_road(name: str, arrays: Arrays) -> RoadMap:
    def unpack(key: str) -> Any:
        if key in arrays:
            return _text(arrays[key]) if key.endswith(".ids") else arrays[key]
        rows = Ragged(arrays[f"{key}.values"], arrays[f"{key}.offsets"])
        if key.endswith(".polygons"):
            return shapely.from_wkb(np.array([rows[row].tobytes() for row in range(len(rows))], object))
        return rows

    layers = (kind(*(unpack(f"{layer}.{field.name}") for field in fields(kind))) for layer, kind in _LAYERS.items())
    return RoadMap(name, *layers)


def pack_log(log: Log, keyframes: Ints) -> Arrays:
    """Only these keyframes. Scenes that overlap share their frames, which is what keeps a cache small."""
    frames, boxes = log.keyframes.frames[keyframes], log.boxes
    rows = Ragged.spans(boxes.offsets, frames)
    lights = log.lights.frames(frames)
    columns = {
        "vehicle": np.array(log.vehicle, np.float64),
        "times_us": log.times_us[frames],
        "ego": log.ego[frames],
        "commands": log.keyframes.commands[keyframes],
        "routes": log.keyframes.routes.take(keyframes),
        "light_lanes": lights.lanes,
        "light_state": lights.state,
        "track_ids": boxes.track_ids,
        "offsets": rows.offsets,
        "track": boxes.track[rows.values].astype(np.int32),
        "kind": boxes.kind[rows.values].astype(np.int8),
        **{name: getattr(boxes, name)[rows.values] for name in ("size", "pose", "velocity")},
    }
    return {key: array for name, value in columns.items() for key, array in _pack(name, value).items()}


def unpack_scene(
    array: Callable[[str], np.ndarray], road: RoadMap, log: str, token: str, frame: int, future: int
) -> Scene:
    """The scene at a stored frame. Of mapped arrays, only the pages that hold its rows are touched."""
    window = slice(frame - NOW, frame + min(future, 2 * HORIZON) + 1)
    offsets = array("offsets")[window.start : window.stop + 1]
    rows = slice(offsets[0], offsets[-1])
    seen, track = np.unique(array("track")[rows], return_inverse=True)
    kind, size, pose, velocity = (array(name)[rows] for name in ("kind", "size", "pose", "velocity"))
    boxes = Boxes(
        _text(array("track_ids")[seen]), offsets - offsets[0], track, kind.astype(np.int64), size, pose, velocity, pose
    )
    frames = np.arange(len(offsets) - 1)
    routes = Ragged(array("routes.values"), array("routes.offsets")).take(frames + window.start)
    keyframes = Keyframes(frames, np.full(len(frames), token), routes, array("commands")[window])
    lights = Lights(array("light_lanes"), array("light_state")[:, window])
    vehicle = Vehicle(*array("vehicle").tolist())
    return Log(log, road, vehicle, array("times_us")[window], array("ego")[window], boxes, lights, keyframes).scene_at(
        NOW
    )
