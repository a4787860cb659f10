"""nuPlan's maps folder, and its maps as `RoadMap`s in the devkit's order."""

import json
import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj.exceptions import ProjError

from pseudosim.datasets.checks import reading
from pseudosim.datasets.nuplan.geopackage import GeoPackage, connect
from pseudosim.errors import InputError
from pseudosim.scene.arrays import Ints, Ragged, Shapes, offsets_of
from pseudosim.scene.road import AreaKind, Areas, Lanes, Network, RoadMap

INDEX = "nuplan-maps-v1.0.json"
ALIASES = {"las_vegas": "us-nv-las-vegas-strip"}
AREA_TABLES = {
    AreaKind.INTERSECTION: "intersections",
    AreaKind.CARPARK: "carpark_areas",
    AreaKind.CROSSWALK: "crosswalks",
    AreaKind.WALKWAY: "walkways",
    AreaKind.STOP_LINE: "stop_polygons",
    AreaKind.ROAD_SEGMENT: "road_segments",
    AreaKind.GENERIC_DRIVABLE: "generic_drivable_areas",
}
STRAY = "none"  # the id of an empty block that holds the lanes whose own block the map lacks


@dataclass(frozen=True, eq=False)
class NuplanMap(RoadMap):
    folder: Path  # the maps folder, which the official tools can open as it is


def find_maps(logs: Path, maps: Path | None) -> Path | None:
    """The given folder, else `maps/` in or above the logs, else the official variable's."""
    if maps is not None:
        return maps
    for folder in [logs, *logs.parents][:5]:
        if (folder / "maps" / INDEX).is_file():
            return folder / "maps"
    return Path(named) if (named := os.environ.get("NUPLAN_MAPS_ROOT")) else None


def map_files(folder: Path | None) -> dict[str, Path]:
    """The maps that the folder's index lists, present or not, under every name that logs use for them."""
    if folder is None or not (folder / INDEX).is_file():
        return {}
    with reading(folder / INDEX):
        index = json.loads((folder / INDEX).read_bytes())
        files = {name: folder / name / entry["version"] / "map.gpkg" for name, entry in index.items()}
    return files | {alias: files[name] for alias, name in ALIASES.items() if name in files}


