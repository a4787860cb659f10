"""nuPlan's vector layers, read from the SQLite file that a GeoPackage is, and projected to metres."""

import sqlite3
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely

from pseudosim.scene.arrays import Shapes

_ENVELOPE_BYTES = (0, 32, 48, 48, 64)


def connect(path: Path) -> sqlite3.Connection:
    """Leaves no journal or lock beside the file, so read-only folders work."""
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)


@lru_cache
def _transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


class GeoPackage:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._target = dict(database.execute("select key, value from meta"))["projectedCoordSystem"]
        self._layers = {
            table: (column, f"{authority}:{code}")
            for table, column, authority, code in database.execute(
                "select table_name, column_name, organization, organization_coordsys_id"
                " from gpkg_geometry_columns join gpkg_spatial_ref_sys using (srs_id)"
            )
        }

    def __contains__(self, table: str) -> bool:
        return table in self._layers

    def columns(self, table: str, *names: str) -> list[tuple[Any, ...]]:
        """One tuple per name, in `fid` order."""
        rows = self._database.execute(f"select {', '.join(names)} from {table} order by fid").fetchall()
        return list(zip(*rows, strict=True)) or [()] * len(names)

    def shapes(self, table: str) -> Shapes:
        column, system = self._layers[table]
        (blobs,) = self.columns(table, '"' + column.replace('"', '""') + '"')
        wkb = np.array([blob and blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :] for blob in blobs], object)
        shapes = shapely.from_wkb(wkb, on_invalid="fix")
        shapes[shapely.is_missing(shapes)] = shapely.Polygon()
        return shapely.transform(shapes, _transformer(system, self._target).transform, interleaved=False)
