"""`pseudosim.toml`: one frozen dataclass per section."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    with_config,
)

from pseudosim.errors import InputError
from pseudosim.files import write_whole
from pseudosim.metrics.protocols import Weights, protocol_named
from pseudosim.reconstruction.settings import Gate, Recipe
from pseudosim.starts.grid import Grid
from pseudosim_assets.resources.home import Home, Source


def _listed(value: object) -> object:
    return [name.strip(" \"'") for name in value.strip("[]").split(",")] if isinstance(value, str) else value


def _protocols(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        raise ValueError("name at least one protocol")
    return tuple(dict.fromkeys(protocol_named(name).name for name in names))


def _weights(weights: Weights) -> Weights:
    if min(dataclasses.astuple(weights)) < 0 or weights.ep + weights.ttc + weights.hc == 0:
        raise ValueError("no weight may be negative, and one of ep, ttc and hc must be positive")
    return weights


@dataclass(frozen=True)
class Scenes:
    every: PositiveInt = 1  # take every nth scene of a log; they lie 0.5 s apart


@dataclass(frozen=True)
class Scoring:
    protocols: Annotated[tuple[str, ...], BeforeValidator(_listed), AfterValidator(_protocols)] = ("paper",)
    variance: PositiveFloat = 0.1  # m², of the kernel that weights the starts
    aggregation: Literal["product", "mean", "hybrid"] = "product"
    weights: Annotated[Weights, AfterValidator(_weights)] = field(default_factory=Weights)

    @property
    def changes(self) -> str:
        """To follow a protocol's name wherever the numbers are not that protocol's own."""
        now, usual = (dict(_leaves(dataclasses.asdict(scoring))) for scoring in (self, Scoring()))
        changed = [f"{key} = {value}" for key, value in now.items() if key != "protocols" and value != usual[key]]
        return f", with {', '.join(changed)}" if changed else ""


@dataclass(frozen=True)
class Planners:
    timeout_s: PositiveFloat = 60.0  # for one observation


@dataclass(frozen=True)
class Cameras:
    automatic: bool = False  # whether sensors may start reconstructions


@dataclass(frozen=True)
class Compute:
    workers: NonNegativeInt = 0  # local processes; 0 is one per core
    scheduler: str = ""  # a Dask scheduler's address


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class Settings:
    scenes: Scenes = field(default_factory=Scenes)
    starts: Grid = field(default_factory=Grid)
    scoring: Scoring = field(default_factory=Scoring)
    planners: Planners = field(default_factory=Planners)
    cameras: Cameras = field(default_factory=Cameras)
    reconstruction: Recipe = field(default_factory=Recipe)
    quality: Gate = field(default_factory=Gate)
    compute: Compute = field(default_factory=Compute)


def read_settings(home: Home, source: Source | None = None) -> Settings:
    """For a source, its own defaults hold where the home sets nothing."""
    values = _merged(source.defaults if source else {}, _document(home).unwrap())
    return _validated(values, f"{home.settings_path}: ")


def flattened(settings: Settings) -> dict[str, Any]:
    """Every setting by its dotted key."""
    return dict(_leaves(dataclasses.asdict(settings)))


def write_setting(home: Home, key: str, text: str) -> None:
    """Sets one key from what a user typed, and keeps the file's comments."""
    if key not in flattened(Settings()):
        raise InputError(unknown_key(key))
    *sections, leaf = key.split(".")
    with home.editing():
        document = table = _document(home)
        for section in sections:
            table = table.setdefault(section, tomlkit.table())
        table[leaf] = text
        table[leaf] = flattened(_validated(document.unwrap(), ""))[key]
        write_whole(home.settings_path, tomlkit.dumps(document).encode())


def unknown_key(key: str) -> str:
    keys = list(flattened(Settings()))
    close = get_close_matches(key, keys, n=1)
    advice = f"Did you mean {close[0]}?" if close else "`pseudosim config` lists them."
    return f"There is no setting {key}. {advice}"


def _document(home: Home) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(home.settings_path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return tomlkit.document()
    except (ValueError, tomlkit.exceptions.TOMLKitError) as error:
        raise InputError(f"{home.settings_path} is not TOML in UTF-8: {error}") from error


def _validated(values: dict[str, Any], place: str) -> Settings:
    defaults = dataclasses.asdict(Settings())  # validated too, so that a default of 5 and a typed 5.0 hash alike
    try:
        return _adapter().validate_python(_merged(defaults, values))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key = ".".join(map(str, error["loc"]))
        if error["type"] == "unexpected_keyword_argument":
            raise InputError(place + unknown_key(key)) from None
        value = "" if isinstance(error["input"], dict) else f" cannot be {error['input']!r}"
        raise InputError(f"{place}{key}{value}: {error['msg'].removeprefix('Value error, ')}") from None


@cache
def _adapter() -> TypeAdapter[Settings]:
    return TypeAdapter(Settings)


def _merged(defaults: Any, values: Any) -> Any:
    if not (isinstance(defaults, dict) and isinstance(values, dict)):
        return values
    return defaults | {key: _merged(defaults.get(key), value) for key, value in values.items()}


def _leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
