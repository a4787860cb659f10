"""The scenes of a log as flat named arrays, of which one scene's can be read alone."""

from collections.abc import Callable

import numpy as np

from pseudosim.datasets.packing import Arrays, pack, text_of
from pseudosim.scene.arrays import Ints, Ragged
from pseudosim.scene.lights import Lights
from pseudosim.scene.log import Keyframes, Log
from pseudosim.scene.road import RoadMap
from pseudosim.scene.scene import HORIZON, NOW, Scene
from pseudosim.scene.tracks import Boxes
from pseudosim.scene.vehicle import Vehicle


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
    return pack(**columns)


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
        text_of(array("track_ids")[seen]),
        offsets - offsets[0],
        track,
        kind.astype(np.int64),
        size,
        pose,
        velocity,
        pose,
    )
    frames = np.arange(len(offsets) - 1)
    routes = Ragged(array("routes.values"), array("routes.offsets")).take(frames + window.start)
    keyframes = Keyframes(frames, np.full(len(frames), token), routes, array("commands")[window])
    lights = Lights(array("light_lanes"), array("light_state")[:, window])
    vehicle = Vehicle(*array("vehicle").tolist())
    return Log(log, road, vehicle, array("times_us")[window], array("ego")[window], boxes, lights, keyframes).scene_at(
        NOW
    )
