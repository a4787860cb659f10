"""Fills the traffic tables: the paths, and the drivers and pedestrians who start on them."""

import numpy as np

from pseudosim.datasets.town import curves
from pseudosim.datasets.town.network import LEFT, RIGHT, STRAIGHT, Network, conflict_zones
from pseudosim.datasets.town.roadside import BICYCLE, Obstruction, Roadside, vehicle_sizes
from pseudosim.datasets.town.state import DRIVER, PATH, POINT, WALKER, World
from pseudosim.datasets.town.streets import CROSSWALK, Streets
from pseudosim.scene.arrays import Floats, offsets_of
from pseudosim.scene.poses import to_local
from pseudosim.scene.vehicle import PACIFICA

SIDEWAYS_ACCELERATION = 1.5  # what drivers accept in a bend, m/s²
TURN_ODDS = {STRAIGHT: 2.0, LEFT: 1.0, RIGHT: 1.0}


def populate(network: Network, roadside: Roadside, rng: np.random.Generator) -> tuple[World, Floats]:
    """The world, and the sizes of its drivers and then its pedestrians."""
    lanes = network.lanes
    walkers, walks, walk_signals = _pedestrians(network.streets, np.array(roadside.pose), rng)
    walkers["path"] = len(lanes) + np.arange(len(walkers))
    paths, points = _path_tables([lane.centre for lane in lanes] + walks)
    paths["signal"] = [lane.signal for lane in lanes] + walk_signals
    roads = paths[: len(lanes)]
    roads["connector"] = [lane.junction is not None for lane in lanes]
    roads["must_stop"] = [lane.junction is not None and lane.junction.must_stop(lane.arm) for lane in lanes]
    roads["priority"] = [lane.priority for lane in lanes]
    roads["speed_limit"] = [lane.speed_limit for lane in lanes]
    for side_by_side in network.way_lanes:
        indices = [lane.index for lane in side_by_side]
        paths["left"][indices[1:]], paths["right"][indices[:-1]] = indices[:-1], indices[1:]
    for lane in lanes:
        if lane.turn == RIGHT:  # drivers hug the kerb as they come out of it
            first, count = paths[lane.index]["first_point"], len(lane.centre)
            points["nudge"][first : first + count] = np.interp(
                np.linspace(0, 1, count), [0.3, 0.8, 1], [0, -0.45, -0.3]
            )
    for obstruction in roadside.obstructions:
        _mark_obstruction(network, obstruction, paths, points)

    choices, odds = np.zeros((len(lanes), 6), np.int64), np.zeros((len(lanes), 6))
    for lane in lanes:
        choices[lane.index, : len(lane.successors)] = lane.successors
        odds[lane.index, : len(lane.successors)] = [TURN_ODDS[lanes[index].turn] for index in lane.successors]
    odds = odds.cumsum(axis=1)
    drivers, sizes = _drivers(paths[: len(lanes)], points, rng)
    drivers["turn"] = choices[drivers["lane"], 0]
    people = np.array([0.6, 0.65, 1.72]) * rng.uniform(0.88, 1.1, (len(walkers), 1))
    world = World(paths, points, choices, odds / odds[:, -1:], conflict_zones(network), drivers, walkers)
    return world, np.concatenate([sizes, people])


def _path_tables(lines: list[Floats]) -> tuple[np.ndarray, np.ndarray]:
    paths = np.zeros(len(lines), PATH)
    paths["left"] = paths["right"] = -1
    paths["closed_from"] = paths["closed_to"] = -np.inf
    paths["points"] = [len(line) for line in lines]
    paths["first_point"] = offsets_of(paths["points"])[:-1]
    poses = np.concatenate(lines)
    along = curves.stations(poses)
    last = paths["first_point"] + paths["points"] - 1
    paths["length"] = along[last] - along[paths["first_point"]]
    points = np.zeros(len(poses), POINT)
    points["x"], points["y"] = poses[:, 0], poses[:, 1]
    points["cos"], points["sin"] = np.cos(poses[:, 2]), np.sin(poses[:, 2])
    curvature = np.abs(np.diff(poses[:, 2])) / np.maximum(np.diff(along), 1e-6)
    points["top_speed"][:-1] = np.sqrt(SIDEWAYS_ACCELERATION / np.maximum(curvature, 1e-4))
    return paths, points


def _mark_obstruction(network: Network, obstruction: Obstruction, paths: np.ndarray, points: np.ndarray) -> None:
    way = obstruction.way
    if obstruction.closed:
        path = paths[network.way_lanes[way.index][-1].index]
        scale = path["length"] / way.length
        path["closed_from"], path["closed_to"] = obstruction.start * scale, obstruction.end * scale
        return
    # The kerbside lane swings out, and those beside it make room in turn, the oncoming ones by keeping right.
    slack = (way.profile.lane_width - PACIFICA.width) / 2
    nudge = obstruction.depth + 0.8 - slack
    knots = [obstruction.start - 20, obstruction.start - 6, obstruction.end + 1, obstruction.end + 14]
    for lane in network.way_lanes[way.index][::-1] + network.way_lanes[way.index ^ 1]:
        path = paths[lane.index]
        share = np.interp(np.linspace(0, way.length, path["points"]), knots, [0, 1, 1, 0])
        swing = max(nudge, 0.0) * share * share * (3 - 2 * share)
        span = points[path["first_point"] : path["first_point"] + path["points"]]
        span["nudge"] = swing if lane.way is way else -swing[::-1]
        span["top_speed"] = np.minimum(span["top_speed"], np.where(np.abs(span["nudge"]) > 0.5, 8.0, np.inf))
        nudge -= 2 * slack - 0.35


