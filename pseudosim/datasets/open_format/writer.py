"""Writes an open log."""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from numpy.typing import ArrayLike

from pseudosim.datasets.open_format import HEADER
from pseudosim.datasets.open_format.ego import EGO_COLUMNS
from pseudosim.datasets.open_format.header import VERSION, checked
from pseudosim.datasets.open_format.reader import read_log
from pseudosim.datasets.open_format.recording import IMAGES
from pseudosim.datasets.open_format.road import AREA_COLUMNS, LANE_COLUMNS
from pseudosim.datasets.open_format.table import TIMES
from pseudosim.datasets.open_format.tracks import TRACK_COLUMNS
from pseudosim.errors import InputError
from pseudosim.scene.images import jpeg
from pseudosim.scene.sensors import Camera
from pseudosim.scene.vehicle import Vehicle

_GEOMETRY = {"encoding": "WKB", "geometry_types": (), "crs": None}  # GeoParquet's words for any shape, in any frame


class LogWriter:
    """Use it in a `with` block. The folder appears only once the log is whole and has passed the reader's checks.

    The tables' methods take their columns by name, as arrays, lists or data-frame columns; a single value fills its
    column. Lines and polygons are Shapely geometries or (P, 2) arrays. docs/your-logs.md lists the columns.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        vehicle: Vehicle,
        *,
        shared_map: str | None = None,
        notes: Mapping[str, Any] | None = None,
        check: bool = True,
    ) -> None:
        """`shared_map` is another log's `map` folder, relative to this log, and replaces `lanes` and `areas`."""
        self.folder, self._check = Path(folder), check
        self.draft = self.folder.with_name(f".{self.folder.name}.{uuid.uuid4().hex[:8]}")
        self._header: dict[str, Any] = {"version": VERSION, "vehicle": vehicle._asdict(), "cameras": {}}
        self._header |= {"map": shared_map or "map", "notes": dict(notes or {})}

    def __enter__(self) -> Self:
        if self.folder.exists() and (self.folder.is_file() or any(self.folder.iterdir())):
            raise InputError(f"{self.folder} exists already. Remove it, or write the log elsewhere.")
        self.draft.mkdir(parents=True)
        return self

    def __exit__(self, failure: type | None, _error: object, _traceback: TracebackType | None) -> None:
        try:
            if failure is None:
                header = checked(self._header, self.folder / HEADER)
                (self.draft / HEADER).write_text(header.model_dump_json(indent=1, exclude_defaults=True), "utf-8")
                if self._check:
                    read_log(self.folder.name, self.draft)
                self.draft.replace(self.folder)
        except InputError as error:
            raise InputError(str(error).replace(self.draft.name, self.folder.name)) from None
        finally:
            shutil.rmtree(self.draft, ignore_errors=True)

    def ego(self, **columns: Any) -> None:
        self._table("ego", EGO_COLUMNS, columns)

    def tracks(self, **columns: Any) -> None:
        self._table("tracks", TRACK_COLUMNS, columns)

    def lights(self, **columns: Any) -> None:
        self._table("lights", (*TIMES, "lane", "state"), columns)

    def route(self, lanes: Sequence[str | int]) -> None:
        self._table("route", ("lane",), {"lane": lanes})

    def lanes(self, **columns: Any) -> None:
        lines = [name for name in ("centre", "left", "right") if name in columns]
        self._table("map/lanes", LANE_COLUMNS, columns, dict.fromkeys(lines, "LineString"))

    def areas(self, **columns: Any) -> None:
        self._table("map/areas", AREA_COLUMNS, columns, {"geometry": "Polygon"})

    def camera(self, camera: Camera) -> None:
        (fx, _, cx), (_, fy, cy), _ = np.asarray(camera.intrinsics).tolist()
        lens = {"width": int(camera.width), "height": int(camera.height), "fx": fx, "fy": fy, "cx": cx, "cy": cy}
        lens |= {"distortion": np.ravel(camera.distortion).tolist(), "to_ego": np.asarray(camera.to_ego).tolist()}
        self._header["cameras"][camera.name] = lens
        checked(self._header, self.folder / HEADER)
        if camera.ego_mask:
            shutil.copyfile(camera.ego_mask, self._place(f"masks/{camera.name}.png"))

    def image(self, camera: str, time_us: int, image: np.ndarray | str | os.PathLike[str]) -> None:
        """An (H, W, 3) RGB array of uint8, or a JPEG or PNG file to copy."""
        lens = self._header["cameras"].get(camera)
        if lens is None:
            raise InputError(f"Describe the camera {camera} with `camera` before writing its images.")
        if isinstance(image, np.ndarray):
            if image.shape != (shape := (lens["height"], lens["width"], 3)) or image.dtype != np.uint8:
                raise InputError(f"Images of {camera} must be uint8 of shape {shape}, not {image.dtype} {image.shape}.")
            suffix, content = ".jpg", jpeg(image)
        elif (suffix := Path(image).suffix.lower()) in IMAGES:
            content = Path(image).read_bytes()
        else:
            raise InputError(f"{image} is neither JPEG nor PNG.")
        self._place(f"cameras/{camera}/{int(time_us)}{suffix}").write_bytes(content)

    def lidar(self, to_ego: ArrayLike) -> None:
        self._header["lidar_to_ego"] = np.asarray(to_ego).tolist()

    def sweep(self, time_us: int, points: ArrayLike) -> None:
        """(N, 3) points in the ego frame at this time."""
        columns = dict(zip("xyz", np.asarray(points, np.float32).T, strict=False))
        pq.write_table(pa.table(columns), self._place(f"lidar/{int(time_us)}.parquet"), use_dictionary=False)

    def _place(self, name: str) -> Path:
        path = self.draft / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _table(
        self, name: str, known: Sequence[str], columns: Mapping[str, Any], shapes: Mapping[str, str] | None = None
    ) -> None:
        path = self._place(f"{name}.parquet")
        if path.exists():
            raise InputError(f"The table {name} is written already; pass all its rows in one call.")
        if unknown := [column for column in columns if column not in known]:
            raise InputError(f"The table {name} has no column {unknown[0]}. Its columns are {', '.join(known)}.")
        arrays, single = {}, {}
        for column, values in columns.items():
            try:
                if shapes and column in shapes:
                    arrays[column] = _well_known_binary(values, shapes[column])
                elif np.isscalar(values):
                    single[column] = values
                else:
                    arrays[column] = pa.array(values)
            except (ValueError, TypeError, shapely.errors.ShapelyError) as error:
                raise InputError(f"Cannot write the column {column} of {name}: {error}") from None
        lengths = {column: len(array) for column, array in arrays.items()}
        if len(set(lengths.values())) != 1:
            raise InputError(f"The columns of {name} must be of one length, not {lengths}.")
        arrays |= {column: pa.repeat(value, max(lengths.values())) for column, value in single.items()}
        table = pa.table({column: arrays[column] for column in columns})
        if shapes:
            described = dict.fromkeys(shapes, _GEOMETRY)
            geo = {"version": "1.1.0", "primary_column": next(iter(shapes)), "columns": described}
            table = table.replace_schema_metadata({"geo": json.dumps(geo)})
        pq.write_table(table, path, compression="zstd", write_statistics=False)


def _well_known_binary(shapes: Iterable[Any], kind: str) -> pa.Array:
    make = shapely.linestrings if kind == "LineString" else shapely.polygons
    made = [shape if shape is None or isinstance(shape, shapely.Geometry) else make(shape) for shape in shapes]
    return pa.array(shapely.to_wkb(np.array(made, object)), pa.binary())
