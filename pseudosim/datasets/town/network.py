"""The lanes of a street plan, and the connectors that join them across its junctions."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from pseudosim.datasets.town import curves
from pseudosim.datasets.town.streets import Control, Junction, Streets, Way
from pseudosim.scene.arrays import Floats

RIGHT, STRAIGHT, LEFT = 1, 2, 3  # arms counted counter-clockwise from the entry
CONFLICT_DISTANCE = 3.0


@dataclass(eq=False)
class Lane:
    index: int
    block: str
    centre: Floats  # evenly spaced
    left: Floats  # (P, 2)
    right: Floats
    speed_limit: float
    way: Way  # for a connector, the way that it comes from
    successors: list[int] = field(default_factory=list)
    # The rest describes connectors.
    junction: Junction | None = None
    arm: int = 0
    source: int = -1
    turn: int = STRAIGHT
    priority: int = 0

    @property
    def name(self) -> str:
        return f"lane-{self.index}"

    @property
    def signal(self) -> int:
        return self.junction.signal(self.arm) if self.junction else -1


@dataclass(frozen=True, eq=False)
class Network:
    streets: Streets
    lanes: list[Lane]
    way_lanes: list[list[Lane]]  # from the middle of the road to the kerb


def lay_lanes(streets: Streets) -> Network:
    lanes: list[Lane] = []
    way_lanes = []
    for way in streets.ways:
        width, limit = way.profile.lane_width, way.profile.speed_limit
        for slot in range(way.profile.lanes):
            centre = curves.resampled(curves.beside(way.spine, -(slot + 0.5) * width), 1.5)
            left, right = (curves.beside(way.spine, -edge * width)[:, :2] for edge in (slot, slot + 1))
            lanes.append(Lane(len(lanes), f"way-{way.index}", centre, left, right, limit, way))
        way_lanes.append(lanes[-way.profile.lanes :])

    for junction in streets.junctions:
        for arm, turn, slot, target_slot in _movements(junction):
            entry, leaving = junction.entries[arm], junction.exits[(arm + turn) % 4]
            source, target = way_lanes[entry.index][slot], way_lanes[leaving.index][target_slot]
            centre = curves.join(source.centre[-1], target.centre[0], 1.0)
            half = min(entry.profile.lane_width, leaving.profile.lane_width) / 2
            major = junction.control is Control.SIGNAL or arm % 2 == junction.major_axis
            priority = 6 * major + 2 * [LEFT, RIGHT, STRAIGHT].index(turn) - (slot > target_slot)
            source.successors.append(len(lanes))
            lanes.append(
                Lane(
                    index=len(lanes),
                    block=f"way-{entry.index}-to-{leaving.index}",
                    centre=centre,
                    left=curves.beside(centre, half)[:, :2],
                    right=curves.beside(centre, -half)[:, :2],
                    speed_limit=min(source.speed_limit, target.speed_limit),
                    way=entry,
                    successors=[target.index],
                    junction=junction,
                    arm=arm,
                    source=source.index,
                    turn=turn,
                    priority=0 if junction.control is Control.ALL_WAY_STOP else priority,
                )
            )
    return Network(streets, lanes, way_lanes)


def _movements(junction: Junction) -> Iterator[tuple[int, int, int, int]]:
    """Arm, turn, lane entered from and lane left by. Every lane leads somewhere."""
    for arm, entry in sorted(junction.entries.items()):
        count = entry.profile.lanes
        exits = {(other - arm) % 4: way.profile.lanes for other, way in sorted(junction.exits.items()) if other != arm}
        for turn, room in exits.items():
            if turn == STRAIGHT or len(exits) == 1:
                pairs = [(min(slot, count - 1), min(slot, room - 1)) for slot in range(max(count, room))]
            elif turn == RIGHT:
                pairs = [(count - 1, room - 1)]
            else:
                pairs = [(slot, min(slot, room - 1)) for slot in range(1 if STRAIGHT in exits else max(1, count - 1))]
            yield from ((arm, turn, *pair) for pair in pairs)


def conflict_zones(network: Network) -> Floats:
    """(L, L, 2): where along connector i its conflict with connector j begins and ends; -1 where they have none."""
    zones = np.full((len(network.lanes), len(network.lanes), 2), -1.0)
    shares = np.linspace(0, 1, 16)
    for junction in network.streets.junctions:
        connectors = [lane for lane in network.lanes if lane.junction is junction]
        points = np.array([lane.centre[(shares * (len(lane.centre) - 1)).round().astype(int)] for lane in connectors])
        places = (points[..., 0] - points[0, 0, 0] + 1j * (points[..., 1] - points[0, 0, 1])).astype(np.complex64)
        near = (np.abs(places[:, None, None, :] - places[None, :, :, None]) < CONFLICT_DISTANCE).any(axis=2)
        sources = np.array([lane.source for lane in connectors])
        first, second = np.nonzero(near.any(axis=2) & (sources[:, None] != sources))
        lengths = np.array([curves.stations(lane.centre)[-1] for lane in connectors])
        begin, end = shares[near.argmax(axis=2)], 1 - shares[near[..., ::-1].argmax(axis=2)]
        indices = np.array([lane.index for lane in connectors])
        spans = np.stack([begin, end], axis=-1) * lengths[:, None, None]
        zones[indices[first], indices[second]] = spans[first, second]
    return zones
