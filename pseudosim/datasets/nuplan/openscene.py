"""OpenScene's log pickles, which NAVSIM is built on."""

import mmap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pseudosim.datasets.checks import ascending, numbers, reading
from pseudosim.datasets.dataset import SearchableLog
from pseudosim.datasets.nuplan import frames as parts
from pseudosim.datasets.nuplan import labels
from pseudosim.datasets.nuplan.blobs import CAMERAS, ego_mask, read_sweep
from pseudosim.datasets.nuplan.frames import Frame
from pseudosim.datasets.nuplan.maps import find_maps, load_map, map_files
from pseudosim.datasets.pickles import SIZE_LIMIT, load_pickle
from pseudosim.datasets.rigid import planar_as_nuplan, transforms
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.log import Keyframes, Log
from pseudosim.scene.sensors import Captures, Recording, SensorRig
from pseudosim.scene.vehicle import PACIFICA

LAYOUT = """NAVSIM / OpenScene
  navsim_logs/<split>/<log>.pkl
  maps/nuplan-maps-v1.0.json and maps/<name>/<version>/map.gpkg (or --maps, or NUPLAN_MAPS_ROOT)
  sensor_blobs/<split>/<log>/CAM_F0/*.jpg ... (optional)"""
_LOG_FOLDERS = ("navsim_logs", "meta_datas")
_PATTERNS = ("*navsim_logs/*/*.pkl", "*navsim_logs/*.pkl", "meta_datas/*/*.pkl", "openscene-v*/meta_datas/*/*.pkl")


@dataclass(frozen=True)
class OpenSceneLog(SearchableLog):
    maps: Path | None
    sensors: Path | None  # the folder that the log's image and sweep paths start from

    def files(self) -> list[Path]:
        listed = map_files(self.maps)
        maps = {listed[name] for name in self._mentions(listed, within=1 << 20)}
        return [self.path, *sorted(path for path in maps if path.is_file())]

    def may_hold(self, token: str) -> bool:
        return bool(self._mentions([token], within=SIZE_LIMIT))

    def _mentions(self, words: Iterable[str], within: int) -> list[str]:
        """A pickle holds text as it is, and searching it is a hundred times faster than loading it."""
        with reading(self.path), self.path.open("rb") as file:
            if not file.read(1):
                return []
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return [word for word in words if content.find(word.encode(), 0, within) >= 0]

    def read(self) -> Log:
        frames = load_pickle(self.path)
        with reading(self.path):
            if not isinstance(frames, list) or not all(isinstance(frame, dict) for frame in frames):
                raise ValueError("an OpenScene log is a list of frame dicts, and this is not")
            return self._log(frames)

    def _log(self, frames: Sequence[Frame]) -> Log:
        def column(key: str, width: int) -> Floats:
            return numbers([frame[key] for frame in frames], key, -1, width)

        times_us = ascending([frame["timestamp"] for frame in frames], "timestamp")
        road = load_map(self.maps, frames[0]["map_location"], self.path)
        ego_to_world = transforms(column("ego2global_rotation", 4), column("ego2global_translation", 3))
        poses = planar_as_nuplan(ego_to_world)
        annotations = [frame.get("anns") for frame in frames]
        return Log(
            name=self.name,
            road=road,
            vehicle=PACIFICA,
            times_us=times_us,
            ego=np.c_[poses, column("ego_dynamic_state", 4).astype(np.float32)],
            boxes=parts.boxes(annotations, ("gt_boxes", "gt_names", "gt_velocity_3d"), poses, ego_to_world),
            lights=labels.lights(road, [parts.light_reports(frame) for frame in frames]),
            keyframes=Keyframes(
                frames=np.arange(len(frames)),
                tokens=np.array([frame["token"] for frame in frames], str),
                routes=labels.routes(road, [frame["roadblock_ids"] for frame in frames]),
                commands=parts.commands([frame["driving_command"] for frame in frames]),
            ),
            recording=_recording(self.sensors, frames, times_us, ego_to_world) if self.sensors else None,
        )


def _recording(folder: Path, frames: Sequence[Frame], times_us: Ints, ego_to_world: Floats) -> Recording:
    """OpenScene drops the images' own times, so each counts as taken at its frame's."""

    def captures(names: Sequence[str | None]) -> Captures:
        listed = np.array([bool(name) for name in names])
        return Captures(times_us[listed], tuple(parts.blob(folder, name) for name in names if name))

    entries = {name: [frame["cams"].get(name.upper()) or {} for frame in frames] for name in CAMERAS}
    entries = {name: listed for name, listed in entries.items() if any(listed)}
    cameras = (parts.camera(name, next(filter(None, listed))) for name, listed in entries.items())
    rig = SensorRig(tuple(replace(camera, ego_mask=ego_mask(folder, camera.name)) for camera in cameras))
    images = {name: captures([entry.get("data_path") for entry in listed]) for name, listed in entries.items()}
    sweeps = captures([frame.get("lidar_path") for frame in frames])
    return Recording(rig, times_us, ego_to_world, images, sweeps, read_sweep)


def _sensor_folder(log: Path) -> Path | None:
    """The same place under `sensor_blobs` as the log has under its folder, whichever way that is named."""
    for top in log.parents[:2]:
        for ending in _LOG_FOLDERS:
            if top.name.endswith(ending):
                blobs = top.with_name(top.name.removesuffix(ending) + "sensor_blobs")
                folder = blobs / log.parent.relative_to(top)
                return folder if (folder / log.stem).is_dir() else None
    return None


def find_logs(path: Path, maps: Path | None) -> list[OpenSceneLog]:
    """`path` is the data root, the logs' folder, one split's folder or one log."""
    if path.is_file():
        files = [path] if path.suffix == ".pkl" else []
    else:
        patterns = ("*/*.pkl", "*.pkl") if path.name.endswith(_LOG_FOLDERS) else _PATTERNS
        files = [file for pattern in patterns for file in path.glob(pattern)] or list(path.glob("*.pkl"))
    by_name = {file.stem: file for file in sorted(files) if not file.name.startswith(".")}  # mini repeats trainval
    maps = find_maps(path, maps)
    return [OpenSceneLog(name, file, maps, _sensor_folder(file)) for name, file in by_name.items()]
