"""`log.json`: the format's version, the vehicle and the calibration."""

import json
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from pseudosim.datasets.checks import reading
from pseudosim.datasets.open_format import HEADER
from pseudosim.errors import InputError

VERSION = 1


def _rigid(rows: list[list[float]]) -> list[list[float]]:
    if [len(row) for row in rows] != [4] * 4:
        raise ValueError("it must be four rows of four numbers")
    matrix = np.array(rows)
    rotation = matrix[:3, :3]
    proper = np.allclose(rotation @ rotation.T, np.eye(3), atol=5e-3) and np.linalg.det(rotation) > 0
    if not proper or not np.allclose(matrix[3], [0, 0, 0, 1]):
        raise ValueError("it must be a rotation and a translation, with a last row of 0, 0, 0, 1")
    return rows


Transform = Annotated[list[list[float]], AfterValidator(_rigid)]
Metres = Annotated[float, Field(gt=0, lt=40)]
CameraName = Annotated[str, Field(pattern=r"^\w[\w\- ]*$")]  # it names a folder


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Dimensions(_Strict):
    front: Metres
    rear: Metres
    width: Metres
    wheelbase: Metres
    height: Metres


class Calibration(_Strict):
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    fx: float = Field(gt=0)
    fy: float = Field(gt=0)
    cx: float
    cy: float
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)
    to_ego: Transform


class Header(_Strict):
    version: Literal[1]
    vehicle: Dimensions
    map: Annotated[str, AfterValidator(lambda path: PureWindowsPath(path).as_posix())] = "map"
    cameras: dict[CameraName, Calibration] = {}
    lidar_to_ego: Transform | None = None
    notes: dict[str, Any] = {}


def checked(fields: object, origin: object) -> Header:
    version = fields.get("version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise InputError(f"{origin} is in version {version} of the format, and this release reads up to {VERSION}.")
    try:
        return Header.model_validate(fields)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc'])) or 'top level'}: {fault['msg']}" for fault in error.errors()]
        raise InputError("\n  ".join([f"Cannot use {origin}:", *faults])) from None


def read_header(folder: Path) -> Header:
    path = folder / HEADER
    with reading(path):
        return checked(json.loads(path.read_bytes()), path)
