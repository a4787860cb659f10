"""A maps folder that nuplan-devkit opens."""

import json
import sqlite3
import struct
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

import numpy as np
import pyproj
import shapely

from pseudosim.datasets.nuplan.maps import INDEX, NuplanMap, map_files
from pseudosim.errors import InputError
from pseudosim.navsim.export.layers import COLUMNS, Layers, Placement, Rows
from pseudosim.scene.road import RoadMap

# The devkit accepts no other names and opens all four. Maps from elsewhere lie side by side in the first.
NAMES = ("us-ma-boston", "us-nv-las-vegas-strip", "us-pa-pittsburgh-hazelwood", "sg-one-north")
VERSION = "pseudosim"
SYSTEM = 32619  # any metric system serves, as nothing is projected
APART_M = 1000.0
_TYPES = {"speed_limit_mps": "real", "traffic_light_stop_line_fids": "text"}
_SCHEMA = """
pragma application_id = 1196444487; pragma user_version = 10200;
create table gpkg_spatial_ref_sys (srs_name text not null, srs_id integer primary key, organization text not null,
    organization_coordsys_id integer not null, definition text not null, description text);
create table gpkg_contents (table_name text primary key, data_type text not null, identifier text, description text,
    last_change datetime, min_x double, min_y double, max_x double, max_y double, srs_id integer);
create table gpkg_geometry_columns (table_name text primary key, column_name text not null,
    geometry_type_name text not null, srs_id integer not null, z tinyint not null, m tinyint not null);
create table meta (fid integer primary key, key text, value text);
insert into gpkg_contents (table_name, data_type) values ('meta', 'attributes');
"""


class MapsFolder:
    """Place each map, then write. nuPlan's own maps keep their files, ids and coordinates."""

    def __init__(self) -> None:
        self._layers = Layers()
        self._east = 0.0
        self._official: Path | None = None
        self._last: tuple[RoadMap, Placement] | None = None

    def place(self, road: RoadMap) -> Placement:
        if self._last is None or self._last[0] is not road:
            self._last = road, self._keep(road) if isinstance(road, NuplanMap) else self._convert(road)
        if self._official and self._layers.rows:
            raise InputError("Logs on nuPlan's maps and logs on other maps cannot share one export.")
        return self._last[1]

    def _keep(self, road: NuplanMap) -> Placement:
        if self._official not in (None, road.folder):
            raise InputError(f"Logs on the maps in {self._official} and in {road.folder} cannot share one export.")
        self._official = road.folder
        return Placement(road.name, np.zeros(2), road.lanes.ids, road.blocks.ids, {})

    def _convert(self, road: RoadMap) -> Placement:
        west, south, east, _ = np.round(shapely.total_bounds(np.r_[road.lanes.polygons, road.areas.polygons]))
        shift = np.array([self._east - west, -south]) + APART_M
        self._east = east + shift[0]
        return self._layers.add(road, NAMES[0], shift)

    def write(self, folder: Path, bring: Callable[[Path, Path], object]) -> None:
        """`bring(source, target)` copies or links an official file."""
        folder.mkdir(parents=True, exist_ok=True)
        if self._official is None:
            (folder / INDEX).write_text(json.dumps({name: {"version": VERSION} for name in NAMES}, indent=1))
        else:
            bring(self._official / INDEX, folder / INDEX)
        sources, targets = map_files(self._official), map_files(folder)
        for name in targets.keys() & NAMES:
            targets[name].parent.mkdir(parents=True, exist_ok=True)
            if name in sources and sources[name].is_file():
                bring(sources[name], targets[name])
            else:
                _write_geopackage(targets[name], self._layers.rows if name == NAMES[0] else {})


def _blobs(shapes: Iterable[shapely.Geometry]) -> list[bytes]:
    header = b"GP" + struct.pack("<BBi", 0, 1, SYSTEM)
    return [header + wkb for wkb in shapely.to_wkb(np.array(list(shapes), object), byte_order=1)]


def _write_geopackage(path: Path, rows: Rows) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_SCHEMA)
        system = pyproj.CRS.from_epsg(SYSTEM)
        definition = (system.name, SYSTEM, "EPSG", SYSTEM, system.to_wkt("WKT1_GDAL"))
        database.execute("insert into gpkg_spatial_ref_sys values (?, ?, ?, ?, ?, null)", definition)
        database.execute("insert into meta values (1, 'projectedCoordSystem', ?)", (f"epsg:{SYSTEM}",))
        for table, names in COLUMNS.items():
            columns = "".join(f", {name} {_TYPES.get(name, 'integer')}" for name in names)
            database.execute(f"create table {table} (fid integer primary key, geom geometry{columns})")
            database.execute(
                "insert into gpkg_contents (table_name, data_type, srs_id) values (?, 'features', ?)", (table, SYSTEM)
            )
            database.execute(
                "insert into gpkg_geometry_columns values (?, 'geom', 'GEOMETRY', ?, 0, 0)", (table, SYSTEM)
            )
            listed = rows.get(table, [])
            values = [(row[0], blob, *row[2:]) for row, blob in zip(listed, _blobs(r[1] for r in listed), strict=True)]
            database.executemany(f"insert into {table} values (?, ?{', ?' * len(names)})", values)
