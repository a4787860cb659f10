"""NAVSIM's split files: `<name>.yaml`, and the scene filter that it names."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pseudosim.datasets.checks import reading
from pseudosim.errors import InputError
from pseudosim.scene.scene import HISTORY, HORIZON

SIZE_LIMIT = 64 << 20  # bytes; navtrain's filter has 2 MB
OFFICIAL_FOLDER = "navsim/planning/script/config/common/train_test_split"
_SPLIT_KEYS = {"defaults", "data_split", "reactive_all_mapping", "non_reactive_all_mapping", "scene_filter"}
_FILTER_KEYS = {
    *("_target_", "_convert_", "num_history_frames", "num_future_frames", "frame_interval", "has_route", "max_scenes"),
    *("log_names", "tokens", "include_synthetic_scenes", "synthetic_scene_tokens", "all_mapping"),
    *("reactive_synthetic_initial_tokens", "non_reactive_synthetic_initial_tokens"),
}
_NULLS = ("", "~", "null", "Null", "NULL")


class Group(NamedTuple):
    """Two real frames 0.5 s apart, and each synthetic start as seen 4 s after the one and after the other."""

    now: str
    previous: str
    pairs: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Split:
    path: Path
    data_split: str | None  # the folder under navsim_logs
    future_frames: int
    frame_interval: int
    max_scenes: int | None
    log_names: tuple[str, ...] | None  # None allows all
    tokens: tuple[str, ...] | None
    groups: tuple[Group, ...]  # empty in a one-stage split

    @property
    def name(self) -> str:
        return self.path.stem

    def stage_one(self) -> "Split":
        mapped = tuple(token for group in self.groups for token in group[:2])
        return replace(self, tokens=mapped if mapped and self.tokens is None else self.tokens, groups=())


def read_split(split: Path | str) -> Split:
    """From a split file, a scene filter alone, or the name of a split under `NAVSIM_DEVKIT_ROOT`."""
    path = _locate(split)
    with reading(path):
        top = _read_yaml(path)
        if not top.keys() & _SPLIT_KEYS:
            return _split(path, {}, top)
        _check_keys(top, _SPLIT_KEYS)
        named = [entry["scene_filter"] for entry in top.get("defaults", ()) if isinstance(entry, dict)]
        if not named and "scene_filter" not in top:
            raise ValueError("it names no scene filter, as in `defaults: [{scene_filter: navtest}]`")
        scene_filter = (
            _read_yaml(path.parent / "scene_filter" / f"{named[0].removesuffix('.yaml')}.yaml") if named else {}
        )
        return _split(path, top, scene_filter | _present(top.get("scene_filter", {})))


def _locate(split: Path | str) -> Path:
    path = Path(split).expanduser()
    if path.is_file():
        return path
    official = Path(os.environ.get("NAVSIM_DEVKIT_ROOT", "."), OFFICIAL_FOLDER, f"{split}.yaml")
    if official.is_file():
        return official
    raise InputError(
        f"There is no split file {split}. Give its path, such as <NAVSIM checkout>/{OFFICIAL_FOLDER}/navtest.yaml, "
        "or set NAVSIM_DEVKIT_ROOT and give its name."
    )


class _TextLoader(yaml.CBaseLoader):
    """Every scalar stays text, since a token such as 7712653347183e698 is also a number."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        for key, count in Counter(key.value for key, _ in node.value).most_common(1):
            if count > 1:
                raise ValueError(f"{key} is given twice")
        return super().construct_mapping(node, deep)


def _read_yaml(path: Path) -> dict[str, Any]:
    with reading(path, yaml.YAMLError):
        if path.stat().st_size > SIZE_LIMIT:
            raise ValueError(f"it is larger than the limit of {SIZE_LIMIT:,} bytes")
        content = yaml.load(path.read_bytes(), _TextLoader)
        if not isinstance(content, dict):
            raise ValueError("a split or scene filter is a YAML mapping, and this is not")
        return _present(content)


def _present(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if value not in _NULLS}


def _check_keys(mapping: dict[str, Any], known: set[str]) -> None:
    if unknown := sorted(mapping.keys() - known):
        raise ValueError(f"{unknown[0]} is not one of its keys, which are {', '.join(sorted(known))}")


def _split(path: Path, top: dict[str, Any], scene_filter: dict[str, Any]) -> Split:
    def count(key: str, default: int) -> int:
        text = scene_filter.get(key, str(default))
        if not isinstance(text, str) or not text.isdecimal() or (key in scene_filter and int(text) == 0):
            raise ValueError(f"{key} is {text!r}, not a positive whole number")
        return int(text)

    def names(key: str) -> tuple[str, ...] | None:
        return tuple(dict.fromkeys(_texts(scene_filter[key], key))) if key in scene_filter else None

    _check_keys(scene_filter, _FILTER_KEYS)
    future = count("num_future_frames", 10)
    if count("num_history_frames", HISTORY) != HISTORY or future < HORIZON:
        raise ValueError(f"scoring needs num_history_frames: {HISTORY} and num_future_frames of at least {HORIZON}")
    return Split(
        path=path.absolute(),
        data_split=top.get("data_split"),
        future_frames=future,
        frame_interval=count("frame_interval", HISTORY + future),
        max_scenes=count("max_scenes", 0) or None,
        log_names=names("log_names"),
        tokens=names("tokens"),
        groups=_groups(top.get("reactive_all_mapping", [])),
    )


def _texts(values: Any, field: str) -> list[str]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise ValueError(f"{field} is not a list of names")
    return [value.strip() for value in values]


def _groups(mapping: list[Any]) -> tuple[Group, ...]:
    groups, uses = [], Counter[str]()
    for number, entry in enumerate(mapping, 1):
        field = f"entry {number} of reactive_all_mapping"
        pairs = [_texts(pair, field) for pair in (entry[:2], *entry[-1])] if isinstance(entry, list) and entry else []
        if len(entry) != 3 or len(pairs) < 2 or any(len(pair) != 2 for pair in pairs):
            raise ValueError(f"{field} is not [now, previous, [[start now, start previous], ...]]")
        uses.update(tokens := [token for pair in pairs for token in pair])
        if repeated := [token for token in tokens if uses[token] > 1]:
            raise ValueError(f"reactive_all_mapping uses the token {repeated[0]} more than once")
        groups.append(Group(pairs[0][0], pairs[0][1], tuple((now, previous) for now, previous in pairs[1:])))
    return tuple(groups)
