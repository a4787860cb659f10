"""The street plan of one district: a bent and skewed grid of roads and junctions. Traffic keeps right."""

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import product

import numpy as np

from pseudosim.datasets.town import curves
from pseudosim.scene.arrays import Floats

GRID = 4
MPH = 0.44704
PARKING_WIDTH = 2.5
SHOULDER_WIDTH = 0.8
PAVEMENT_WIDTH = 3.2
CROSSWALK = (0.8, 3.8)  # where it begins and ends, beyond the stop line


class Control(Enum):
    NONE = 0
    YIELD = 1  # this and the next apply to the minor road
    STOP = 2
    ALL_WAY_STOP = 3
    SIGNAL = 4


@dataclass(frozen=True)
class Profile:
    """The cross-section of one direction of a road."""

    lanes: int
    lane_width: float
    parking: bool
    speed_limit: float

    @property
    def edge(self) -> float:
        return self.lanes * self.lane_width

    @property
    def kerb(self) -> float:
        return self.edge + (PARKING_WIDTH if self.parking else SHOULDER_WIDTH)


@dataclass(frozen=True, eq=False)
class Way:
    """One direction of a road. Ways 2k and 2k + 1 share their spine, and each lies to the right of it."""

    index: int
    spine: Floats
    profile: Profile

    @cached_property
    def length(self) -> float:
        return float(curves.stations(self.spine)[-1])

    def poses(self, along: Floats, right: Floats | float) -> Floats:
        return curves.beside(curves.at(self.spine, along), -right)


@dataclass(eq=False)
class Junction:
    """Arms are numbered 0 to 3 counter-clockwise; an arm's axis is its number modulo 2."""

    index: int
    entries: dict[int, Way] = field(default_factory=dict)
    exits: dict[int, Way] = field(default_factory=dict)
    control: Control = Control.NONE
    major_axis: int = 0

    @cached_property
    def corners(self) -> dict[int, Floats]:
        """By arm, the kerb from its entry round to the next exit on the right."""
        arms = sorted(self.entries)
        corners = {}
        for arm, following in zip(arms, arms[1:] + arms[:1], strict=True):
            entry, leaving = self.entries[arm], self.exits[following]
            start = curves.beside(entry.spine[-1], -entry.profile.kerb)
            end = curves.beside(leaving.spine[0], -leaving.profile.kerb)
            corners[arm] = curves.join(start, end, 1.0, roundness=0.5 if (following - arm) % 4 == 1 else 0.62)
        return corners

    @property
    def outline(self) -> Floats:
        return np.concatenate(list(self.corners.values()))[:, :2]

    @property
    def has_crosswalks(self) -> bool:
        return self.control is not Control.NONE

    def must_stop(self, arm: int) -> bool:
        return self.control is Control.ALL_WAY_STOP or (self.control is Control.STOP and arm % 2 != self.major_axis)

    def signal(self, axis: int) -> int:
        """The number of the signal that lets traffic along this axis go, or -1."""
        return 2 * self.index + axis % 2 if self.control is Control.SIGNAL else -1


@dataclass(frozen=True, eq=False)
class Streets:
    ways: list[Way]
    junctions: list[Junction]

    def opposite(self, way: Way) -> Way:
        return self.ways[way.index ^ 1]

    @cached_property
    def kerbs(self) -> list[Floats]:
        """Every stretch of kerb, with the road on its left."""
        sides = [curves.beside(way.spine, -way.profile.kerb) for way in self.ways]
        return sides + [corner for junction in self.junctions for corner in junction.corners.values()]


Node = tuple[int, int]


def plan_streets(rng: np.random.Generator) -> Streets:
    nodes = list(product(range(GRID), range(GRID)))
    profiles = _road_profiles(rng)
    lines = np.cumsum(rng.uniform(88, 135, (2, GRID)), axis=1)
    turn = rng.uniform(-np.pi, np.pi)
    origin = complex(*rng.uniform(1000, 5000, 2))

    mouths = {}
    for node in nodes:
        centre = complex(*(lines[(0, 1), node] + rng.uniform(-10, 10, 2))) * np.exp(1j * turn) + origin
        bearings = turn + rng.uniform(-0.25, 0.25) + rng.uniform(-0.1, 0.1, 2)
        arms = {arm: profiles[road] for arm, road in _roads_at(node).items() if road in profiles}
        for arm, profile in arms.items():
            across = max((other.kerb for side, other in arms.items() if (side - arm) % 2), default=4.0)
            setback = across + 0.2 * profile.kerb + (9.5 if len(arms) > 2 else 15.0)
            pose = np.array([centre.real, centre.imag, bearings[arm % 2] + arm * np.pi / 2])
            mouths[node, arm] = curves.ahead(pose, setback)

    junctions = {node: Junction(index) for index, node in enumerate(nodes)}
    ways: list[Way] = []
    for (node, axis), profile in profiles.items():
        far = (node[0] + 1 - axis, node[1] + axis)
        spine = curves.join(mouths[node, axis], mouths[far, axis + 2] - np.array([0, 0, np.pi]), 2.0)
        ways += [Way(len(ways), spine, profile), Way(len(ways) + 1, curves.backwards(spine), profile)]
        junctions[node].exits[axis], junctions[node].entries[axis] = ways[-2:]
        junctions[far].entries[axis + 2], junctions[far].exits[axis + 2] = ways[-2:]
    for junction in junctions.values():
        _choose_control(junction, rng)
    return Streets(ways, list(junctions.values()))


def _roads_at(node: Node) -> dict[int, tuple[Node, int]]:
    """A road is named by its lower node and its axis."""
    x, y = node
    return {0: (node, 0), 1: (node, 1), 2: ((x - 1, y), 0), 3: ((x, y - 1), 1)}


def _road_profiles(rng: np.random.Generator) -> dict[tuple[Node, int], Profile]:
    profiles = {}
    for axis, line in product(range(2), range(GRID)):
        profile = _profile(rng)
        for step in range(GRID - 1):
            if rng.random() < 0.25:  # lanes are gained, or lost in a merge
                profile = _profile(rng, near=profile.lanes)
            profiles[(line, step) if axis else (step, line), axis] = profile
    if rng.random() < 0.5:
        del profiles[(int(rng.integers(GRID - 1)), int(rng.integers(1, GRID - 1))), 0]
    return profiles


def _profile(rng: np.random.Generator, near: int = 2) -> Profile:
    lanes = int(np.clip(rng.choice([1, 2, 3], p=[0.55, 0.38, 0.07]), near - 1, near + 1))
    limit = rng.choice([25, 25, 30] if lanes == 1 else [30, 30, 35])
    return Profile(lanes, rng.uniform(3.3, 3.8), rng.random() < (0.75 if lanes == 1 else 0.45), float(limit * MPH))


def _choose_control(junction: Junction, rng: np.random.Generator) -> None:
    if len(junction.entries) == 2:
        return
    lanes = [[way.profile.lanes for arm, way in junction.entries.items() if arm % 2 == axis] for axis in range(2)]
    junction.major_axis = max(range(2), key=lambda axis: (len(lanes[axis]), sum(lanes[axis])))
    controls = [Control.YIELD, Control.STOP, Control.ALL_WAY_STOP, Control.SIGNAL]
    if max(lanes[1 - junction.major_axis]) > 1:
        odds = [0.0, 0.15, 0.0, 0.85]
    elif max(lanes[junction.major_axis]) > 1:
        odds = [0.15, 0.45, 0.0, 0.4]
    else:
        odds = [0.25, 0.3, 0.25, 0.2]
    junction.control = controls[rng.choice(4, p=odds)]
