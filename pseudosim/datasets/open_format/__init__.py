"""The open log format: a folder of Parquet, JPEG and CSV that anyone can write. See docs/your-logs.md."""

from dataclasses import dataclass
from pathlib import Path

from pseudosim.datasets.dataset import LogHandle
from pseudosim.errors import InputError
from pseudosim.scene.log import Log

LAYOUT = """Open logs
  <log>/log.json, ego.parquet and tracks.parquet (or .csv), and map/lanes.parquet
  <log>/lights.parquet, route.parquet, map/areas.parquet, cameras/ and lidar/ (optional)"""
HEADER = "log.json"
_DEPTH = 3


@dataclass(frozen=True)
class OpenLog(LogHandle):
    def files(self) -> list[Path]:
        from pseudosim.datasets.open_format.header import read_header

        try:
            road = self.path / read_header(self.path).map
        except InputError:  # `read` reports it
            road = self.path / "map"
        tables = [file for folder in (self.path, road) for file in sorted(folder.glob("*"))]
        return [self.path / HEADER, *(file for file in tables if file.suffix.lower() in (".parquet", ".csv"))]

    def read(self) -> Log:
        from pseudosim.datasets.open_format.reader import read_log

        return read_log(self.name, self.path)


def find_logs(path: Path, maps: Path | None, depth: int = _DEPTH) -> list[LogHandle]:
    """Each log says where its map lies, so `maps` is not used."""
    if not path.is_dir() or path.name in ("sensor_blobs", "sensors"):  # other formats' many images
        return []
    if (path / HEADER).is_file():
        return [OpenLog(path.name, path)]
    children = sorted(child for child in path.iterdir() if not child.name.startswith(".")) if depth else []
    return [log for child in children for log in find_logs(child, maps, depth - 1)]
