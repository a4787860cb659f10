"""The scenes that a training job covers, and fingerprints of what they are made from."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import xxhash

from pseudosim.datasets import open_dataset
from pseudosim.datasets.contents import content_of
from pseudosim.datasets.dataset import LogHandle
from pseudosim.errors import InputError
from pseudosim.navsim.benchmark import Survey, data_root
from pseudosim.navsim.problems import Problems
from pseudosim.navsim.split import read_split


class Selection(NamedTuple):
    handle: LogHandle
    tokens: list[str]
    key: str  # changes with the content of the log or its map, and with the tokens


def select(data: Path | str | None, split: Path | str | None, maps: Path | str | None) -> list[Selection]:
    """A split's Stage-1 scenes, or without one every scene, by log. Raises for all that is wrong at once."""
    problems, tokens = Problems(), {}
    if split is None:
        dataset = open_dataset(data_root(data), maps)
        for name, handle in dataset.handles.items():
            try:
                tokens[name] = handle.read().tokens()
            except InputError as fault:
                problems.add("Logs or maps that cannot be read", "Fix or remove these.", fault)
    else:
        benchmark = Survey(data, read_split(split).stage_one(), maps, problems, sensors=False).benchmark()
        dataset = benchmark.dataset
        tokens = {name: [scene.token for scene in scenes] for name, scenes in benchmark.by_log().items()}
    problems.raise_any(f"The scenes in {dataset.path} cannot be used.")
    if not any(tokens.values()):
        raise InputError(f"No log in {dataset.path} has a scene, which needs a route and 6.5 s of driving.")
    return [_selection(dataset.handles[name], listed) for name, listed in tokens.items() if listed]


def _selection(handle: LogHandle, tokens: list[str]) -> Selection:
    contents = [_digest(path, path.stat().st_mtime_ns) for path in handle.files()]
    return Selection(handle, tokens, xxhash.xxh3_128_hexdigest("\n".join([handle.name, *contents, *tokens]).encode()))


@lru_cache(maxsize=64)
def _digest(path: Path, _version: int) -> str:
    return content_of(path)
