"""The road map: lanes, the blocks that group them, and other areas. World frame, metres."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from pseudosim.scene.arrays import Bools, Floats, Ints, Ragged, Shapes, Strings, read_only


class AreaKind(IntEnum):
    INTERSECTION = 0
    CARPARK = 1  # any drivable ground outside blocks and intersections
    CROSSWALK = 2
    WALKWAY = 3
    STOP_LINE = 4
    ROAD_SEGMENT = 5  # this and the next are drivable in nuPlan's closed loop only
    GENERIC_DRIVABLE = 6


@dataclass(frozen=True, eq=False)
class Layer:
    """N polygons. Ties in every search follow their order. Planners share these arrays, so they are read-only."""

    ids: Strings  # (N,)
    polygons: Shapes  # (N,) Polygon or MultiPolygon, possibly invalid or empty

    def __post_init__(self) -> None:
        read_only(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        read_only(self)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def index_of(self) -> dict[str, int]:
        """Id to index. Where two share an id, the first has it."""
        return {name: index for index, name in reversed(list(enumerate(self.ids.tolist())))}

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.polygons)

    def within(self, x: float, y: float, reach: float) -> Ints:
        """Indices, ascending, of the polygons that touch the axis-aligned square of half-side `reach`."""
        return np.sort(self.tree.query(shapely.box(x - reach, y - reach, x + reach, y + reach), "intersects"))


@dataclass(frozen=True, eq=False)
class Network(Layer):
    """A layer that can be driven along. Connectors cross junctions, and come after all the others."""

    is_connector: Bools  # (N,)
    links: Ints  # (K, 2) indices: from, to

    @cached_property
    def successors(self) -> Ragged:
        return read_only(Ragged.grouped(self.links[:, 0], self.links[:, 1], len(self)))

    @cached_property
    def predecessors(self) -> Ragged:
        return read_only(Ragged.grouped(self.links[:, 1], self.links[:, 0], len(self)))


@dataclass(frozen=True, eq=False)
class Lanes(Network):
    """Lanes and lane connectors."""

    block: Ints  # (N,) index into `RoadMap.blocks`
    baselines: Ragged  # N centre lines of (P, 2), in driving direction, each with at least one point
    speed_limit: Floats  # (N,) m/s, NaN where unknown
    stop_lines: Ints  # (K, 2): a signalled connector, and the index in `RoadMap.areas` of a stop line of its light


@dataclass(frozen=True, eq=False)
class Areas(Layer):
    kind: Ints  # (N,) AreaKind


@dataclass(frozen=True, eq=False)
class RoadMap:
    """A whole map, shared by all its scenes. Ids are for people and files; everything else refers by index."""

    name: str
    lanes: Lanes
    blocks: Network  # roadblocks (side-by-side lanes of one direction) and their connectors
    areas: Areas

    @cached_property
    def block_lanes(self) -> Ragged:
        return read_only(Ragged.grouped(self.lanes.block, np.arange(len(self.lanes)), len(self.blocks)))
