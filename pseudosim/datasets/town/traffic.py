"""Runs a district's traffic and keeps a stretch of it."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from pseudosim.compiled import kernel
from pseudosim.datasets.town import curves
from pseudosim.datasets.town.driving import SIGHT_POINTS, drive
from pseudosim.datasets.town.network import STRAIGHT, Network, lay_lanes
from pseudosim.datasets.town.population import populate
from pseudosim.datasets.town.roadside import furnish
from pseudosim.datasets.town.state import STEP_S, World, choose_turn
from pseudosim.datasets.town.streets import plan_streets
from pseudosim.datasets.town.walking import walk
from pseudosim.scene.arrays import Floats, Ints, Strings
from pseudosim.scene.lights import Light
from pseudosim.scene.tracks import Kind

WARM_UP_STEPS = 100
SPARE_STEPS = 400  # how much later than that a log may begin
LEAST_MEAN_SPEED = 3.0  # nobody keeps the log of a car that only waits
YELLOW_S, ALL_RED_S = 3.5, 2.0
ROUTE_BEYOND = 6  # blocks

# Columns of the history. Drivers are located by their rear axle.
X, Y, HEADING, SPEED, ACCELERATION, CURVATURE, LANE, TURN = range(8)


@dataclass(frozen=True, eq=False)
class Drive:
    """T steps of the expert and N other objects, as they truly were."""

    network: Network
    ego: Floats  # (T, 7) as in `Scene.ego`
    route: list[str]  # lanes
    signals: Ints  # (T, S) Light
    ids: Strings  # (N,)
    kind: Ints  # (N,)
    size: Floats  # (N, 3)
    pose: Floats  # (T, N, 3) of the centre
    velocity: Floats  # (T, N, 2)


def simulate(rng: np.random.Generator, seconds: float) -> Drive:
    network = lay_lanes(plan_streets(rng))
    roadside = furnish(network.streets, rng)
    world, sizes = populate(network, roadside, rng)
    steps = round(seconds / STEP_S) + 1
    signals = _signal_plan(len(network.streets.junctions), WARM_UP_STEPS + SPARE_STEPS + steps, rng)
    history = np.zeros((len(signals), len(sizes), 8))
    done = 0
    for first in range(WARM_UP_STEPS, WARM_UP_STEPS + SPARE_STEPS + 1, 50):
        _run(world, signals, done, first + steps, history, np.zeros((SIGHT_POINTS, 4)))
        done = first + steps
        if history[first:done, 0, SPEED].mean() > LEAST_MEAN_SPEED:
            break
    history = history[first:done]

    expert, others = history[:, 0], history[:, 1:]
    still = np.zeros(steps)
    sideways = expert[:, SPEED] ** 2 * expert[:, CURVATURE]
    ego = np.column_stack([expert[:, :3], expert[:, SPEED], still, expert[:, ACCELERATION], sideways])
    drivers, walkers = world.drivers[1:], len(world.walkers)
    middle = np.concatenate([drivers["front"] - drivers["length"] / 2, np.zeros(walkers)])
    forward = np.exp(1j * others[..., HEADING])
    velocity = others[..., SPEED] * forward * (1 + 1j * middle * others[..., CURVATURE])
    standing = np.broadcast_to(np.array(roadside.pose), (steps, len(roadside.pose), 3))
    kind = np.r_[np.where(drivers["cyclist"], Kind.BICYCLE, Kind.VEHICLE), [Kind.PEDESTRIAN] * walkers, roadside.kind]
    return Drive(
        network=network,
        ego=ego,
        route=_route(network, expert[:, LANE].astype(int), int(expert[-1, TURN])),
        signals=signals[first:done],
        ids=np.array([f"{number:016x}" for number in rng.integers(2**63, size=len(kind))]),
        kind=kind,
        size=np.concatenate([sizes[1:], np.array(roadside.size)]),
        pose=np.concatenate([curves.ahead(others[..., :3], middle), standing], axis=1),
        velocity=np.concatenate([np.stack([velocity.real, velocity.imag], -1), 0 * standing[..., :2]], axis=1),
    )


@kernel
def _run(world: World, signals: Ints, first: int, stop: int, history: Floats, line: Floats) -> None:
    for step in range(first, stop):
        for index in range(len(world.drivers)):
            driver, row = world.drivers[index], history[step, index]
            if step == 0:
                choose_turn(world, driver)
            drive(world, index, step * STEP_S, signals[step], line)
            row[X], row[Y], row[HEADING], row[SPEED] = driver.x, driver.y, driver.heading, driver.speed
            row[ACCELERATION], row[CURVATURE] = driver.acceleration, driver.curvature
            row[LANE], row[TURN] = driver.lane, driver.turn
        for index in range(len(world.walkers)):
            walker, row = world.walkers[index], history[step, len(world.drivers) + index]
            walk(world, walker, signals[step])
            row[X], row[Y], row[HEADING], row[SPEED] = walker.x, walker.y, walker.heading, walker.speed


def _signal_plan(junctions: int, steps: int, rng: np.random.Generator) -> Ints:
    """(steps, 2 × junctions): the two axes of a junction take turns."""
    green = rng.uniform(11, 21, (junctions, 2))
    phase = green + YELLOW_S + ALL_RED_S
    cycle = phase.sum(axis=1, keepdims=True)
    begins = rng.random((junctions, 1)) * cycle + phase[:, :1] * np.arange(2)
    elapsed = (np.arange(steps)[:, None, None] * STEP_S - begins) % cycle
    lights = np.select([elapsed < green, elapsed < green + YELLOW_S], [Light.GREEN, Light.YELLOW], Light.RED)
    return lights.reshape(steps, -1)


def _route(network: Network, driven: Ints, turn: int) -> list[str]:
    """The lanes driven, the turn that the expert had in mind at the end, and the way straight on from there."""
    lanes = [network.lanes[index] for index in (*driven, turn)]
    for _ in range(ROUTE_BEYOND):
        lanes.append(max((network.lanes[index] for index in lanes[-1].successors), key=lambda on: on.turn == STRAIGHT))
    return [name for name, _ in groupby(lane.name for lane in lanes)]
