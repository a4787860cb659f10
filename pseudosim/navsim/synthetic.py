"""NAVSIM's Stage-2 scene pickles."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from pseudosim.datasets.checks import ascending, numbers, reading
from pseudosim.datasets.nuplan import frames as parts
from pseudosim.datasets.nuplan import labels
from pseudosim.datasets.nuplan.blobs import CAMERAS
from pseudosim.datasets.nuplan.frames import Frame
from pseudosim.datasets.nuplan.maps import ALIASES
from pseudosim.datasets.pickles import load_pickle
from pseudosim.navsim import classes
from pseudosim.scene.arrays import offsets_of
from pseudosim.scene.road import RoadMap
from pseudosim.scene.scene import HISTORY, HORIZON, NOW, Scene
from pseudosim.scene.sensors import SensorRig, Views
from pseudosim.scene.tracks import Boxes, Kind
from pseudosim.scene.vehicle import PACIFICA

_RECORDS = (
    *(classes.DETECTIONS, classes.OBJECTS, classes.AGENT, classes.STATIC, classes.BOX, classes.METADATA),
    *(classes.POSE, classes.VECTOR, classes.TIME, classes.LIGHTS, classes.LIGHT),
)
_STAND_INS = {
    **dict.fromkeys(_RECORDS, SimpleNamespace),
    classes.OBJECT_TYPE: int,
    classes.LIGHT_TYPE: int,
    "shapely.io.from_wkb": len,  # a box's cached outline, which is not used
}


@dataclass(frozen=True, eq=False)
class SyntheticFile:
    """A loaded pickle. Its token is not its file name, and it needs its log's map to become a scene."""

    path: Path
    token: str
    content: dict[str, Any]

    def scene(self, log: str, road: RoadMap, sensors: bool) -> Scene:
        with reading(self.path):
            return self._scene(log, road, sensors)

    def views(self) -> Views | None:
        with reading(self.path):
            return _views(self.path.parents[1] / "sensor_blobs", self.content["frames"][:HISTORY])

    def _scene(self, log: str, road: RoadMap, sensors: bool) -> Scene:
        map_name, frames = self.content["scene_metadata"]["map_name"], self.content["frames"][:HISTORY]
        if ALIASES.get(map_name, map_name) != road.name:
            raise ValueError(f"it lies on the map {map_name}, but the log {log} on {road.name}")
        future = list(self.content["extended_detections_tracks"] or ())[:HORIZON]
        if len(self.content["frames"]) != HISTORY or len(future) < HORIZON:
            raise ValueError(f"a Stage-2 scene has {HISTORY} frames and {HORIZON} extended_detections_tracks")

        def column(key: str, width: int) -> np.ndarray:
            return numbers([frame["ego_status"][key] for frame in frames], key, -1, width)

        poses = column("ego_pose", 3)
        past = parts.boxes([frame["annotations"] for frame in frames], ("boxes", "names", "velocity_3d"), poses)
        later_lights = [
            [(light.lane_connector_id, light.status) for light in statuses.traffic_lights]
            for statuses in (self.content.get("extended_traffic_light_data") or [])[:HORIZON]
        ]
        reports = [*map(parts.light_reports, frames), *later_lights, *[[]] * (HORIZON - len(later_lights))]
        route = labels.routes(road, [frames[NOW]["roadblock_ids"]])[0]
        if len(route) == 0:
            raise ValueError("it has no route")
        return Scene(
            token=self.token,
            log=log,
            road=road,
            vehicle=PACIFICA,
            times_us=ascending([frame["timestamp"] for frame in frames], "timestamp"),
            ego=np.c_[poses, column("ego_velocity", 2), column("ego_acceleration", 2)],
            commands=parts.commands([frame["ego_status"]["driving_command"] for frame in frames]),
            route=route,
            tracks=_extended(past, future).tracks(np.arange(HISTORY + HORIZON), NOW),
            lights=labels.lights(road, reports),
            views=self.views() if sensors else None,
        )


def load_synthetic(path: Path) -> SyntheticFile:
    content = load_pickle(path, _STAND_INS)
    with reading(path):
        return SyntheticFile(path, str(content["scene_metadata"]["initial_token"]), content)


def _extended(past: Boxes, future: Sequence[Any]) -> Boxes:
    """The history's boxes followed by those of the nuPlan objects, which are in the world frame."""
    listed = [detections.tracked_objects.tracked_objects for detections in future]
    objects = [thing for frame in listed for thing in frame]
    table = numbers([_row(thing) for thing in objects], "extended_detections_tracks", -1, 9)
    track_ids, track = labels.numbered([*past.track_ids.tolist(), *(thing._metadata.track_token for thing in objects)])
    kind = table[:, 0].astype(np.int64)
    if not np.isin(kind, list(Kind)).all():
        raise ValueError("extended_detections_tracks holds an object of an unknown type")
    return Boxes(
        track_ids=track_ids,
        offsets=np.r_[past.offsets[:-1], past.offsets[-1] + offsets_of([len(frame) for frame in listed])],
        track=np.r_[past.track, track[len(past.track_ids) :]],
        kind=np.r_[past.kind, kind],
        size=np.r_[past.size, table[:, 1:4]],
        pose=np.r_[past.pose, table[:, 4:7]],
        velocity=np.r_[past.velocity, np.where(kind[:, None] > Kind.BICYCLE, 0.0, table[:, 7:])],
        centre=np.r_[past.centre, table[:, [4, 5, 3]] * [1, 1, 0.5]],
    )


def _row(thing: Any) -> tuple[float, ...]:
    box, velocity = thing._box, getattr(thing, "_velocity", None)
    centre, speeds = box._center, (0.0, 0.0) if velocity is None else (velocity._x, velocity._y)
    return thing._tracked_object_type, box._length, box._width, box._height, centre.x, centre.y, centre.heading, *speeds


def _views(folder: Path, frames: Sequence[Frame]) -> Views | None:
    entries = {name: [frame["camera_dict"].get(name) for frame in frames] for name in CAMERAS}
    entries = {name: listed for name, listed in entries.items() if any(listed)}
    rig = SensorRig(tuple(parts.camera(name, next(filter(None, listed[::-1]))) for name, listed in entries.items()))
    images = {
        name: tuple(parts.blob(folder, entry["data_path"]) if entry else None for entry in listed)
        for name, listed in entries.items()
    }
    return Views(rig, images) if images else None
