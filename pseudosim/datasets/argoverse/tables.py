"""What the two Argoverse 2 data sets share: Arrow tables and the car."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import feather, parquet

from pseudosim.datasets.checks import numbers, reading
from pseudosim.datasets.labels import Labels
from pseudosim.datasets.rigid import transforms
from pseudosim.scene.arrays import Floats
from pseudosim.scene.vehicle import Vehicle

FUSION = Vehicle(front=3.779, rear=1.098, width=2.0, wheelbase=2.85, height=1.473)  # the fleet's Ford
Columns = dict[str, Any]  # arrays of numbers, and `Labels`


def read_columns(path: Path) -> Columns:
    with reading(path, pa.ArrowException):
        table = parquet.ParquetFile(path).read() if path.suffix == ".parquet" else feather.read_table(path)
        return {
            field.name: _converted(table[field.name]) for field in table.schema if not pa.types.is_nested(field.type)
        }


def _converted(column: pa.ChunkedArray) -> Any:
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return column.to_numpy() if is_number else Labels.of_arrow(column)


def stacked(columns: Columns, *names: str) -> Floats:
    return np.stack([numbers(columns[name], name, -1) for name in names], axis=-1)


def poses_of(columns: Columns) -> Floats:
    """(N, 4, 4)"""
    return transforms(stacked(columns, "qw", "qx", "qy", "qz"), stacked(columns, "tx_m", "ty_m", "tz_m"))
