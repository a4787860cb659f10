"""What stands still: parked cars, vehicles that stick out into a lane, road works and street furniture."""

from dataclasses import dataclass, field

import numpy as np

from pseudosim.datasets.town.streets import PARKING_WIDTH, Streets, Way
from pseudosim.scene.arrays import Bools, Floats
from pseudosim.scene.tracks import Kind

# Length, width and height of a small car, a saloon, an SUV, a van and a lorry, with their shares of the traffic.
VEHICLES = np.array([[4.1, 1.76, 1.47], [4.55, 1.85, 1.48], [4.7, 1.95, 1.76], [5.5, 2.05, 2.2], [7.0, 2.35, 3.1]])
SHARES = np.array([0.32, 0.28, 0.29, 0.07, 0.04])
BICYCLE = (1.75, 0.6, 1.7)


@dataclass(frozen=True)
class Obstruction:
    """A stretch of a way's kerbside lane that is narrowed by `depth` metres, or closed."""

    way: Way
    start: float
    end: float
    depth: float
    closed: bool

    def is_clear(self, along: Floats) -> Bools:
        return (along < self.start - 4) | (along > self.end + 4)


@dataclass(eq=False)
class Roadside:
    kind: list[int] = field(default_factory=list)
    size: list[Floats] = field(default_factory=list)
    pose: list[Floats] = field(default_factory=list)
    obstructions: list[Obstruction] = field(default_factory=list)

    def add(self, kind: Kind, sizes: Floats | tuple[float, float, float], poses: Floats) -> None:
        self.kind += [kind] * len(poses)
        self.size += list(np.broadcast_to(sizes, poses.shape))
        self.pose += list(poses)


def vehicle_sizes(rng: np.random.Generator, count: int, classes: int = len(VEHICLES)) -> Floats:
    picked = rng.choice(classes, count, p=SHARES[:classes] / SHARES[:classes].sum())
    return VEHICLES[picked] * rng.uniform(0.96, 1.04, (count, 3))


def furnish(streets: Streets, rng: np.random.Generator) -> Roadside:
    roadside = Roadside()
    for pair in zip(streets.ways[::2], streets.ways[1::2], strict=True):
        obstructed = pair[rng.integers(2)]  # one side at most, so that there is room to pass
        obstruction = _obstruct(obstructed, roadside, rng)
        for way in pair:
            if way.profile.parking:
                _park(way, obstruction if way is obstructed else None, roadside, rng)
            _furnish_pavement(way, obstruction, roadside, rng)
    return roadside


def _obstruct(way: Way, roadside: Roadside, rng: np.random.Generator) -> Obstruction | None:
    profile, draw = way.profile, rng.random()
    if profile.lanes > 1 and way.length > 65 and draw < 0.35:
        start = rng.uniform(32, way.length - 30)
        obstruction = Obstruction(way, start, start + 14, profile.lane_width, closed=True)
        middle = profile.edge - profile.lane_width / 2
        if draw < 0.15:  # a delivery
            roadside.add(Kind.VEHICLE, VEHICLES[rng.integers(3, 5)], way.poses(np.array([start + 6]), middle + 0.3))
        else:
            along = np.arange(0, 15, 2.0)
            taper = np.interp(along, [0, 6], [profile.edge - 0.4, profile.edge - profile.lane_width + 0.6])
            roadside.add(Kind.TRAFFIC_CONE, (0.35, 0.35, 0.72), way.poses(start + along, taper))
            roadside.add(Kind.CZONE_SIGN, (0.4, 1.1, 1.6), way.poses(np.array([start + 5]), middle + 0.6))
            roadside.add(Kind.BARRIER, (0.5, 2.0, 1.0), way.poses(start + np.array([8.0, 13.0]), middle + 0.4))
    elif way.length > 52 and draw > 0.25:
        size = vehicle_sizes(rng, 1)
        middle, depth = rng.uniform(30, way.length - 20), rng.uniform(0.5, 0.85)
        obstruction = Obstruction(way, middle - size[0, 0] / 2, middle + size[0, 0] / 2, depth, closed=False)
        roadside.add(Kind.VEHICLE, size, way.poses(np.array([middle]), profile.edge - depth + size[0, 1] / 2))
    else:
        return None
    roadside.obstructions.append(obstruction)
    return obstruction


def _park(way: Way, obstruction: Obstruction | None, roadside: Roadside, rng: np.random.Generator) -> None:
    slots = np.arange(13.5, way.length - 9, 6.5)
    taken = rng.random(len(slots)) < rng.uniform(0.4, 1.0)
    if obstruction:
        taken &= obstruction.is_clear(slots)
    count = int(taken.sum())
    sizes = vehicle_sizes(rng, count, classes=4)
    right = way.profile.edge + PARKING_WIDTH - sizes[:, 1] / 2 - rng.uniform(0.05, 0.3, count)
    poses = way.poses(slots[taken] + rng.uniform(-0.3, 0.3, count), right)
    poses[:, 2] += rng.normal(0, 0.012, count)
    roadside.add(Kind.VEHICLE, sizes, poses)


def _furnish_pavement(way: Way, obstruction: Obstruction | None, roadside: Roadside, rng: np.random.Generator) -> None:
    starts = list(rng.permutation(np.arange(2, max(way.length - 11, 25), 11)))
    for kind, size, chance, most, spacing in (
        (Kind.BARRIER, (0.25, 0.25, 1.0), 0.25, 6, 1.8),  # bollards
        (Kind.BICYCLE, (1.7, 0.5, 1.1), 0.25, 3, 2.2),
        (Kind.GENERIC_OBJECT, (0.6, 0.6, 1.05), 0.3, 1, 0.0),  # a bin
    ):
        if rng.random() < chance:
            along = starts.pop() + spacing * np.arange(rng.integers(most) + 1)
            if obstruction:
                along = along[obstruction.is_clear(along)]
            roadside.add(kind, size, way.poses(along, way.profile.kerb + 0.65))
