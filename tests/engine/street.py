"""A built world: a two-lane street along +x with an oncoming lane, and a junction from x = 60 to 80."""

from dataclasses import dataclass

import numpy as np
import shapely

from pseudosim.scene.arrays import Ragged, offsets_of
from pseudosim.scene.lights import Light, Lights
from pseudosim.scene.log import Keyframes, Log
from pseudosim.scene.poses import rotate, to_world
from pseudosim.scene.road import AreaKind, Areas, Lanes, Network, RoadMap
from pseudosim.scene.tracks import Boxes, Kind
from pseudosim.scene.vehicle import PACIFICA

WIDTH = 3.6
RIGHT, ONCOMING = -WIDTH, WIDTH  # the ego's lane is at y = 0
CONNECTOR = 5  # the ego's lane through the junction
PRESENT = 4  # the keyframe at t = 0
# x from, x to, y, block
LANES = [(-90, 60, 0, 0), (-90, 60, RIGHT, 0), (60, -90, ONCOMING, 1), (80, 300, 0, 2), (80, 300, RIGHT, 2)]
LANES += [(60, 80, 0, 3), (60, 80, RIGHT, 3)]
TIMES = np.arange(1, 9) * 0.5


@dataclass
class Actor:
    x: float
    y: float = 0.013  # off the axis, where bearings are not on a knife's edge
    speed: float = 0.0
    heading: float = 0.0
    kind: Kind = Kind.VEHICLE
    size: tuple = (4.5, 1.9, 1.5)
    seen: tuple = (-np.inf, np.inf)


def placed(points, origin):
    return rotate(np.asarray(points, float), origin[2]) + origin[:2]


def street(origin=(0.0, 0.0, 0.0), limit=12.0):
    origin = np.array(origin)

    def rectangle(x0, x1, y0, y1):
        return shapely.Polygon(placed([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], origin))

    lines = [placed(np.linspace((a, y), (b, y), 4 * abs(b - a) + 1), origin) for a, b, y, _ in LANES]
    lanes = Lanes(
        ids=np.arange(len(LANES)).astype(str),
        polygons=np.array([rectangle(a, b, y - WIDTH / 2, y + WIDTH / 2) for a, b, y, _ in LANES]),
        is_connector=np.arange(len(LANES)) >= CONNECTOR,
        links=np.array([(0, 5), (1, 6), (5, 3), (6, 4)]),
        block=np.array([block for *_, block in LANES]),
        baselines=Ragged.of(lines, np.empty((0, 2))),
        speed_limit=np.full(len(LANES), limit),
        stop_lines=np.array([(5, 1), (6, 1)]),
    )
    low, high = -1.5 * WIDTH, WIDTH / 2
    spans = [(-90, 60, low, high), (-90, 60, high, high + WIDTH), (80, 300, low, high), (60, 80, low, high)]
    polygons = np.array([rectangle(*span) for span in spans])
    blocks = Network(np.array(list("abcd")), polygons, np.arange(4) == 3, np.array([(0, 3), (3, 2)]))
    areas = Areas(
        np.array(["junction", "stop"]),
        np.array([rectangle(60, 80, -10, 10), rectangle(59, 60, low, high)]),
        np.array([AreaKind.INTERSECTION, AreaKind.STOP_LINE]),
    )
    return RoadMap("street", lanes, blocks, areas)


def drive_log(actors=(), x=0.0, y=0.007, speed=10.0, red=(), origin=(0.0, 0.0, 0.0), road=None, frames=22):
    """The human holds `speed` along the street and is at (x, y) at t = 0. `red` is the span of time of a red light."""
    origin = np.array(origin)
    times = (np.arange(frames) - PRESENT) * 0.5
    ego = np.zeros((frames, 7))
    ego[:, 0], ego[:, 1], ego[:, 3] = x + speed * times, y, speed
    ego[:, :3] = to_world(ego[:, :3], origin)
    rows = [
        (frame, index, actor)
        for frame, time in enumerate(times)
        for index, actor in enumerate(actors)
        if actor.seen[0] <= time <= actor.seen[1]
    ]
    velocity = np.array([[a.speed * np.cos(a.heading), a.speed * np.sin(a.heading)] for *_, a in rows]).reshape(-1, 2)
    poses = np.array([[a.x, a.y, a.heading] for *_, a in rows], float).reshape(-1, 3)
    frame = np.array([row[0] for row in rows], int)
    poses[:, :2] += velocity * times[frame, None]
    poses = to_world(poses, origin)
    boxes = Boxes(
        track_ids=np.array([f"actor{index}" for index in range(len(actors))], str),
        offsets=offsets_of(np.bincount(frame, minlength=frames)),
        track=np.array([row[1] for row in rows], int),
        kind=np.array([a.kind for *_, a in rows], int),
        size=np.array([a.size for *_, a in rows], float).reshape(-1, 3),
        pose=poses,
        velocity=rotate(velocity, origin[2]),
        centre=poses * [1, 1, 0],
    )
    is_red = (red[0] <= times) & (times <= red[1]) if red else np.zeros(frames, bool)
    lights = Lights(np.array([5, 6]), np.tile(np.where(is_red, Light.RED, Light.GREEN), (2, 1)))
    routes = Ragged.of([np.array([0, 3, 2])] * frames, np.empty(0, int))
    tokens = np.array([f"{frame:016x}" for frame in range(frames)])
    keyframes = Keyframes(np.arange(frames), tokens, routes, np.ones(frames, int))
    times_us = 1_600_000_000_000_000 + np.arange(frames) * 500_000
    return Log("street", road or street(origin), PACIFICA, times_us, ego, boxes, lights, keyframes)


def scene(*actors, **options):
    return drive_log(actors, **options).scene_at(PRESENT)


def plan(speed=10.0, acceleration=0.0, aside=0.0, over=3.0):
    """Along the street, moving `aside` metres to the left in the first `over` seconds."""
    moving = np.minimum(TIMES, -speed / acceleration) if acceleration < 0 else TIMES
    share = np.minimum(TIMES / over, 1)
    sideways = aside * 6 * share * (1 - share) / over
    x = speed * moving + acceleration * moving**2 / 2
    return np.column_stack(
        [x, aside * share**2 * (3 - 2 * share), np.arctan2(sideways, np.maximum(speed + acceleration * moving, 1))]
    )


def random_plans(rng, count):
    draws = zip(*(rng.uniform(*span, count) for span in ((2, 14), (-3, 2.5), (-5, 5), (1, 5))), strict=True)
    return np.array([plan(*draw) for draw in draws])


def busy_actors(rng):
    lanes = [(0.013, 0.0), (RIGHT, 0.0), (ONCOMING, np.pi)]
    cars = [
        Actor(
            x + rng.uniform(-3, 3), y + rng.uniform(-0.4, 0.4), rng.uniform(0, 11), heading + rng.uniform(-0.1, -0.01)
        )
        for y, heading in lanes
        for x in (-70, -45, -20, 18, 40)
    ]
    parked = [Actor(x, -6.2) for x in (10, 14, 30)]
    walkers = [Actor(rng.uniform(15, 50), -7, 1.4, 1.5, Kind.PEDESTRIAN, (0.6, 0.6, 1.8)) for _ in range(3)]
    return cars + parked + walkers + [Actor(33, 1.7, kind=Kind.TRAFFIC_CONE, size=(0.4, 0.4, 0.7))]
