"""The ids and class names that all of nuPlan's relatives share."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from pseudosim.scene.arrays import Ints, Ragged, Strings
from pseudosim.scene.lights import Light, Lights
from pseudosim.scene.per_map import per_map
from pseudosim.scene.road import RoadMap
from pseudosim.scene.tracks import Kind

KINDS = {kind.name.lower(): int(kind) for kind in Kind}


def kinds(names: Iterable[str]) -> Ints:
    try:
        return np.fromiter(map(KINDS.__getitem__, names), np.int64)
    except KeyError as error:
        raise ValueError(f"{error} is not one of the classes {', '.join(KINDS)}") from None


def numbered(tokens: Sequence[str]) -> tuple[Strings, Ints]:
    """The distinct tokens in order of first appearance, and each token's place among them."""
    place = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    return np.array(list(place), str), np.fromiter(map(place.__getitem__, tokens), np.int64, len(tokens))


def routes(road: RoadMap, listed: Sequence[Sequence[Any]]) -> Ragged:
    """Block ids as indices. Real routes name the odd block that the map lacks; such ids are left out."""
    index_of = road.blocks.index_of

    @lru_cache(maxsize=1)
    def route(ids: tuple[Any, ...]) -> Ints:
        return np.array([index_of[name] for name in map(str, ids) if name in index_of], np.int64)

    found = Ragged.of([route(tuple(ids)) for ids in listed], np.empty(0, np.int64))
    if len(found.values) == 0 and any(name != "" for ids in listed for name in ids):
        raise ValueError(f"no roadblock of its route is in the map {road.name}, so the map is not the log's own")
    return found


@per_map()
def _connector_of(road: RoadMap) -> dict[int, int]:
    rows = np.flatnonzero(road.lanes.is_connector)
    return dict(zip(map(int, road.lanes.ids[rows].tolist()), rows.tolist(), strict=True))


def lights(road: RoadMap, frames: Sequence[Sequence[tuple[Any, int]]]) -> Lights:
    """From each frame's (lane connector id, Light). Where a frame reports a connector twice, red wins."""
    connector_of = _connector_of(road)
    reports = list(chain.from_iterable(frames))
    lane = np.array([connector_of.get(int(fid), -1) for fid, _ in reports], np.int64)
    shown = np.array([state for _, state in reports], np.int8)
    frame = np.repeat(np.arange(len(frames)), [len(reported) for reported in frames])
    known = lane >= 0
    lanes, row = np.unique(lane[known], return_inverse=True)
    frame, shown = frame[known], shown[known]
    state = np.full((len(lanes), len(frames)), Light.UNKNOWN, np.int8)
    state[row, frame] = shown
    state[row[shown == Light.RED], frame[shown == Light.RED]] = Light.RED
    return Lights(lanes, state)