def load_map(folder: Path | None, name: str, user: Path) -> RoadMap:
    """Read once per process. `user` is the file that needs the map."""
    path = map_files(folder).get(name)
    if path is None or not path.is_file():
        if folder is None:
            cause = "no maps folder was found"
        elif path is None:
            cause = f"{folder / INDEX} {'does not list it' if (folder / INDEX).is_file() else 'is missing'}"
        else:
            cause = f"{path} is missing"
        raise InputError(
            f"{user} needs the map {name}, but {cause}. Name nuPlan's maps folder with --maps or NUPLAN_MAPS_ROOT."
        )
    status = path.stat()
    return _read(path, ALIASES.get(name, name), (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=8)
def _read(path: Path, name: str, _version: tuple[int, int]) -> RoadMap:
    with reading(path, sqlite3.Error, ProjError, shapely.errors.ShapelyError), closing(connect(path)) as database:
        package = GeoPackage(database)
        areas = _areas(package)
        blocks, lane_blocks = _blocks(package)
        return NuplanMap(name, _lanes(package, lane_blocks, areas), blocks, areas, path.parents[2])


def _find(fids: Sequence[Any], wanted: Iterable[Any]) -> Ints:
    """Where each wanted id first occurs, or -1. Files hold ids as integers, floats or text."""
    first = {_id(fid): index for index, fid in reversed(list(enumerate(fids)))}
    first.pop(None, None)
    return np.array([first.get(_id(fid), -1) for fid in wanted], np.int64)


def _id(value: Any) -> int | None:
    return None if value is None or value == "" else int(float(value))


def _links(plain: Sequence[int], sources: Sequence[Any], targets: Sequence[Any]) -> Ints:
    """Connector i, which comes after all plain rows, joins `sources[i]` to `targets[i]`."""
    connectors = len(plain) + np.arange(len(sources))
    links = np.concatenate([np.c_[_find(plain, sources), connectors], np.c_[connectors, _find(plain, targets)]])
    return links[(links >= 0).all(axis=1)]


def _or_empty(shapes: Shapes, rows: Ints) -> Shapes:
    return np.append(shapes, shapely.Polygon())[rows]


def _areas(package: GeoPackage) -> Areas:
    tables = {kind: table for kind, table in AREA_TABLES.items() if table in package or kind <= AreaKind.CARPARK}
    fids = [package.columns(table, "fid")[0] for table in tables.values()]
    return Areas(
        ids=np.array([fid for layer in fids for fid in layer], str),
        polygons=np.concatenate([package.shapes(table) for table in tables.values()]),
        kind=np.repeat(np.array(list(tables), np.int64), [len(layer) for layer in fids]),
    )


def _blocks(package: GeoPackage) -> tuple[Network, Ints]:
    """The blocks, and the block of each lane and lane connector."""
    (plain,) = package.columns("lane_groups_polygons", "fid")
    joining, sources, targets = package.columns(
        "lane_group_connectors", "fid", "from_lane_group_fid", "to_lane_group_fid"
    )
    of_lanes = _find(plain, *package.columns("lanes_polygons", "lane_group_fid"))
    of_connectors = _find(joining, *package.columns("lane_connectors", "lane_group_connector_fid"))
    block = np.concatenate([of_lanes, np.where(of_connectors < 0, -1, of_connectors + len(plain))])
    ids = np.array([*plain, *joining, *[STRAY] * bool((block < 0).any())], str)
    shapes = np.concatenate([package.shapes("lane_groups_polygons"), package.shapes("lane_group_connectors")])
    rows = np.arange(len(ids))
    network = Network(ids, _or_empty(shapes, rows), rows >= len(plain), _links(plain, sources, targets))
    return network, np.where(block < 0, len(ids) - 1, block)


def _lanes(package: GeoPackage, block: Ints, areas: Areas) -> Lanes:
    plain, limits = package.columns("lanes_polygons", "fid", "speed_limit_mps")
    joining, joining_limits, sources, targets, stops = package.columns(
        "lane_connectors", "fid", "speed_limit_mps", "exit_lane_fid", "entry_lane_fid", "traffic_light_stop_line_fids"
    )
    table = "gen_lane_connectors_scaled_width_polygons"
    joining_shapes = _or_empty(package.shapes(table), _find(package.columns(table, "lane_connector_fid")[0], joining))
    polygons = np.concatenate([package.shapes("lanes_polygons"), joining_shapes])

    of_lane, of_connector = package.columns("baseline_paths", "lane_fid", "lane_connector_fid")
    lines = _or_empty(package.shapes("baseline_paths"), np.r_[_find(of_lane, plain), _find(of_connector, joining)])
    lineless = shapely.is_empty(lines)
    lines[lineless] = shapely.points(np.nan_to_num(shapely.bounds(polygons[lineless])[:, :2]))

    stop_rows = np.flatnonzero(areas.kind == AreaKind.STOP_LINE)
    named = [(row, fid) for row, text in enumerate(stops) for fid in str(text or "").replace(",", " ").split()]
    found = _find(areas.ids[stop_rows].tolist(), [fid for _, fid in named])
    stop_lines = [(len(plain) + row, stop_rows[at]) for (row, _), at in zip(named, found, strict=True) if at >= 0]
    return Lanes(
        ids=np.array([*plain, *joining], str),
        polygons=polygons,
        is_connector=np.arange(len(polygons)) >= len(plain),
        links=_links(plain, sources, targets),
        block=block,
        baselines=Ragged(shapely.get_coordinates(lines), offsets_of(shapely.get_num_coordinates(lines))),
        speed_limit=np.array([*limits, *joining_limits], np.float64),
        stop_lines=np.array(stop_lines, np.int64).reshape(-1, 2),
    )
