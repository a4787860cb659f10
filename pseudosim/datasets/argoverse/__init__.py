"""Argoverse 2: sensor logs and motion-forecasting scenarios."""

import os
from dataclasses import dataclass
from pathlib import Path

from pseudosim.datasets.dataset import LogHandle
from pseudosim.errors import InputError
from pseudosim.scene.log import Log

LAYOUT = """Argoverse 2 sensor logs
  <log>/city_SE3_egovehicle.feather, annotations.feather and map/log_map_archive_*.json
  <log>/calibration/ and sensors/ (optional)

Argoverse 2 forecasting scenarios
  <id>/scenario_<id>.parquet and log_map_archive_<id>.json"""
POSES = "city_SE3_egovehicle.feather"
_DEPTH = 3  # av2/sensor/val/<log>


@dataclass(frozen=True)
class SensorLog(LogHandle):
    def files(self) -> list[Path]:
        patterns = (POSES, "annotations*.feather", "map/log_map_archive_*.json", "calibration/*.feather")
        return [file for pattern in patterns for file in sorted(self.path.glob(pattern))]

    def read(self) -> Log:
        from pseudosim.datasets.argoverse.sensor import read_sensor_log

        annotations = _first(self.path, "annotations*.feather")
        return read_sensor_log(self.name, self.path, annotations, _first(self.path, "map/log_map_archive_*.json"))


@dataclass(frozen=True)
class Scenario(LogHandle):
    def files(self) -> list[Path]:
        return sorted([*self.path.glob("scenario_*.parquet"), *self.path.glob("log_map_archive_*.json")])

    def read(self) -> Log:
        from pseudosim.datasets.argoverse.forecasting import read_scenario

        tracks = _first(self.path, "scenario_*.parquet")
        return read_scenario(self.name, tracks, _first(self.path, "log_map_archive_*.json"))


def _first(folder: Path, pattern: str) -> Path:
    found = min(folder.glob(pattern), default=None)
    if found is None:
        raise InputError(f"{folder} has no {pattern}.")
    return found


def find_logs(path: Path, maps: Path | None, depth: int = _DEPTH) -> list[LogHandle]:
    """Each log has its own map, so `maps` is not used."""
    if not path.is_dir() or not os.access(path, os.R_OK) or path.name.endswith("sensor_blobs"):
        return []
    is_folder = {entry.name: entry.is_dir() for entry in os.scandir(path) if not entry.name.startswith(".")}
    if POSES in is_folder or "annotations.feather" in is_folder:
        return [SensorLog(path.name, path)]
    if any(name.startswith("scenario_") and name.endswith(".parquet") for name in is_folder):
        return [Scenario(path.name, path)]
    inner = sorted(filter(is_folder.get, is_folder)) if depth else []
    return [log for name in inner for log in find_logs(path / name, maps, depth - 1)]