def _drivers(lanes: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Floats]:
    slots = np.array(
        [
            (index, along)
            for index, lane in enumerate(lanes)
            if not lane["connector"]
            for along in np.arange(2, lane["length"] - 14, 13)
            if not lane["closed_from"] - 25 < along < lane["closed_to"] + 2
        ]
    )
    count = int(len(slots) * rng.uniform(0.2, 0.44))  # from a quiet hour to a busy one
    lane, along = rng.permutation(slots)[:count].T
    drivers = np.zeros(count, DRIVER)
    drivers["lane"], drivers["old_lane"] = lane, -1
    path = lanes[drivers["lane"]]
    vertex = (along / path["length"] * (path["points"] - 1)).astype(int)
    drivers["along"] = vertex * path["length"] / (path["points"] - 1)
    for name in ("x", "y", "cos", "sin"):
        drivers[name] = points[name][path["first_point"] + vertex]
    drivers["heading"] = np.arctan2(drivers["sin"], drivers["cos"])
    drivers["random"] = rng.integers(1, 2**31 - 1, count)
    for name, low, high in (
        ("speed", 2, 4),
        ("haste", 0.85, 1.12),  # times the limit
        ("daring", 1.0, 1.35),  # times the speed that a bend allows
        ("headway", 0.9, 1.8),
        ("vigour", 1.1, 2.1),  # acceleration from rest
        ("courtesy", 0.2, 1.3),  # seconds left to others
        ("bias", -0.15, 0.15),
        ("sway", 0.04, 0.13),
        ("sway_phase", 0, 60),
    ):
        drivers[name] = rng.uniform(low, high, count)

    sizes = vehicle_sizes(rng, count)
    cyclists = (rng.random(count) < 0.07) & (path["right"] < 0) & (np.arange(count) > 0)
    sizes[cyclists], drivers["cyclist"], drivers["bias"][cyclists] = BICYCLE, cyclists, -0.7
    sizes[0] = PACIFICA.length, PACIFICA.width, PACIFICA.height
    drivers["length"], drivers["width"], drivers["front"] = sizes[:, 0], sizes[:, 1], 0.76 * sizes[:, 0]
    expert = drivers[0]
    expert["front"], expert["courtesy"], expert["bias"] = PACIFICA.front, 1.2, 0.7 * expert["bias"]
    expert["haste"], expert["headway"], expert["vigour"] = rng.uniform([0.9, 1.4, 1.6], [1.02, 1.9, 2.2])
    expert["daring"] = rng.uniform(0.86, 0.98)
    return drivers, sizes


def _pedestrians(
    streets: Streets, standing: Floats, rng: np.random.Generator
) -> tuple[np.ndarray, list[Floats], list[int]]:
    """Each follows a pavement, crosses the road at its crosswalk or short of it, and follows the other pavement."""
    arms = [(junction, arm) for junction in streets.junctions for arm in junction.entries]
    walkers = np.zeros(int(len(arms) * rng.uniform(0.6, 2.8)), WALKER)
    walks, signals = [], []
    for walker in walkers:
        junction, arm = arms[rng.integers(len(arms))]
        way = junction.entries[arm]
        if junction.has_crosswalks and rng.random() < 0.85:
            mouth = curves.ahead(way.spine[-1:], rng.uniform(CROSSWALK[0] + 0.6, CROSSWALK[1] - 0.6))
            spine = np.concatenate([way.spine, mouth])
            signals.append(junction.signal(arm + 1))
        else:
            places = rng.permutation(np.arange(len(way.spine) // 2, len(way.spine) - 1))[:6]
            relative = np.abs(to_local(standing, way.spine[places, None]))
            in_the_way = ((relative[..., 0] < 3.2) & (relative[..., 1] < way.profile.kerb + 1)).any(axis=1)
            spine = way.spine[: np.r_[places[~in_the_way] + 1, len(way.spine)][0]]
            signals.append(-1)
        right = (way.profile.kerb + rng.uniform(1.5, 2.7)) * rng.choice([-1, 1])
        there, back = curves.beside(spine, -right), curves.beside(spine, right)[::-1]
        walk = curves.resampled(np.concatenate([there, back]), 1.0)
        steps = np.gradient(walk[:, :2], axis=0)
        walk[:, 2] = np.arctan2(steps[:, 1], steps[:, 0])
        walks.append(walk)
        corner = curves.stations(there)[-1]
        walker["kerb"] = corner + abs(right) - way.profile.kerb - 0.7
        walker["far_kerb"] = corner + abs(right) + way.profile.kerb
        walker["along"] = rng.uniform(0, walker["kerb"] - 1) if rng.random() < 0.75 else walker["far_kerb"] + 2
    walkers["cos"] = 1
    walkers["pace"] = rng.uniform(1.0, 1.7, len(walkers)) * (rng.random(len(walkers)) > 0.12)
    walkers["boldness"] = rng.uniform(1.0, 3.0, len(walkers))
    return walkers, walks, signals
